"""Masks choose which cells to hide, and corruptions choose what takes their place.

In every mask, 1 means hidden. An argument named `like` only gives the device.
"""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
import torch
from scipy import special
from torch import Tensor, nn
from torch.nn import functional as F

from ...support.parts import Key
from .inputs import InputEncoding
from .part import ModulePart

_EPSILON = 1e-6  # keeps a logarithm finite


def _random_shorts(n_rows: int, width: int, like: Tensor) -> Tensor:
    """Return (n_rows, width) random whole numbers from -2**15 to below 2**15, as floats.

    The CPU's generator is slow and serial, so each 64-bit draw is cut in four.
    """
    draws = torch.empty(-(-n_rows * width // 4), dtype=torch.int64, device=like.device)
    quarters = draws.random_(-(2**63), None).view(torch.int16)[: n_rows * width]
    return quarters.view(n_rows, width).float()


def coarse_uniform(n_rows: int, width: int, like: Tensor) -> Tensor:
    """Return (n_rows, width) numbers that are uniform on [0, 1), in steps of 2**-16."""
    return _random_shorts(n_rows, width, like).mul_(2**-16).add_(0.5)


def independent_masks(n_rows: int, width: int, probability: float, like: Tensor) -> Tensor:
    """Return (n_rows, width) masks that hide each cell independently with `probability`."""
    return _random_shorts(n_rows, width, like).lt_((probability - 0.5) * 2**16)


def varied_masks(
    n_rows: int, width: int, probability: float, rng: np.random.Generator
) -> np.ndarray:
    """Return (n_rows, width) boolean masks in which each row has its own chance of hiding a cell.

    As with real missing values, most rows lose few cells and some lose many. The chances follow the
    distribution Beta(1, b) whose mean is `probability`.
    """
    chances = 1 - rng.random((n_rows, 1)) ** (probability / max(1 - probability, 1e-9))
    return rng.random((n_rows, width), np.float32) < chances


def complementary_masks(n_pairs: int, width: int, like: Tensor) -> Tensor:
    """Return (2 * n_pairs, width) masks whose second half hides exactly what the first shows."""
    hidden = independent_masks(n_pairs, width, 0.5, like)
    return torch.cat([hidden, 1 - hidden])


class MaskCopula(ModulePart, kind="mask_copula"):
    """AMCL's learned masks, drawn from a Gaussian copula.

    The correlations between columns are learned, while each column's chance of being hidden stays
    at `probability`. The noise has the correlation (1 - shrinkage) R + shrinkage I, where R is L Lᵀ
    scaled to a unit diagonal, and L is the lower triangle of `factor`.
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
        """Draw (n_rows, n_columns) masks. A hard mask is 0 or 1, with the soft mask's gradient."""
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
        """Return the exact correlation of the hard masks, (n_columns, n_columns), by Owen's T."""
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


def corrupt(
    clean: Tensor,
    hidden: Tensor,
    corruption: str,
    noise_scale: float = 1.0,
    spread: Callable[[Tensor], Tensor] = lambda by_column: by_column,
) -> Tensor:
    """Return corrupted views of a batch, differentiably in `hidden`.

    Parameters
    ----------
    clean : (n, n_units), from which replacement values are also drawn
    hidden : (n_views * n, n_columns), from 0 for shown to 1 for hidden
    corruption, noise_scale : as in the transformers
    spread : maps (m, n_columns) to (m, n_units)

    Returns
    -------
    (n_views * n, n_units)
    """
    n_rows, n_units = clean.shape
    weight = spread(hidden).to(clean.dtype).view(-1, n_rows, n_units)
    if corruption == "zero":
        views = torch.addcmul(clean, weight, clean, value=-1)
    elif corruption == "gaussian":
        views = torch.addcmul(clean, weight, torch.randn_like(weight), value=noise_scale)
    else:
        donated = _replacement_values(clean, hidden, corruption, spread)
        views = torch.lerp(clean, donated.view_as(weight), weight)
    return views.flatten(0, 1)


def _replacement_values(
    rows: Tensor, hidden: Tensor, corruption: str, spread: Callable[[Tensor], Tensor]
) -> Tensor:
    """Return a row of values from the batch for each mask.

    With "cutmix" they all come from one random row. Otherwise each column draws its own row.
    """
    if corruption == "cutmix":
        return rows.index_select(0, torch.randint(len(rows), (len(hidden),), device=rows.device))
    donors = coarse_uniform(len(hidden), hidden.shape[1], rows).mul_(len(rows))
    return rows.gather(0, spread(donors).long())


def corrupted_inputs(
    inputs: InputEncoding, rows: Tensor, hidden: Tensor, corruption: str, noise_scale: float = 1.0
) -> Tensor:
    """Return corrupted views, (n_views * n, n_units), of encoded rows, (n, n_slots).

    `hidden` is (n_views * n, n_columns), and holds only 0 and 1. Values are swapped between rows
    before they are expanded to units, while there are several times fewer of them.
    """
    if corruption in ("zero", "gaussian"):
        return corrupt(inputs(rows), hidden, corruption, noise_scale, inputs.spread)
    return inputs(corrupt(rows, hidden, corruption, spread=inputs.spread_over_slots))


def softly_corrupted_inputs(
    inputs: InputEncoding, rows: Tensor, hidden: Tensor, corruption: str, noise_scale: float = 1.0
) -> Tensor:
    """Return what `corrupted_inputs` does, for masks that lie between 0 and 1 or need a gradient.

    The codes of categories cannot be interpolated, so the rows are expanded first.
    """
    clean = inputs(rows)
    if corruption in ("zero", "gaussian"):
        return corrupt(clean, hidden, corruption, noise_scale, inputs.spread)
    weight = inputs.spread(hidden).view(-1, *clean.shape)
    donated = inputs(_replacement_values(rows, hidden, corruption, inputs.spread_over_slots))
    return torch.lerp(clean, donated.view_as(weight), weight).flatten(0, 1)
