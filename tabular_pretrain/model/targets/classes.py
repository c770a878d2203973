"""The target of a classifier."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
import torch
from scipy.special import log_softmax, softmax, xlogy
from torch import Tensor
from torch.nn import functional as F

from ...support.parts import Key
from ...support.warning import warn_the_caller
from .conformal import ConformalScores
from .distribution import RowFacts
from .labels import REGRESSOR, class_positions, encode_classes
from .scores import LEAST_PROBABILITY, ScoringRows, score_classes, upper_bound_of_mean
from .statistics import constant
from .target import PROBABILITY_FLOOR, Loss, Target

# These three apply in full at a novelty of 1. Stronger softening costs more where the labels do
# carry over than it saves where they do not.
_SOFTENING = 0.25  # is added to the temperature of the softmax
_SHARE_OF_EVEN_ODDS = 0.15  # is mixed into the probabilities
_NOVEL_SET_THRESHOLD = 0.03  # times the usual threshold, which puts nearly every class in the set

ClassWeight = Mapping[Hashable, float] | str | None
_TEMPERATURE = 2.0  # of the distillation, as in Hinton et al. (2015)


def one_hot(classes: np.ndarray, n_classes: int) -> np.ndarray:
    """Return (n, n_classes) float32 indicators. The class -1 gives a row of zeros."""
    return (classes[:, None] == np.arange(n_classes)).astype(np.float32)


@dataclass(frozen=True)
class Classes(Target, kind="classes"):
    """Labels that are classes. The raw scores are log probabilities, and the link is a softmax.

    Attributes
    ----------
    y : int array of shape (n,)
        Positions in `names`, or -1 for a class of y_val that y lacks.
    names : array of shape (n_classes,)
        The estimator's `classes_`.
    log_weights : array of shape (n_classes,), or 0
        The logarithms of `class_weight`. It multiplies the odds in the link, and is not trained on.
    """

    names: Annotated[np.ndarray, Key("names")]
    log_weights: Annotated[np.ndarray | float, Key("log_weights")] = 0.0

    is_categorical = True
    output_name = "probabilities"
    student_tol = 0.015

    @classmethod
    def numbered(cls, codes: np.ndarray) -> Self:
        """Return a target whose classes are named by their numbers, from 0."""
        return cls(codes, np.arange(codes.max() + 1))

    @classmethod
    def read(
        cls,
        y: pd.Series,
        y_val: pd.Series | None,
        all_labels: pd.Series,
        estimator_name: str,
        otherwise: str = REGRESSOR,
    ) -> Self:
        """Check the user's labels, and number their classes.

        `all_labels` are those of y and of any rows with a weight of 0, which still name a class.
        `otherwise` is what an error suggests if the labels look like a quantity.
        """
        names, _ = encode_classes(all_labels, estimator_name, otherwise)
        index = pd.Index(names, dtype=object)
        codes = index.get_indexer(pd.Index(y, dtype=object))
        if len(np.unique(codes)) < 2:
            raise ValueError("sample_weight leaves only 1 class, but 2 classes or more are needed.")
        if y_val is None:
            return cls(codes, names)
        of_val = index.get_indexer(pd.Index(y_val, dtype=object))
        if (of_val < 0).all():
            raise ValueError(
                f"y_val holds {y_val.iloc[0]!r}, and none of the classes of y, such as "
                f"{names.tolist()[0]!r}."
            )
        return cls(np.r_[codes, of_val], names)

    def weighted(self, class_weight: ClassWeight, row_weights: np.ndarray) -> Self:
        """Return the target with `class_weight`. `row_weights` are those of the training rows."""
        if isinstance(class_weight, str):
            totals = np.bincount(self.y[: len(row_weights)], row_weights, self.width)
            weights = 1 / np.where(totals > 0, totals, np.inf)
        else:
            weights = self._weights_in(class_weight or {})
        with np.errstate(divide="ignore"):
            return replace(self, log_weights=np.log(weights))

    def _weights_in(self, by_class: Mapping[Hashable, float]) -> np.ndarray:
        """Return the weight of each class, which is 1 for one that is not listed."""
        names = pd.Index(self.names).tolist()
        unknown = [name for name in by_class if name not in names]
        # As in scikit-learn, a fold may lack a class that is listed.
        if unknown and any(name not in by_class for name in names):
            raise ValueError(f"class_weight names {unknown}, but the classes are {names[:10]}.")
        weights = np.array([by_class.get(name, 1) for name in names], np.float64)
        if not weights.any():
            raise ValueError("class_weight is zero for every class.")
        return weights

    @property
    def shape(self) -> tuple[int, ...]:
        return self.names.shape

    @cached_property
    def soft_labels(self) -> np.ndarray:
        return one_hot(self.y, self.width)

    @property
    def sklearn_labels(self) -> np.ndarray:
        return self.y

    @property
    def truths(self) -> np.ndarray:
        return self.soft_labels.astype(np.float64)

    @property
    def _finite_log_weights(self) -> np.ndarray:
        """Return `log_weights`, with 0 for a class that `class_weight` rules out."""
        return np.where(np.isfinite(self.log_weights), self.log_weights, 0)

    def expected(self, predictions: np.ndarray) -> np.ndarray:
        """Return the probabilities without `class_weight`. A class that it rules out stays so."""
        odds = predictions / np.exp(self._finite_log_weights)
        return odds / odds.sum(axis=1, keepdims=True)

    def confidence(self, predictions: np.ndarray) -> np.ndarray:
        """Return the probability, (n,), that each row's predicted class is right."""
        return self.expected(predictions)[np.arange(len(predictions)), predictions.argmax(axis=1)]

    def strata(self, n_folds: int) -> np.ndarray:
        return self.y

    def is_learnable_from(self, other: Self) -> np.ndarray:
        return np.isin(self.y, other.y)

    def error_indicator(self, scores: np.ndarray) -> np.ndarray:
        """Return the log odds of two classes, or the lead of the likeliest among more."""
        return np.diff(scores if self.width == 2 else np.sort(scores)[:, -2:])[:, 0]

    def essential_rows(self) -> np.ndarray:
        return np.unique(self.y, return_index=True)[1]

    def predict_soft_labels(self, estimator: Any, X: Any) -> np.ndarray:
        probabilities = np.zeros((len(X), self.width))
        probabilities[:, estimator.classes_] = estimator.predict_proba(X)
        return probabilities

    def to_scores(self, soft_labels: np.ndarray, floor: float = PROBABILITY_FLOOR) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(soft_labels + floor / self.width)

    def to_soft_labels(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1)

    def link(self, scores: Tensor) -> Tensor:
        # With infinite weights, a row in which every class is ruled out would give NaN.
        return (scores + constant(np.maximum(self.log_weights, -1e4))).softmax(1)

    def noise(self, loss: float) -> float:
        """Return the deviation with which one label measures the log odds of even classes."""
        return 2.0

    def centered_scores(self, scores: np.ndarray) -> np.ndarray:
        return scores - scores.mean(axis=1, keepdims=True)

    def soften(self, scores: Tensor, novelty: Tensor, label_bias: np.ndarray | None) -> Tensor:
        """Correct the class shares of biased labels, soften the scores, and mix in even odds."""
        # This works on the weighted scores, since `class_weight` may have removed those shares.
        weights = self._finite_log_weights
        weighted = scores + constant(weights)
        if label_bias is not None:
            logs = np.log(np.where(label_bias > 0, label_bias, label_bias.max())) + weights
            weighted = weighted - novelty * constant(logs)
        softened = (weighted / (1 + novelty * constant(_SOFTENING))).log_softmax(1)
        share = novelty * novelty * constant(_SHARE_OF_EVEN_ODDS)
        mixed = (softened.exp() * (1 - share) + share * constant(1 / self.width)).log()
        return torch.where(novelty > 0, mixed - constant(weights), scores)

    def output_index(self, target_class: Hashable, estimator_name: str) -> int:
        if target_class not in (names := pd.Index(self.names).tolist()):
            raise ValueError(f"target_class is {target_class!r}, but the classes are {names[:10]}.")
        return names.index(target_class)

    def _of_true_class(self, by_class: np.ndarray) -> np.ndarray:
        """Return each row's entry for its true class: (n, n_classes) -> (n,)."""
        return (by_class * self.soft_labels).sum(axis=1)

    def losses(self, scores: np.ndarray) -> np.ndarray:
        return -self._of_true_class(log_softmax(scores, axis=1))

    def linear_losses(self, soft_labels: np.ndarray) -> np.ndarray:
        return -np.log(self._of_true_class(soft_labels) + LEAST_PROBABILITY)

    def blend_loss(self, weights: np.ndarray, start: np.ndarray) -> Loss:
        def cross_entropy(scores: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(scores, axis=1)
            gradient = weights[:, None] * (np.exp(logs) - self.soft_labels)
            return -weights @ self._of_true_class(logs), gradient

        return cross_entropy

    def student_loss(self, scores: Tensor, soft_labels: Tensor) -> Tensor:
        """Return the divergence at a temperature, which shows how the unlikely classes rank."""
        softened = F.normalize(soft_labels ** (1 / _TEMPERATURE), p=1)
        return _TEMPERATURE**2 * self.masked_loss(scores / _TEMPERATURE, softened)

    def masked_loss(self, scores: Tensor, soft_labels: Tensor) -> Tensor:
        """Return the plain divergence, since only that is least at the mean probability."""
        return F.kl_div(scores.log_softmax(1), soft_labels, reduction="batchmean")

    def metrics(self, predictions: np.ndarray, rows: ScoringRows) -> dict[str, np.ndarray]:
        return score_classes(predictions, self.y, rows)

    def widen_for_student(
        self, metrics: dict[str, np.ndarray], soft_labels: np.ndarray, scores: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Allow for the accuracy and the log loss that the student loses against its teachers."""
        of_its_class = soft_labels[np.arange(len(soft_labels)), scores.argmax(axis=1)]
        errors = soft_labels.max(axis=1) - of_its_class
        divergences = xlogy(soft_labels, soft_labels) - soft_labels * log_softmax(scores, axis=1)
        losses = divergences.sum(axis=1)
        accuracy, loss = metrics["accuracy"].copy(), metrics["log_loss"].copy()
        accuracy[1] = max(accuracy[1] - upper_bound_of_mean(errors), 0)
        loss[2] += max(upper_bound_of_mean(losses), 0)
        return metrics | {"accuracy": accuracy, "log_loss": loss}

    def conformal_scores(
        self, held_out: np.ndarray, facts: RowFacts, rows: ScoringRows
    ) -> tuple[ConformalScores, None]:
        """Score each row by minus the probability of its true class, times its `widening`."""
        plausibility = (self.link(facts.scores) * facts.widening).numpy()
        return ConformalScores.fit(-self[held_out]._of_true_class(plausibility), rows.weights), None

    def conformal_scores_by_class(
        self, predictions: np.ndarray, weights: np.ndarray
    ) -> list[ConformalScores]:
        return [
            ConformalScores.fit(-probabilities[self.y == number], weights[self.y == number])
            for number, probabilities in enumerate(predictions.T)
        ]

    def accuracy(
        self, labels: pd.Series, predicted: np.ndarray, weights: np.ndarray | None
    ) -> float:
        """Return the share of the user's labels that equal the `predicted` class names."""
        truth, found = (class_positions(each, self.names) for each in (labels, predicted))
        return float(np.average(truth == found, weights=weights))

    def sets(
        self,
        probabilities: np.ndarray,
        novelty: np.ndarray,
        conformal: ConformalScores,
        coverage: float,
    ) -> np.ndarray:
        """Return conformal prediction sets, as bools of shape (n, n_classes).

        A set holds each class whose probability reaches a threshold, which that of the true class
        reached in the share `coverage` of the held-out rows.
        """
        conformal.check(coverage, n_sides=1)
        if not (least := -conformal.bound(coverage)):
            share = np.average(conformal.sizes == 0, weights=conformal.weights)
            warn_the_caller(
                f"No set can promise coverage={coverage}, so each holds every class: "
                f"{share:.0%} of the held-out labels were of a class that no other label had, or "
                "that class_weight rules out, and new rows will be too. Label more rows, merge "
                "rare classes, or ask for less."
            )
        return _likely_enough(probabilities, least, novelty)

    def sets_by_class(
        self,
        probabilities: np.ndarray,
        novelty: np.ndarray,
        conformal: list[ConformalScores],
        coverage: float,
    ) -> np.ndarray:
        """Return `sets` with a threshold for each class, from the held-out rows of that class."""
        n_needed = ConformalScores.n_needed(coverage, n_sides=1)
        least = np.array(
            [-x.bound(coverage) if x.n_effective >= n_needed else 0 for x in conformal]
        )
        if len(rare := pd.Index(self.names)[least == 0].tolist()):
            warn_the_caller(
                f"Every set holds the classes {rare[:10]}{' and more' * (len(rare) > 10)}: "
                f"coverage={coverage} for a class needs at least {n_needed} held-out labels of "
                "it (more if their weights are unequal), and a class_weight above 0. Label more "
                "rows, merge rare classes, or ask for less."
            )
        return _likely_enough(probabilities, least, novelty)


def _likely_enough(
    probabilities: np.ndarray, least: float | np.ndarray, novelty: np.ndarray
) -> np.ndarray:
    """Return which classes reach `least`, which novelty lowers. The likeliest always does."""
    least = least * _NOVEL_SET_THRESHOLD**novelty
    return probabilities >= np.minimum(least, probabilities.max(axis=1, keepdims=True))
