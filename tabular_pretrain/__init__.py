"""Pretrain an encoder on the unlabelled rows of a table, as scikit-learn estimators."""

from . import datasets, inspection, nets
from ._version import __version__
from .model_selection import UnlabeledRows, split_unlabeled
from .predictors import ContrastiveMixupClassifier
from .transformers import (
    AMCLTransformer,
    ContrastiveMixupTransformer,
    DAETransformer,
    MCLTransformer,
    VIMETransformer,
)

__all__ = [
    "AMCLTransformer",
    "ContrastiveMixupClassifier",
    "ContrastiveMixupTransformer",
    "DAETransformer",
    "MCLTransformer",
    "UnlabeledRows",
    "VIMETransformer",
    "__version__",
    "datasets",
    "inspection",
    "nets",
    "split_unlabeled",
]
