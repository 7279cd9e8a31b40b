"""The lasso: one solver over columns of numbers and of bits, and the columns that it is given.

The lasso is Tibshirani's (1996), and the path follows glmnet (Friedman, Hastie and Tibshirani,
2010). Ours has 50 penalties and five folds, where theirs has 100 and ten, and it ends once the
validation loss has clearly turned. With over two classes, all step together.
"""
