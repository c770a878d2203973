"""The scale on which a quantity is learned."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np
import torch
from torch import Tensor

from ...support.parts import Key, Part
from .statistics import constant, moments, quantiles

_N_RESIDUALS = 32  # quantiles that stand for all; they leave out the wildest 3%
_SHARE_OF_A_SPIKE = 0.05  # of the labels at exactly zero, from which smearing is biased
_MOST_BEYOND_THE_RUNNER_UP = 3.0  # or one giant label would multiply every prediction


def _without_a_lone_giant(y: np.ndarray) -> np.ndarray:
    sizes = np.sort(np.abs(y[y != 0]))
    most = _MOST_BEYOND_THE_RUNNER_UP * sizes[-2] if len(sizes) > 1 else np.inf
    return y.clip(-most, most)


@dataclass(frozen=True)
class QuantityScale(Part, kind="quantity_scale"):
    """Standardises a quantity, after compressing it by asinh(y / knee) unless `knee` is None.

    Far above the knee that is a logarithm, yet it takes zeros and negative values.
    """

    knee: Annotated[float | None, Key("knee")]
    center: Annotated[float, Key("center")]
    spread: Annotated[float, Key("spread")]
    limits: Annotated[tuple[float, float], Key("limits")] = (-np.inf, np.inf)  # when scaled
    residuals: Annotated[np.ndarray, Key("residuals")] = field(default_factory=lambda: np.zeros(1))
    factor: Annotated[float, Key("factor")] = 1.0

    @classmethod
    def candidate_scales(cls, y: np.ndarray, weights: np.ndarray) -> list[Self]:
        """The plain scale, then two that compress more and more."""
        mean, variance = moments(y, weights)
        scales = [cls(None, float(mean), float(np.sqrt(variance)))]
        if len(np.unique(y)) > 2:
            typical = float(quantiles(np.abs(y[y != 0]), 0.5, weights[y != 0]))
            for knee in (typical, typical / 10):
                values = np.arcsinh(y / knee)
                mean, variance = moments(values, weights)
                if spread := float(np.sqrt(variance)):
                    # An exponential must not be extrapolated far, nor an end near zero past it.
                    ends = np.array([values.min(), values.max()])
                    ends += np.minimum(np.abs(ends), spread) * [-1, 1]
                    low, high = ((ends - mean) / spread).tolist()
                    scales.append(cls(knee, float(mean), spread, (low, high)))
        return scales

    def times(self, unit: float) -> Self:
        """The same scale for y * unit, which may be negative."""
        if self.knee is None:
            return replace(self, center=self.center * unit, spread=self.spread * unit)
        return replace(self, knee=self.knee * unit)

    def forward(self, y: np.ndarray) -> np.ndarray:
        """(n,) -> (n, 1)"""
        values = y if self.knee is None else np.arcsinh(y / self.knee)
        return ((values - self.center) / (self.spread or 1)).astype(np.float32)[:, None]

    def backward(self, scores: np.ndarray) -> np.ndarray:
        """The exact inverse of `forward`, which suits a quantile where `inverse` suits a mean."""
        values = scores.astype(np.float64) * self.spread + self.center
        return values if self.knee is None else self.knee * np.sinh(values)

    def slope(self, scores: np.ndarray) -> np.ndarray:
        """(n, 1) -> (n,): how fast the quantity moves with its score, up to a constant."""
        if self.knee is None:
            return np.ones(len(scores))
        return np.cosh(
            scores[:, 0].astype(np.float64).clip(*self.limits) * self.spread + self.center
        )

    def calibrated(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        """From held-out rows, make `inverse` estimate the mean where it would give the median."""
        if self.knee is None or not len(y):
            return self
        shares = (np.arange(_N_RESIDUALS) + 0.5) / _N_RESIDUALS
        residuals = quantiles((self.forward(y) - scores)[:, 0], shares, weights)
        smeared = replace(self, residuals=residuals - residuals.mean())
        # Smearing takes all residuals to be alike, which a spike at zero rules out.
        if np.average(y == 0, weights=weights) < _SHARE_OF_A_SPIKE:
            return smeared
        predicted = smeared.inverse(scores)
        total, size = weights @ predicted, weights @ np.abs(predicted)
        if not total:
            return smeared
        # Where gains and losses cancel, their total says little, so the correction fades out.
        trust = min(2 * abs(total) / size, 1.0) ** 2
        ratio = max(weights @ _without_a_lone_giant(y) / total, 0.0)
        return replace(smeared, factor=float(1 + trust * (ratio - 1)))

    def link(self, scores: Tensor) -> Tensor:
        """(n, 1) -> (n,): the average over the residuals, which is Duan's smearing estimate."""
        low, high, spread, center = constant(np.r_[self.limits, self.spread, self.center])
        values = scores[:, 0].maximum(low).minimum(high) * spread + center
        if self.knee is None:
            return values
        # By exponentials, since onnxruntime has no sinh in float64.
        half, shifts = self.factor * self.knee / 2, self.residuals * self.spread
        rising, falling = constant(half * np.exp([shifts, -shifts]).mean(axis=1))
        return rising * values.exp() - falling * (-values).exp()

    def inverse(self, scores: np.ndarray) -> np.ndarray:
        return self.link(torch.from_numpy(scores.astype(np.float64))).numpy()
