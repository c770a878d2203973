"""Whether pretraining helped, and plots, which need the extra `plot`."""

from .comparison import compare_pretraining
from .comparison_result import PretrainingComparison
from .embedding import EmbeddingDisplay
from .mask_correlation import MaskCorrelationDisplay
from .training_curve import TrainingCurveDisplay

__all__ = [
    "EmbeddingDisplay",
    "MaskCorrelationDisplay",
    "PretrainingComparison",
    "TrainingCurveDisplay",
    "compare_pretraining",
]
