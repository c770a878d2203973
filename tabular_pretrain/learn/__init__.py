"""`learn`, which turns a table and its labels into a `Model`, and each of its steps."""
