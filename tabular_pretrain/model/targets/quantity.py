"""The target of a regressor."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from torch import Tensor
from torch.nn import functional as F

from ...support.parts import Key
from .conformal import ConformalScores
from .distribution import Distribution, RowFacts
from .labels import as_quantities
from .scale import QuantityScale
from .scores import ScoringRows, score_quantities, upper_bound_of_mean
from .statistics import unit_of
from .target import PROBABILITY_FLOOR, Loss, Target

# Beyond this many deviations, the student's error counts as absolute, as it does in the MAE.
_HUBER_DELTA = 0.1
# For masked rows the error is squared up to here. Further out, an outlier would dominate its batch.
_HUBER_DELTA_IF_MASKED = 2.0
_NATS_PER_USUAL_ERROR = 1.5  # puts the blend's loss on the scale of its penalties
# If the labels have both signs, a compressed scale can blow up at both ends. So its log cost must
# be lower than the plain scale's by this much, divided by the number of rows.
_MARGIN_WITH_BOTH_SIGNS = 8.0


@dataclass(frozen=True)
class Quantity(Target, kind="quantity"):
    """Labels that are numbers. The soft labels and the raw scores are both the scaled quantity.

    Attributes
    ----------
    y : float array of shape (n,)
        The labels, in the user's own unit.
    scale : QuantityScale
        Converts between that unit and raw scores.
    sign : 1 or -1
        The sign of the labels' mean. It gives y and -y the same folds, and so mirrored models.
    """

    scale: Annotated[QuantityScale, Key("scale")]
    sign: Annotated[float, Key(None)] = 1.0

    is_categorical = False
    output_name = "prediction"
    student_tol = 0.1

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """Return a target for these numbers, standardised but not compressed."""
        weights = np.ones(len(y)) if weights is None else weights
        unscaled = cls(y, QuantityScale(None, 0.0, 1.0), -1.0 if weights @ y < 0 else 1.0)
        return unscaled.candidate_scales(len(y), weights)[0]

    @classmethod
    def read(
        cls, y: pd.Series, y_val: pd.Series | None, weights: np.ndarray, estimator_name: str
    ) -> Self:
        """Check the user's labels, and return them as a target."""
        values = as_quantities(y, "y", estimator_name)
        if len(values) < 2:
            raise ValueError(
                f"{estimator_name} needs at least 2 labels, but got 1 sample with one."
            )
        if y_val is not None:
            values = np.r_[values, as_quantities(y_val, "y_val", estimator_name)]
        return cls.of(values, weights)

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @cached_property
    def soft_labels(self) -> np.ndarray:
        return self.scale.forward(self.y)

    @property
    def sklearn_labels(self) -> np.ndarray:
        return self.soft_labels[:, 0]

    def strata(self, n_folds: int) -> np.ndarray:
        """Return runs of neighbouring labels, which give each fold two rows."""
        return (self.sign * self.y).argsort().argsort() // (2 * n_folds)

    def error_indicator(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 0]

    def predict_soft_labels(self, estimator: Any, X: Any) -> np.ndarray:
        return estimator.predict(X)[:, None]

    def to_scores(self, soft_labels: np.ndarray, floor: float = PROBABILITY_FLOOR) -> np.ndarray:
        return soft_labels

    def to_soft_labels(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def link(self, scores: Tensor) -> Tensor:
        return self.scale.link(scores)

    def losses(self, scores: np.ndarray) -> np.ndarray:
        return np.abs(scores - self.soft_labels)[:, 0]

    def linear_losses(self, soft_labels: np.ndarray) -> np.ndarray:
        return np.square(self.losses(soft_labels))

    def blend_loss(self, weights: np.ndarray, start: np.ndarray) -> Loss:
        """Return a loss that is squared up to the usual error, and absolute for outliers."""
        usual = float(np.average(self.losses(start), weights=weights)) + 1e-6
        weights = _NATS_PER_USUAL_ERROR * weights

        def pseudo_huber(scores: np.ndarray) -> tuple[float, np.ndarray]:
            errors = (scores - self.soft_labels) / usual
            sizes = np.hypot(errors, 1)
            return weights @ sizes[:, 0], weights[:, None] * errors / sizes / usual

        return pseudo_huber

    def student_loss(self, scores: Tensor, soft_labels: Tensor) -> Tensor:
        return F.smooth_l1_loss(scores, soft_labels, beta=_HUBER_DELTA)

    def masked_loss(self, scores: Tensor, soft_labels: Tensor) -> Tensor:
        """Return the squared error. An absolute one would pick one of two likely values."""
        return 2 * F.huber_loss(scores, soft_labels, delta=_HUBER_DELTA_IF_MASKED)

    def candidate_scales(self, n_train: int, weights: np.ndarray) -> list[Self]:
        unit = self.sign * unit_of(self.y)
        scales = QuantityScale.candidate_scales(self.y[:n_train] / unit, weights[:n_train])
        return [replace(self, scale=scale.times(unit)) for scale in scales]

    def cost(self, scores: np.ndarray, weights: np.ndarray) -> float:
        """Return the MAE times the RMSE, both measured on the quantity itself."""
        predicted = self.scale.calibrated(scores, self.y, weights).expected(scores)
        errors = np.abs(predicted - self.y) / unit_of(self.y)
        cost = (weights @ errors) * (weights @ errors**2) ** 0.5
        if self.scale.knee is not None and self.y.min() < 0 < self.y.max():
            cost *= np.exp(_MARGIN_WITH_BOTH_SIGNS / len(self))
        return float(cost)

    def calibrated(self, rows: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Self:
        return replace(self, scale=self.scale.calibrated(scores, self.y[rows], weights))

    def metrics(self, predictions: np.ndarray, rows: ScoringRows) -> dict[str, np.ndarray]:
        return score_quantities(predictions, self.y, rows)

    def widen_for_student(
        self, metrics: dict[str, np.ndarray], soft_labels: np.ndarray, scores: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Add the student's errors of copying, as if they were independent of the teachers'."""
        unit = unit_of(self.y)
        errors = np.abs(self.predictions(scores) - self.predictions(soft_labels)) / unit
        mae, rmse, r2 = (metrics[name].copy() for name in ("mae", "rmse", "r2"))
        root_mean_square = unit * upper_bound_of_mean(errors**2) ** 0.5
        mae[2] = np.hypot(mae[2], unit * upper_bound_of_mean(errors))
        rmse[2] = np.hypot(rmse[2], root_mean_square)
        r2[1] -= (root_mean_square / rmse[3]) ** 2 if rmse[3] else 0
        return {"mae": mae, "rmse": rmse, "r2": r2}

    def conformal_scores(
        self, held_out: np.ndarray, facts: RowFacts, rows: ScoringRows
    ) -> tuple[ConformalScores, Distribution | None]:
        """Score each row by the rank of its label in the distribution that was predicted for it."""
        if not len(held_out):
            return ConformalScores.fit(np.empty(0), rows.weights), None
        distribution, ranks = Distribution.fit(self.y, self.scale, held_out, facts, rows)
        return ConformalScores.fit(ranks, rows.weights), distribution

    def r2(
        self,
        labels: pd.Series,
        predicted: np.ndarray,
        weights: np.ndarray | None,
        estimator_name: str,
    ) -> float:
        """Return the R² of `predicted` for the user's labels, however large or small they are."""
        truth = as_quantities(labels, "y", estimator_name)
        unit = unit_of(truth)
        return r2_score(truth / unit, predicted / unit, sample_weight=weights)
