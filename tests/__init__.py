"""A regular package, so that it wins over the `tests` that a benchmark's peer installs."""
