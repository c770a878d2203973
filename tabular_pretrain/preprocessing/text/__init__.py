"""From prose to numbers."""
