"""scikit-learn predictors on a pretrained encoder."""

from .contrastive_mixup import ContrastiveMixupClassifier
from .pretrained import PretrainedClassifier, PretrainedRegressor

__all__ = ["ContrastiveMixupClassifier", "PretrainedClassifier", "PretrainedRegressor"]
