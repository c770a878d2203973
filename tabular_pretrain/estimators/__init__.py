"""The scikit-learn classes. Importing one here lets `load` find it by its name."""

from ..io import load
from .amcl import AMCLTransformer
from .dae import DAETransformer
from .mcl import MCLTransformer
from .mixup_classifier import ContrastiveMixupClassifier
from .mixup_transformer import ContrastiveMixupTransformer
from .multi_target import MultiTargetPredictor
from .predictor import LabelsUnlikePoolWarning
from .pretrained import PretrainedClassifier, PretrainedRegressor
from .vime import VIMETransformer

__all__ = [
    "AMCLTransformer",
    "ContrastiveMixupClassifier",
    "ContrastiveMixupTransformer",
    "DAETransformer",
    "LabelsUnlikePoolWarning",
    "MCLTransformer",
    "MultiTargetPredictor",
    "PretrainedClassifier",
    "PretrainedRegressor",
    "VIMETransformer",
    "load",
]
