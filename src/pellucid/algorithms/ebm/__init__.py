"""The Explainable Boosting Machine. docs/ebm.md describes the method."""
