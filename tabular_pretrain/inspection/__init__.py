"""A test of whether pretraining helped, and plots. The plots need the extra `plot`."""

from .comparison import compare_pretraining
from .comparison_result import PretrainingComparison
from .contributions import ContributionDisplay
from .embedding import EmbeddingDisplay
from .importances import ImportanceDisplay
from .label_reach import LabelReachDisplay
from .mask_correlation import MaskCorrelationDisplay
from .threshold import ThresholdDisplay
from .training_curve import TrainingCurveDisplay

__all__ = [
    "ContributionDisplay",
    "EmbeddingDisplay",
    "ImportanceDisplay",
    "LabelReachDisplay",
    "MaskCorrelationDisplay",
    "PretrainingComparison",
    "ThresholdDisplay",
    "TrainingCurveDisplay",
    "compare_pretraining",
]
