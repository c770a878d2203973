"""Readers of the formats that earlier releases wrote. They run once, in `load`.

Where today's parts cannot give an older model's answers, a migration also holds the part that does.
"""
