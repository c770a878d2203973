"""Private: the fitted encoder, from a table to its features."""
