"""Decision trees, forests and boosting.

A tree is CART (Breiman, Friedman, Olshen and Stone, 1984), and its shrinkage is that of Agarwal and
others (2022). Unlike CART, gaps learn a side and there are no surrogate splits. With over two
classes, levels are tried in each class's order, and not in every subset.
"""
