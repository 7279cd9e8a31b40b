"""The lasso: one solver over columns of numbers and of bits, and the columns that it is given."""
