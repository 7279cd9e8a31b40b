"""Sizes past which input is refused at once. docs/input.md lists them for users."""

MAX_COLUMNS = 20_000
MAX_CLASSES = 200
MAX_BINS = 4_096
MAX_SPECIAL_VALUES = 100  # in one column; with it, a pair's cells can be numbered in 16 bits
MAX_BAGS = 256
MAX_TREES = 100_000
MAX_BOOSTED_LEAVES = 4_096  # each keeps a histogram of every column while its tree grows
MAX_MODEL_BYTES = 2**30
