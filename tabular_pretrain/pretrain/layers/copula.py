"""AMCL's learned masks: a Gaussian copula with fixed marginals."""

import math
from typing import Annotated

import numpy as np
import torch
from scipy import special
from torch import Tensor, nn
from torch.nn import functional as F

from ...support.parts import Key
from .part import ModulePart

_EPSILON = 1e-6  # keeps a logarithm finite


class MaskCopula(ModulePart, kind="mask_copula"):
    """Masks whose correlations are learned while each column's chance of hiding stays fixed.

    The noise has the correlation (1 - shrinkage) R + shrinkage I, where R is L Lᵀ scaled to a
    unit diagonal.
    """

    probability: Annotated[float, Key("probability")]
    shrinkage: Annotated[float, Key("shrinkage")]
    factor: Annotated[nn.Parameter, Key("factor")]

    def __init__(self, n_columns: int, probability: float, shrinkage: float) -> None:
        super().__init__()
        self.probability, self.shrinkage = probability, shrinkage
        self.factor = nn.Parameter(torch.eye(n_columns))

    def _unit_factor(self) -> Tensor:
        return F.normalize(self.factor.tril(), dim=1)

    def forward(self, n_rows: int, temperature: float, hard: bool) -> Tensor:
        """(n_rows, n_columns). A hard mask is 0 or 1, with the soft mask's gradient."""
        factor = self._unit_factor()
        noise = torch.randn(n_rows, len(factor), dtype=factor.dtype, device=factor.device)
        normal = (noise @ factor.T).to(factor.dtype)
        if self.shrinkage:
            normal = math.sqrt(1 - self.shrinkage) * normal
            normal = normal + math.sqrt(self.shrinkage) * torch.randn_like(normal)
        logistic = torch.logit(torch.special.ndtr(normal), _EPSILON)
        soft = torch.sigmoid((logistic + float(special.logit(self.probability))) / temperature)
        return (soft > 0.5).to(soft.dtype) + (soft - soft.detach()) if hard else soft

    def mask_correlation(self) -> np.ndarray:
        """(n_columns, n_columns): the exact correlation of the hard masks, by Owen's T."""
        p = self.probability
        if p in (0, 1):
            return np.eye(len(self.factor))
        factor = self._unit_factor().detach().cpu().double().numpy()
        rho = ((1 - self.shrinkage) * factor @ factor.T).clip(-1 + 1e-12, 1)
        np.fill_diagonal(rho, 1)
        both_hidden = p - 2 * special.owens_t(special.ndtri(p), np.sqrt((1 - rho) / (1 + rho)))
        correlation: np.ndarray = (both_hidden - p * p) / (p * (1 - p))
        np.fill_diagonal(correlation, 1)
        return correlation.clip(-1, 1)
