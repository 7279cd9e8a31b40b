"""Cross-validates every suitable model on the same folds."""
