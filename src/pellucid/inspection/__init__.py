"""Questions put to a fitted model, answered as arrays and frames."""
