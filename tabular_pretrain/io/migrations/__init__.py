"""Readers of the formats that earlier releases wrote. They run once, in `load`."""
