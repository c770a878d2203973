"""Reading the value of a single cell: a number, a date, a duration or a level."""
