"""scikit-learn predictors on a pretrained encoder."""

from .contrastive_mixup import ContrastiveMixupClassifier

__all__ = ["ContrastiveMixupClassifier"]
