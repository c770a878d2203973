"""The distribution of a row's quantity, from which its quantiles and intervals are read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from ...support.parts import Key, Part
from .common_values import CommonValues, find_common_values
from .conformal import ConformalScores
from .residual_shape import ResidualShape, RowShapes
from .scale import QuantityScale
from .scores import ScoringRows
from .statistics import clipped, constant, quantiles, ramps

_KNOTS = (0.01, 0.2, 0.4, 0.6, 0.8, 0.99)  # the quantiles of the raw score at which a line bends
_SCORE_TO_UNITS = 3.0  # the prediction itself is the likeliest sign, so it is penalised less
_N_STEPS = 128  # between the quantiles that are kept of the residuals


class RowFacts(NamedTuple):
    """What the model knows of n rows, as float64 tensors. All but `units` are (n, 1)."""

    units: Tensor  # (n, n_units): the rows as the network reads them
    scores: Tensor
    novelty: Tensor
    widening: Tensor

    @classmethod
    def of(
        cls, units: np.ndarray, scores: np.ndarray, novelty: np.ndarray, widening: np.ndarray
    ) -> Self:
        """Convert arrays, of which the last two may be flat."""
        return cls(*map(constant, (units, scores, novelty.reshape(-1, 1), widening.reshape(-1, 1))))


QuantileFunction = Callable[[RowFacts], Tensor]  # it gives (n, n_levels), in the user's unit


def as_levels(quantiles: Any) -> np.ndarray:
    """Check the quantiles that a user asks for, and return them as an array."""
    try:
        levels = np.array(quantiles, np.float64, ndmin=1)
    except (TypeError, ValueError):
        levels = np.empty(0)
    is_list = levels.ndim == 1 and len(levels) > 0
    if not (is_list and levels[0] > 0 and levels[-1] < 1 and (np.diff(levels) >= 0).all()):
        raise ValueError(
            "quantiles must be in ascending order and lie between 0 and 1, as [0.1, 0.5, 0.9] do. "
            f"Got {quantiles!r}."
        )
    return levels


@dataclass(frozen=True)
class Distribution(Part, kind="distribution"):
    """Gives each row a distribution: a mix of the common values, and of its raw score plus error.

    It is calibrated as in distributional conformal prediction (Chernozhukov, Wüthrich and Zhu,
    2021). A held-out row's conformal score is its label's rank, from 0 to 1, in its own
    distribution. If 10% of those lie below 0.07, a new row's 10% quantile is read at 0.07.

    Attributes
    ----------
    knots : array
        The raw scores at which the regressions may bend.
    usual_error : float
        The mean size of a residual in raw scores.
    common : CommonValues
    shape : ResidualShape
        Of the residuals of the labels that have no common value.
    residuals : array of shape (_N_STEPS + 1,)
        Evenly spaced quantiles of those residuals, once standardised.
    ends : pair of floats
        The raw scores that only the quantiles of novel rows pass. Each is the lowest or the highest
        label if that is common, as a cap is, and otherwise the scale's limit.
    limits : pair of floats
        The values that no quantile passes, in the user's unit.
    is_whole : bool
        Whether all labels are whole numbers, so that the quantiles are too.
    """

    knots: Annotated[np.ndarray, Key("knots")]
    usual_error: Annotated[float, Key("usual_error")]
    common: Annotated[CommonValues, Key("common")]
    shape: Annotated[ResidualShape, Key("shape")]
    residuals: Annotated[np.ndarray, Key("residuals")]
    ends: Annotated[tuple[float, float], Key("ends")]
    limits: Annotated[tuple[float, float], Key("limits")]
    is_whole: Annotated[bool, Key("is_whole")]

    @classmethod
    def fit(
        cls,
        labels: np.ndarray,
        scale: QuantityScale,
        held_out: np.ndarray,
        rows: RowFacts,
        scoring: ScoringRows,
    ) -> tuple[Self, np.ndarray]:
        """Fit on the `held_out` positions of the labels. Also return those rows' ranks, (n,)."""
        y, scores, weights = labels[held_out], clipped(rows.scores, scale.limits), scoring.weights
        residuals = scale.exact(y) - scores.numpy()[:, 0]
        knots = np.unique(np.quantile(scores.numpy(), _KNOTS))
        usual_error = max(float(np.abs(residuals).mean()), 1e-3)

        values = find_common_values(y, weights, scoring.groups)
        values = values[scale.exact(values).argsort()]
        classes = np.c_[y[:, None] == values, np.ones(len(y))].argmax(axis=1)
        of_score = _score_features(scores, knots, usual_error)
        common = CommonValues.fit(values, of_score.numpy(), classes, weights)

        is_other, features = classes == len(values), _row_features(rows.units, scores, knots)
        shape, left_out = ResidualShape.fit(
            features.numpy()[is_other], residuals[is_other], rows.widening.numpy()[is_other, 0]
        )
        lines = shape.lines(features).numpy()
        lines[is_other] = left_out
        shapes = shape.of_rows(constant(lines), rows.widening, rows.novelty)
        residuals = shapes.standardize(constant(residuals[:, None])).numpy()[:, 0]
        table = steps = np.linspace(0, 1, _N_STEPS + 1)
        if is_other.any():
            table = quantiles(residuals[is_other], steps, weights[is_other])

        extremes, places = np.sort(scale.exact(labels))[[0, -1]], scale.exact(values)
        ends = tuple(np.where(np.isin(extremes, places), extremes, scale.limits).tolist())
        limits = 0.0 if labels.min() >= 0 else -np.inf, 0.0 if labels.max() <= 0 else np.inf
        fitted = cls(knots, usual_error, common, shape, table, ends, limits, not (labels % 1).any())

        chances = common.chances(of_score, rows.widening).numpy()
        ranks = chances[:, -1] * fitted._share_below(constant(residuals)).numpy()
        ranks += (chances[:, :-1] * (places < scale.exact(y)[:, None])).sum(axis=1)
        # A common value spans a range of ranks. Drawing one of them keeps the ranks uniform.
        spans = np.where(is_other, 0, chances[np.arange(len(y)), classes])
        return fitted, ranks + spans * np.random.default_rng(0).random(len(y))

    def quantiles(
        self, levels: np.ndarray, conformal: ConformalScores, scale: QuantityScale
    ) -> QuantileFunction:
        """Return the function, fit for export, that gives rows' quantiles at ascending levels."""
        levels = 1 - levels if scale.is_mirrored else levels
        ranks = np.array([conformal.quantile(level) for level in levels])
        return partial(self._quantiles, ranks=ranks, levels=levels, scale=scale)

    def interval(
        self, coverage: float, conformal: ConformalScores, scale: QuantityScale
    ) -> QuantileFunction:
        """Return the function that gives the two ends of each row's interval."""
        return self.quantiles(np.array([1 - coverage, 1 + coverage]) / 2, conformal, scale)

    def _quantiles(
        self, rows: RowFacts, ranks: np.ndarray, levels: np.ndarray, scale: QuantityScale
    ) -> Tensor:
        scores, places = clipped(rows.scores, scale.limits), scale.exact(self.common.values)
        lines = self.shape.lines(_row_features(rows.units, scores, self.knots))
        shapes = self.shape.of_rows(lines, rows.widening, rows.novelty)
        if len(places):
            of_score = _score_features(scores, self.knots, self.usual_error)
            chances = self.common.chances(of_score, rows.widening)
            found = self._of_mixture(constant(ranks), scores, shapes, chances, constant(places))
        else:
            found = scores + shapes.restore(self._residual_at(constant(ranks)))
        found = clipped(found, self.ends)
        # An extrapolation may stop short or be wrong. So there the ends of a 90% interval also move
        # out by the labels' deviation, and by the score's distance from their mean.
        found = found + rows.novelty * (1 + scores.abs()) * constant(ndtri(levels) / ndtri(0.95))
        values = scale.inverse(found)
        for place, value in zip(places, self.common.values, strict=True):
            values = torch.where(found == constant(place), constant(value), values)
        values = clipped(values.round() if self.is_whole else values, self.limits)
        return values + 0.0  # which turns -0.0 into 0.0

    def _of_mixture(
        self, ranks: Tensor, scores: Tensor, shapes: RowShapes, chances: Tensor, places: Tensor
    ) -> Tensor:
        """Return the raw scores at the ranks, (n, n_ranks), with the common values at `places`."""
        spans, of_others = chances[:, :-1], chances[:, -1:].maximum(constant(1e-12))
        others_below = of_others * self._share_below(shapes.standardize(places - scores))
        # How far each rank lies beyond the first that a common value takes: (n, n_ranks, n_values).
        beyond = ranks[:, None] - (others_below + spans.cumsum(1) - spans)[:, None]
        taken = beyond.maximum(constant(0)).minimum(spans[:, None]).sum(2)
        found = scores + shapes.restore(self._residual_at((ranks - taken) / of_others))
        # A quantile lies between the last common value that it has reached, and the first that it
        # has not passed. Within a value's span, these are the same.
        last = torch.where(beyond > 0, places, constant(-np.inf)).amax(2)
        first = torch.where(beyond > spans[:, None], constant(np.inf), places).amin(2)
        return found.maximum(last).minimum(first)

    def _share_below(self, values: Tensor) -> Tensor:
        """Return the share of `residuals` that lie below each of these."""
        return ramps(values, self.residuals).mean(-1)

    def _residual_at(self, shares: Tensor) -> Tensor:
        """Undo `_share_below`."""
        positions = clipped(shares, (0, 1)) * _N_STEPS
        steps = positions.long().clamp(0, _N_STEPS)  # a graph has NaN in a row that it refuses
        rises = np.r_[np.diff(self.residuals), 0]
        return constant(self.residuals)[steps] + (positions - steps) * constant(rises)[steps]


def _score_features(scores: Tensor, knots: np.ndarray, usual_error: float) -> Tensor:
    """Return the raw score, and a piecewise-linear basis of it."""
    # Measured in errors, an accurate score can be decisive in spite of the regression's penalty.
    return torch.cat([scores / constant(usual_error), ramps(scores[:, 0], knots)], 1)


def _row_features(units: Tensor, scores: Tensor, knots: np.ndarray) -> Tensor:
    """Return the network's inputs, and a piecewise-linear basis of the raw score."""
    return torch.cat([units, ramps(scores[:, 0], knots) * _SCORE_TO_UNITS], 1)
