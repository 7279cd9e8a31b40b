"""Turns other libraries' fitted models into forms that give the same predictions."""
