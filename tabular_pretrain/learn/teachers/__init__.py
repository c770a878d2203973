"""Unlike models of the labelled rows, whose blend the student learns."""
