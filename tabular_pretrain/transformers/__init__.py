"""scikit-learn transformers: one thin class for each method."""

from .amcl import AMCLTransformer
from .mcl import MCLTransformer

__all__ = ["AMCLTransformer", "MCLTransformer"]
