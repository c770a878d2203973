"""scikit-learn transformers: one thin class for each method."""

from .amcl import AMCLTransformer
from .contrastive_mixup import ContrastiveMixupTransformer
from .dae import DAETransformer
from .mcl import MCLTransformer
from .vime import VIMETransformer

__all__ = [
    "AMCLTransformer",
    "ContrastiveMixupTransformer",
    "DAETransformer",
    "MCLTransformer",
    "VIMETransformer",
]
