"""The scale on which a quantity is learned."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np
import torch
from torch import Tensor

from ...support.parts import Key, Part
from .statistics import clipped, constant, moments, quantiles

# The residuals are summarised by this many quantiles, which leaves out the most extreme 3%.
_N_RESIDUALS = 32
_ZERO_INFLATED_SHARE = 0.05  # if this share of the labels is exactly zero, smearing is biased
# The largest label is clipped at this ratio, or it alone could scale up every prediction.
_MOST_RATIO_TO_SECOND_LARGEST = 3.0


def _clip_largest(y: np.ndarray) -> np.ndarray:
    """Return the labels with the largest clipped to a few times the second largest."""
    sizes = np.sort(np.abs(y[y != 0]))
    most = _MOST_RATIO_TO_SECOND_LARGEST * sizes[-2] if len(sizes) > 1 else np.inf
    return y.clip(-most, most)


@dataclass(frozen=True)
class QuantityScale(Part, kind="quantity_scale"):
    """Standardises a quantity, after compressing it by asinh(y / knee) unless `knee` is None.

    Far above the knee that is a logarithm, yet it takes zeros and negative values.

    Attributes
    ----------
    center, spread : float
        The mean and the deviation of the compressed labels.
    limits : pair of floats
        The raw scores are clipped to these, so that an exponential is not extrapolated far.
    residuals : array
        Quantiles of the held-out residuals in raw scores, over which `link` averages.
    factor : float
        Corrects the mean prediction where many labels are zero.
    """

    knee: Annotated[float | None, Key("knee")]
    center: Annotated[float, Key("center")]
    spread: Annotated[float, Key("spread")]
    limits: Annotated[tuple[float, float], Key("limits")] = (-np.inf, np.inf)
    residuals: Annotated[np.ndarray, Key("residuals")] = field(default_factory=lambda: np.zeros(1))
    factor: Annotated[float, Key("factor")] = 1.0

    @classmethod
    def candidate_scales(cls, y: np.ndarray, weights: np.ndarray) -> list[Self]:
        """Return the plain scale, and then up to two that compress more and more."""
        mean, variance = moments(y, weights)
        scales = [cls(None, float(mean), float(np.sqrt(variance)))]
        if len(np.unique(y)) > 2:
            typical = float(quantiles(np.abs(y[y != 0]), 0.5, weights[y != 0]))
            for knee in (typical, typical / 10):
                values = np.arcsinh(y / knee)
                mean, variance = moments(values, weights)
                if spread := float(np.sqrt(variance)):
                    # The limits lie a deviation beyond the labels, but never across zero.
                    ends = np.array([values.min(), values.max()])
                    ends += np.minimum(np.abs(ends), spread) * [-1, 1]
                    low, high = ((ends - mean) / spread).tolist()
                    scales.append(cls(knee, float(mean), spread, (low, high)))
        return scales

    def times(self, unit: float) -> Self:
        """Return the same scale for the labels times `unit`, which may be negative."""
        if self.knee is None:
            return replace(self, center=self.center * unit, spread=self.spread * unit)
        return replace(self, knee=self.knee * unit)

    @property
    def is_mirrored(self) -> bool:
        """Return whether a higher raw score means a lower quantity."""
        return (self.knee or self.spread) < 0

    def forward(self, y: np.ndarray) -> np.ndarray:
        """Convert labels, (n,), to float32 raw scores, (n, 1)."""
        return self.exact(y).astype(np.float32)[:, None]

    def exact(self, y: np.ndarray) -> np.ndarray:
        """Convert labels to raw scores of the same shape, without rounding them to float32."""
        values = y if self.knee is None else np.arcsinh(y / self.knee)
        return (values - self.center) / (self.spread or 1)

    def inverse(self, scores: Tensor) -> Tensor:
        """Undo `exact`. That is right for a quantile, while a mean needs `link`."""
        values = scores * constant(self.spread) + constant(self.center)
        if self.knee is None:
            return values
        return constant(self.knee / 2) * (values.exp() - (-values).exp())

    def slope(self, scores: np.ndarray) -> np.ndarray:
        """Return how fast the quantity moves with each raw score, (n,), up to a constant factor."""
        if self.knee is None:
            return np.ones(len(scores))
        values = scores[:, 0].astype(np.float64).clip(*self.limits) * self.spread + self.center
        return np.cosh(values)

    def calibrated(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        """Return the scale fitted to held-out rows, so that `link` gives a mean, not a median."""
        if self.knee is None or not len(y):
            return self
        shares = (np.arange(_N_RESIDUALS) + 0.5) / _N_RESIDUALS
        residuals = quantiles((self.forward(y) - scores)[:, 0], shares, weights)
        smeared = replace(self, residuals=residuals - residuals.mean())
        # Smearing takes all residuals to be alike, which a spike at zero rules out.
        if np.average(y == 0, weights=weights) < _ZERO_INFLATED_SHARE:
            return smeared
        predicted = smeared.expected(scores)
        total, size = weights @ predicted, weights @ np.abs(predicted)
        if not total:
            return smeared
        # Where gains and losses cancel, their total says little, so the correction fades out.
        trust = min(2 * abs(total) / size, 1.0) ** 2
        ratio = max(weights @ _clip_largest(y) / total, 0.0)
        return replace(smeared, factor=float(1 + trust * (ratio - 1)))

    def link(self, scores: Tensor) -> Tensor:
        """Convert raw scores, (n, 1), to expected quantities, (n,), by Duan's smearing."""
        values = clipped(scores[:, 0], self.limits) * constant(self.spread) + constant(self.center)
        if self.knee is None:
            return values
        # The mean of sinh over the residuals is written out, as onnxruntime has no float64 sinh.
        half, shifts = self.factor * self.knee / 2, self.residuals * self.spread
        rising, falling = constant(half * np.exp([shifts, -shifts]).mean(axis=1))
        return rising * values.exp() - falling * (-values).exp()

    def expected(self, scores: np.ndarray) -> np.ndarray:
        """Return the expected quantities for an array of raw scores, by `link`."""
        return self.link(torch.from_numpy(scores.astype(np.float64))).numpy()
