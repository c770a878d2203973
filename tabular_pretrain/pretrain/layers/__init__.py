"""Private: the pure torch parts. Shapes are given as (rows, width)."""
