"""scikit-learn predictors on a pretrained encoder."""

from ..validation.differences import LabelsUnlikePoolWarning
from .contrastive_mixup import ContrastiveMixupClassifier
from .pretrained import PretrainedClassifier, PretrainedRegressor

__all__ = [
    "ContrastiveMixupClassifier",
    "LabelsUnlikePoolWarning",
    "PretrainedClassifier",
    "PretrainedRegressor",
]
