"""Fitted estimators as files that hold only data."""

from .archive import load, read, save, write

__all__ = ["load", "read", "save", "write"]
