"""Classes, as their numbers."""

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
from .labels import REGRESSOR, class_positions, encode_classes
from .scores import LEAST_PROBABILITY, ScoringRows, at_most, score_classes
from .statistics import constant
from .target import Loss, Target

# At full doubt. Stronger ones cost more where the labels do carry over than they save elsewhere.
_SOFTENING, _SHARE_OF_EVEN_ODDS = 0.25, 0.15
_SET_THRESHOLD_IN_DOUBT = 0.03  # times the usual: nearly every class is then in a set

ClassWeight = Mapping[Hashable, float] | str | None


def one_hot(classes: np.ndarray, n_classes: int) -> np.ndarray:
    return (classes[:, None] == np.arange(n_classes)).astype(np.float32)


@dataclass(frozen=True)
class Classes(Target, kind="classes"):
    """`y` holds positions in `names`, and -1 for a class of y_val that y lacks."""

    names: Annotated[np.ndarray, Key("names")]
    # The logarithms of `class_weight`, which multiplies the odds.
    log_weights: Annotated[np.ndarray | float, Key("log_weights")] = 0.0

    is_categorical = True
    output_name = "probabilities"
    student_tol = 0.015

    @classmethod
    def numbered(cls, codes: np.ndarray) -> Self:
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
        """`all_labels` are those of y, and of any rows that weigh nothing."""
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
        """`row_weights` are those of the first rows, which are trained on."""
        if isinstance(class_weight, str):
            totals = np.bincount(self.y[: len(row_weights)], row_weights, self.width)
            weights = 1 / np.where(totals > 0, totals, np.inf)
        else:
            weights = self._weights_in(class_weight or {})
        with np.errstate(divide="ignore"):
            return replace(self, log_weights=np.log(weights))

    def _weights_in(self, by_class: Mapping[Hashable, float]) -> np.ndarray:
        names = pd.Index(self.names).tolist()
        strays = [name for name in by_class if name not in names]
        # As in scikit-learn, a fold may lack a class that is listed.
        if strays and any(name not in by_class for name in names):
            raise ValueError(f"class_weight names {strays}, but the classes are {names[:10]}.")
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
        """0 for a class that `class_weight` rules out."""
        return np.where(np.isfinite(self.log_weights), self.log_weights, 0)

    def expected(self, predictions: np.ndarray) -> np.ndarray:
        """Without `class_weight`. A class that it rules out stays so."""
        odds = predictions / np.exp(self._finite_log_weights)
        return odds / odds.sum(axis=1, keepdims=True)

    def confidence(self, predictions: np.ndarray) -> np.ndarray:
        """(n,): the chance that the predicted class is right."""
        return self.expected(predictions)[np.arange(len(predictions)), predictions.argmax(axis=1)]

    def strata(self, n_folds: int) -> np.ndarray:
        return self.y

    def is_learnable_from(self, other: Self) -> np.ndarray:
        return np.isin(self.y, other.y)

    def error_indicator(self, scores: np.ndarray) -> np.ndarray:
        """The log odds of two classes, or the lead of the likeliest among more."""
        return np.diff(scores if self.width == 2 else np.sort(scores)[:, -2:])[:, 0]

    def essential_rows(self) -> np.ndarray:
        return np.unique(self.y, return_index=True)[1]

    def predict_soft_labels(self, estimator: Any, X: Any) -> np.ndarray:
        probabilities = np.zeros((len(X), self.width))
        probabilities[:, estimator.classes_] = estimator.predict_proba(X)
        return probabilities

    def to_scores(self, soft_labels: np.ndarray, floor: float = 0.02) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(soft_labels + floor / self.width)

    def to_soft_labels(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1)

    def link(self, scores: Tensor) -> Tensor:
        # Finite, or a row in which every class is ruled out would be NaN.
        return (scores + constant(np.maximum(self.log_weights, -1e4))).softmax(1)

    def noise(self, loss: float) -> float:
        """That of a label's log odds, where the classes are even."""
        return 2.0

    def centered_scores(self, scores: np.ndarray) -> np.ndarray:
        return scores - scores.mean(axis=1, keepdims=True)

    def soften(self, scores: Tensor, novelty: Tensor, bias: np.ndarray | None) -> Tensor:
        """Forget the shares of classes among biased labels, soften, and mix with even odds."""
        # As the link will show them, since `class_weight` may have undone those shares already.
        weights = self._finite_log_weights
        shown = scores + constant(weights)
        if bias is not None:
            logs = np.log(np.where(bias > 0, bias, bias.max())) + weights
            shown = shown - novelty * constant(logs)
        softened = (shown / (1 + novelty * constant(_SOFTENING))).log_softmax(1)
        share = novelty * novelty * constant(_SHARE_OF_EVEN_ODDS)
        mixed = (softened.exp() * (1 - share) + share * constant(1 / self.width)).log()
        return torch.where(novelty > 0, mixed - constant(weights), scores)

    def output_index(self, target_class: Hashable, estimator_name: str) -> int:
        if target_class not in (names := pd.Index(self.names).tolist()):
            raise ValueError(f"target_class is {target_class!r}, but the classes are {names[:10]}.")
        return names.index(target_class)

    def of_truth(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities * self.soft_labels).sum(axis=1)

    def losses(self, scores: np.ndarray) -> np.ndarray:
        return -self.of_truth(log_softmax(scores, axis=1))

    def linear_losses(self, soft_labels: np.ndarray) -> np.ndarray:
        return -np.log(self.of_truth(soft_labels) + LEAST_PROBABILITY)

    def blend_loss(self, weights: np.ndarray, start: np.ndarray) -> Loss:
        def cross_entropy(scores: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(scores, axis=1)
            return -weights @ self.of_truth(logs), weights[:, None] * (
                np.exp(logs) - self.soft_labels
            )

        return cross_entropy

    def student_loss(self, scores: Tensor, soft_labels: Tensor) -> Tensor:
        return F.kl_div(scores.log_softmax(1), soft_labels, reduction="batchmean")

    def metrics(self, predictions: np.ndarray, evidence: ScoringRows) -> dict[str, np.ndarray]:
        return score_classes(predictions, self.y, evidence)

    def widen_for_student(
        self, metrics: dict[str, np.ndarray], soft_labels: np.ndarray, scores: np.ndarray
    ) -> dict[str, np.ndarray]:
        errors = (
            soft_labels.max(axis=1)
            - soft_labels[np.arange(len(soft_labels)), scores.argmax(axis=1)]
        )
        losses = (xlogy(soft_labels, soft_labels) - soft_labels * log_softmax(scores, axis=1)).sum(
            axis=1
        )
        accuracy, loss = metrics["accuracy"].copy(), metrics["log_loss"].copy()
        accuracy[1] = max(accuracy[1] - at_most(errors), 0)
        loss[2] += max(at_most(losses), 0)
        return metrics | {"accuracy": accuracy, "log_loss": loss}

    def conformal_scores(
        self, scores: np.ndarray, units: np.ndarray, weights: np.ndarray, widening: np.ndarray
    ) -> tuple[ConformalScores, None]:
        return ConformalScores.of(
            -self.of_truth(self.predictions(scores)) * widening, weights
        ), None

    def conformal_scores_by_class(
        self, predictions: np.ndarray, weights: np.ndarray
    ) -> list[ConformalScores]:
        return [
            ConformalScores.of(-probabilities[self.y == number], weights[self.y == number])
            for number, probabilities in enumerate(predictions.T)
        ]

    def accuracy(
        self, labels: pd.Series, predicted: np.ndarray, weights: np.ndarray | None
    ) -> float:
        truth, guesses = (class_positions(each, self.names) for each in (labels, predicted))
        return float(np.average(truth == guesses, weights=weights))

    def sets(
        self,
        probabilities: np.ndarray,
        novelty: np.ndarray,
        misses: ConformalScores,
        coverage: float,
    ) -> np.ndarray:
        """Each class that is as likely as the true one was for that share of held-out rows."""
        misses.check(coverage, n_sides=1)
        if not (least := -misses.bound(coverage)):
            share = np.average(misses.sizes == 0, weights=misses.weights)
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
        misses: list[ConformalScores],
        coverage: float,
    ) -> np.ndarray:
        """The same with a threshold for each class, from the `misses` of its own rows."""
        n_needed = ConformalScores.n_needed(coverage, n_sides=1)
        least = np.array([-x.bound(coverage) if len(x.sizes) >= n_needed else 0 for x in misses])
        if len(rare := pd.Index(self.names)[least == 0].tolist()):
            warn_the_caller(
                f"Every set holds the classes {rare[:10]}{' and more' * (len(rare) > 10)}: "
                f"coverage={coverage} for a class needs at least {n_needed} held-out labels of "
                "it, and a class_weight above 0. Label more rows, merge rare classes, or ask for "
                "less."
            )
        return _likely_enough(probabilities, least, novelty)


def _likely_enough(
    probabilities: np.ndarray, least: float | np.ndarray, novelty: np.ndarray
) -> np.ndarray:
    """Less will do for a row in doubt, and its likeliest class always does."""
    least = least * _SET_THRESHOLD_IN_DOUBT**novelty
    return probabilities >= np.minimum(least, probabilities.max(axis=1, keepdims=True))
