"""The kinds of column, and the steps that encode them."""
