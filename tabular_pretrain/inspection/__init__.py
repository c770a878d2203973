"""Plots of fitted estimators. They need the extra `plot`."""

from .embedding import EmbeddingDisplay
from .mask_correlation import MaskCorrelationDisplay
from .training_curve import TrainingCurveDisplay

__all__ = ["EmbeddingDisplay", "MaskCorrelationDisplay", "TrainingCurveDisplay"]
