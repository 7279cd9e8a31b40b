"""scikit-learn estimators: parameters in, an algorithm called, a Model out."""
