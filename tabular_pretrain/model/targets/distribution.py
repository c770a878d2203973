"""The distribution of a row's quantity, from which its quantiles and intervals are read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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
from .statistics import constant, quantiles, ramps

_KNOTS = (0.01, 0.2, 0.4, 0.6, 0.8, 0.99)  # the quantiles of the raw score at which a line bends
_SCORE_TO_UNITS = 3.0  # the prediction itself is the likeliest sign, so it is penalised less
_RB=3
_LOC=1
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
        The raw scores of the lowest and the highest label if they are common, as a cap is, and
        otherwise infinite. Only the quantiles of novel rows pass them.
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
        y, scores, weights = labels[held_out], _clipped(rows.scores, scale), scoring.weights
        residuals = scale.exact(y) - scores.numpy()[:, 0]
        knots = np.unique(np.quantile(scores.numpy(), _KNOTS))
        usual_error = max(float(np.abs(residuals).mean()), 1e-3)

        values = find_common_values(y, weights, scoring.groups)
        values = values[scale.exact(values).argsort()]
        classes = np.c_[y[:, None] == values, np.ones(len(y))].argmax(axis=1)
        of_score = _score_features(scores, knots, usual_error).numpy()
        common = CommonValues.fit(values, of_score, classes, weights)

        is_other, features = classes == len(values), _row_features(rows.units, scores, knots)
        shape, left_out = ResidualShape.fit(
            features.numpy()[is_other], residuals[is_other], rows.widening.numpy()[is_other, 0], _LOC==2 or (_LOC==1 and len(values)>0)
        )
        lines = shape.lines(features).numpy()
        lines[is_other] = left_out
        shapes = RowShapes.from_lines(constant(lines), rows.widening)
        standardized = shapes.standardize(constant(residuals[:, None]))
        table = np.zeros(_N_STEPS + 1)
        if is_other.any():
            steps = np.linspace(0, 1, len(table))
            table = quantiles(standardized.numpy()[is_other, 0], steps, weights[is_other])

        lowest, highest = np.sort(scale.exact(labels))[[0, -1]].tolist()
        places = scale.exact(values)
        fitted = cls(
            knots,
            usual_error,
            common,
            shape,
            table,
            ends=(lowest if lowest in places else scale.limits[0], highest if highest in places else scale.limits[1]),
            limits=(0.0 if labels.min() >= 0 else -np.inf, 0.0 if labels.max() <= 0 else np.inf),
            is_whole=not (labels % 1).any(),
        )
        chances = common.chances(constant(of_score), rows.widening).numpy()
        ranks = chances[:, -1] * fitted._share_below(standardized).numpy()[:, 0]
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
        scores, places = _clipped(rows.scores, scale), scale.exact(self.common.values)
        lines = self.shape.lines(_row_features(rows.units, scores, self.knots))
        center, below, above = RowShapes.from_lines(lines, rows.widening)
        # At a novelty of 1 the errors are twice as large.
        shapes = RowShapes(scores + center, below * (1 + rows.novelty), above * (1 + rows.novelty))
        if len(places):
            of_score = _score_features(scores, self.knots, self.usual_error)
            chances = self.common.chances(of_score, rows.widening)
            found = self._mixed_quantiles(constant(ranks), shapes, chances, places)
        else:
            found = shapes.restore(self._residual_at(constant(ranks)))
            found = _clipped(found, scale)
        # An extrapolation may stop short or be wrong. So there the ends of a 90% interval also move
        # out by the labels' deviation, and by the score's distance from their mean.
        found = found + rows.novelty * (1 + scores.abs()) * constant(ndtri(levels) / ndtri(0.95))
        values = scale.inverse(found)
        for place, value in zip(places, self.common.values, strict=True):
            values = torch.where(found == constant(place), constant(value), values)
        values = values.round() if self.is_whole else values
        return values.maximum(constant(self.limits[0])).minimum(constant(self.limits[1]))

    def _mixed_quantiles(
        self, ranks: Tensor, shapes: RowShapes, chances: Tensor, places: np.ndarray
    ) -> Tensor:
        """Return the raw scores at the ranks, (n, n_ranks), with common values at `places`."""
        spans, of_others = chances[:, :-1], chances[:, -1:].maximum(constant(1e-12))
        others_below = of_others * self._share_below(shapes.standardize(constant(places)))
        # How far each rank lies beyond the first that a common value takes: (n, n_ranks, n_values).
        beyond = ranks[:, None] - (others_below + spans.cumsum(1) - spans)[:, None]
        taken = beyond.maximum(constant(0)).minimum(spans[:, None]).sum(2)
        found = shapes.restore(self._residual_at((ranks - taken) / of_others))
        # A quantile lies between the last common value that it has reached, and the first that it
        # has not passed. Within a value's span, these are the same.
        lows = constant(np.r_[self.ends[0], places])[(beyond > 0).long().sum(2)]
        highs = constant(np.r_[places, self.ends[1]])[(beyond > spans[:, None]).long().sum(2)]
        return found.maximum(lows).minimum(highs)

    def _share_below(self, standardized: Tensor) -> Tensor:
        """Return the share of the standardised residuals that lie below each of these."""
        return ramps(standardized, self.residuals).mean(-1)

    def _residual_at(self, shares: Tensor) -> Tensor:
        """Undo `_share_below`."""
        positions = shares.maximum(constant(0)).minimum(constant(1)) * _N_STEPS
        steps = positions.long().clamp(0, _N_STEPS)  # a graph has NaN in a row that it refuses
        rises = np.r_[np.diff(self.residuals), 0]
        return constant(self.residuals)[steps] + (positions - steps) * constant(rises)[steps]


def _clipped(scores: Tensor, scale: QuantityScale) -> Tensor:
    return scores.maximum(constant(scale.limits[0])).minimum(constant(scale.limits[1]))


def _score_features(scores: Tensor, knots: np.ndarray, usual_error: float) -> Tensor:
    """Return the raw score, in errors so that an accurate one can be decisive, and its bends."""
    return torch.cat([scores / constant(usual_error), ramps(scores[:, 0], knots) * _RB], 1)


def _row_features(units: Tensor, scores: Tensor, knots: np.ndarray) -> Tensor:
    """Return the network's inputs, and a piecewise-linear basis of the raw score."""
    return torch.cat([units, ramps(scores[:, 0], knots) * _SCORE_TO_UNITS], 1)
