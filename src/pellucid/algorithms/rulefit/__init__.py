"""RuleFit: rules from the nodes of many small trees, and a lasso that chooses among them."""
