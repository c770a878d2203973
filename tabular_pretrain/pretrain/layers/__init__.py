"""The torch modules and functions that nets are made of. In a shape, n is the number of rows."""
