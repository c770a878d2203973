"""Columns that are left out. Each one's name is the reason."""

from .reading import Reading


class Empty(Reading):
    name, holds_values = "all missing", False


class Constant(Reading):
    name, holds_values, has_missing_marks = "constant", False, False


class Identifier(Reading):
    name = "nearly all values differ, as in an identifier"
    holds_values, has_missing_marks = False, False
