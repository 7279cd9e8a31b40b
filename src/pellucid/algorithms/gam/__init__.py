"""Generalised additive models of penalised splines, with smoothness chosen by REML.

The curves are Eilers and Marx's P-splines (1996). Smoothness and bands follow Wood's mgcv, with
Wood and Fasiolo's update of the penalties. Unlike mgcv, we update them on each round's quadratic
model, without the derivatives of its weights. Knots are equal only where that suits the column, all
curves share one penalty on their slopes, and levels are shrunk like random effects.
"""
