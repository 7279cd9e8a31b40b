"""Workbooks: their sheets, their calculator, and reading one whose numbers were changed."""
