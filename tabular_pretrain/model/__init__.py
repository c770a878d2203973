"""Shares of a prediction, and importances."""
