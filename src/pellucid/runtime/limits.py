"""Sizes past which input is refused at once. docs/input.md lists them for users."""

MAX_COLUMNS = 20_000
MAX_CLASSES = 200
MAX_BINS = 4_096
MAX_MODEL_BYTES = 2**30
