"""The release number, which the build and every model file record."""

__version__ = "0.2.0"
