"""The Explainable Boosting Machine. docs/ebm.md outlines the method, and `fit` is the way in.

The model and its recipe are those of Lou, Caruana, Gehrke and Hooker (2013) and of interpret (Nori
and others, 2019). Unlike theirs, it fits shapes and pairs together, it steps on histograms in place
of growing small trees, and its bags are the folds of one split and not separate draws.

Throughout, a `gradient` is the loss's negative gradient, so a Newton step is gradient / hessian.
"""
