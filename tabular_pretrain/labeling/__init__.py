"""Choosing, reviewing and accepting labels, counting, setting thresholds, and distilling."""

from .accepting import auto_label
from .choosing import rows_to_label
from .counting import estimate_mean
from .distilling import distill
from .flagging import choose_threshold
from .positions import take_rows
from .reviewing import labels_to_review

__all__ = [
    "auto_label",
    "choose_threshold",
    "distill",
    "estimate_mean",
    "labels_to_review",
    "rows_to_label",
    "take_rows",
]
