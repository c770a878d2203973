"""What labels say beyond their predictions, summed up so that no row need be kept."""

from dataclasses import dataclass, fields
from typing import Annotated, NamedTuple, Self

import numpy as np
import pandas as pd

from ..support.parts import Key, Part
from .targets.classes import Classes
from .targets.statistics import moments, unit_of
from .targets.target import Target


class Answers(NamedTuple):
    """What any model says of n rows. For a quantity, `picks` and `confidence` are 0."""

    outputs: np.ndarray  # (n, width): as `predict_proba` or `predict` gives them
    means: np.ndarray  # (n, width): the expected labels, in which no `class_weight` has a part
    picks: np.ndarray  # (n,): the position of the predicted class
    confidence: np.ndarray  # (n,): the higher it is, the likelier that class is right

    @classmethod
    def of(cls, predictions: np.ndarray, target: Target) -> Self:
        """Return the answers that the predictions of one of our models amount to."""
        means, zeros = target.expected(predictions), np.zeros(len(predictions), int)
        if not isinstance(target, Classes):
            return cls(means, means, zeros, zeros)
        return cls(predictions, means, predictions.argmax(axis=1), target.confidence(predictions))

    def take(self, rows: np.ndarray) -> "Answers":
        return Answers(*(each[rows] for each in self))


@dataclass(frozen=True)
class Sample:
    """Labelled rows, beside the answers of models that had not seen their labels."""

    truths: np.ndarray  # (n, width): classes one-hot, or a quantity
    answers: Answers
    weights: np.ndarray  # (n,): in proportion to how many rows each stands for
    groups: np.ndarray  # (n,): the rows of a group were sampled together

    def __len__(self) -> int:
        return len(self.truths)

    def take(self, rows: np.ndarray) -> "Sample":
        answers = self.answers.take(rows)
        return Sample(self.truths[rows], answers, self.weights[rows], self.groups[rows])

    def slopes(self, deviations: np.ndarray | float = 0.0, steepest: float = 1.0) -> np.ndarray:
        """Return the weight of the predictions that leaves the least variance, for each column.

        This is the power tuning of PPI++ (Angelopoulos, Duchi and Zrnic, 2023). `deviations` are
        those of the predictions in the whole table. Where they exceed the sample's, the model has
        outputs that no label has checked, and it gets less weight.
        """
        unit = unit_of(self.truths)
        truths, predicted = (
            (each - np.average(each, 0, self.weights)) / unit
            for each in (self.truths, self.answers.means)
        )
        covariance = np.average(truths * predicted, 0, self.weights)
        variance = np.maximum(moments(predicted, self.weights)[1], np.square(deviations / unit))
        return _ratio(covariance, variance).clip(0, steepest)

    def residuals(self, slopes: np.ndarray) -> np.ndarray:
        return self.truths - slopes * self.answers.means


@dataclass(frozen=True)
class Tally(Part, kind="residual_tally"):
    """The moments of some values in each part of a sample, such as the rows of each region.

    Attributes
    ----------
    n_rows, n_groups : arrays of shape (n_parts, 1)
        Kish's effective numbers of rows, and of the groups in which they were sampled.
    n_effective : array of shape (n_parts, width)
        How many independent rows of equal weight would give the mean as exactly.
    means, deviations : arrays of shape (n_parts, width)
    skews : array of shape (n_parts, width)
        The skewness that those independent rows would have.
    """

    n_rows: Annotated[np.ndarray, Key("n_rows")]
    n_groups: Annotated[np.ndarray, Key("n_groups")]
    n_effective: Annotated[np.ndarray, Key("n_effective")]
    means: Annotated[np.ndarray, Key("means")]
    deviations: Annotated[np.ndarray, Key("deviations")]
    skews: Annotated[np.ndarray, Key("skews")]

    @classmethod
    def fit(
        cls, values: np.ndarray, sample: Sample, parts: np.ndarray | None = None, n_parts: int = 1
    ) -> Self:
        """Sum up values, (n, width), of the sample's rows. `parts` has each row's part.

        The variance of a weighted mean is found from each group's total, as in a survey of
        clusters (Lohr, Sampling: Design and Analysis, chapter 9).
        """
        parts = np.zeros(len(values), int) if parts is None else parts.astype(int)
        shares = sample.weights / np.bincount(parts, sample.weights, n_parts)[parts]
        shares, unit = shares[:, None], unit_of(values)
        means = sums_by(parts, shares * values, n_parts)
        centered = ((values - means[parts]) / unit).round(12)  # so that equal values give 0
        variances = sums_by(parts, shares * centered**2, n_parts)

        cells, keys = pd.factorize(pd.factorize(sample.groups)[0] * n_parts + parts)
        totals, sizes = (sums_by(cells, x, len(keys)) for x in (shares * centered, shares))
        squares, cubes = (sums_by(keys % n_parts, totals**k, n_parts) for k in (2, 3))
        n_rows = _ratio(1, sums_by(parts, shares**2, n_parts))
        n_groups = _ratio(1, sums_by(keys % n_parts, sizes**2, n_parts))
        # Groups are never taken to add precision. Where no value varies, each counts as one row.
        largest = np.maximum(squares, sums_by(parts, (shares * centered) ** 2, n_parts))
        n_effective = np.where(largest > 0, _ratio(variances, largest), n_groups)
        skews = _ratio(cubes, squares**1.5) * np.sqrt(n_effective)
        return cls(n_rows, n_groups, n_effective, means, unit * np.sqrt(variances), skews)

    def take(self, parts: np.ndarray) -> Self:
        """Return the tally of these parts, where -1 is a part without rows."""
        arrays = (getattr(self, each.name) for each in fields(self))
        return type(self)(*(np.r_[x, np.zeros((1, x.shape[1]))][parts] for x in arrays))


def sums_by(parts: np.ndarray, values: np.ndarray, n_parts: int) -> np.ndarray:
    """Return the sum of the values, (n, width), in each part, of shape (n_parts, width)."""
    width = values.shape[1]
    places = parts.astype(int)[:, None] * width + np.arange(width)
    return np.bincount(places.ravel(), values.ravel(), n_parts * width).reshape(n_parts, width)


def _ratio(above: np.ndarray | float, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(below.shape), where=below > 0)
