"""Fitted models as plain, read-only data, and how they score rows."""
