"""Sizes past which input is refused at once. docs/input.md lists those of a table."""

MAX_COLUMNS = 20_000
MAX_CLASSES = 200
MAX_QUANTILES = 25  # in one model
MAX_BINS = 4_096
MAX_LEVEL_BINS = 60_000  # for the commonest levels, so that bins can be numbered in 16 bits
MAX_SPECIAL_VALUES = 100  # in one column; with it, a pair's cells can be numbered in 16 bits
MAX_TERM_COLUMNS = 3  # a table of more could not be read
MAX_TERM_CELLS = 2**22  # effects in a term that is edited, combined or read from a table
MAX_BAGS = 256
MAX_TREES = 100_000
MAX_BOOSTED_LEAVES = 4_096
MAX_ITEMS = 200
MAX_CHECKLIST_ITEMS = 30  # in a risk score; a row's answers are the bits of one number
MAX_POINTS = 100  # of one such item
MAX_OPTIMAL_LEAVES = 64
MAX_RULES = 10_000
MAX_CONDITIONS = 10  # in a rule that is searched for level by level
MAX_SAMPLED_RULES = 100  # in a Bayesian list; a chain keeps the best list of every size
MAX_POOL = 20_000
MAX_CHAINS = 64
MAX_STEPS = 2_000_000
MAX_SPLINES = 200  # in one curve
MAX_GAM_COEFFICIENTS = 3_000  # Ctrl-C must wait while their square matrix is inverted
MAX_PREDICTIONS = 500_000_000  # for one look inside a model
MAX_PREDICTED_CELLS = 20_000_000_000  # the same, times the columns
MAX_GRID_POINTS = 1_000  # in one column
MAX_ICE_VALUES = 5_000_000
MAX_PAIRED = 200
MAX_FOLDS = 100
MAX_REFITS = 10_000
MAX_MODEL_BYTES = 2**30
MAX_COEFFICIENTS = 2_500  # in a lasso's model; the solver keeps a square matrix of them
MAX_PRODUCTS = 5_000  # of pairs of columns, each of which is a column of numbers
# Sizes at which sums of products and of squares still fit a float. For the last three, the
# inverse is the least.
MAX_TARGET = 1e302  # a forest adds up the leaves of all its trees
MAX_LOG_OFFSET = 50.0  # under a log or a logit; a larger one is no logarithm
MAX_LOG_TARGET = 1e50  # and exposure; a deviance, unlike a residual, is not rescaled
MAX_WEIGHT = 1e100
MAX_CLASS_WEIGHT = 1e30
