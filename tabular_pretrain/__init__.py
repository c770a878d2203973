"""Pretrain an encoder on the unlabelled rows of a table, as scikit-learn estimators."""

from . import datasets, nets
from ._version import __version__
from .model_selection import UnlabeledRows
from .transformers import AMCLTransformer, MCLTransformer

__all__ = [
    "AMCLTransformer",
    "MCLTransformer",
    "UnlabeledRows",
    "__version__",
    "datasets",
    "nets",
]
