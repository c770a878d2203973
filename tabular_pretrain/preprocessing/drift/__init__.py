"""Noticing rows that are unlike those of the fit."""
