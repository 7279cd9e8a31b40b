"""RuleFit: rules from the nodes of many small trees, and a lasso that chooses among them.

The method is Friedman and Popescu's (2008). They grow hundreds of trees at a rate of 0.01, and let
the penalty alone set the model's size. We grow a few dozen on binned columns, judge classes by log
loss, and can limit the terms and their conditions.
"""
