"""How well a model's scores put one class first, as far as a fair sample can show it.

The bound on recall is an order statistic of the class's own scores, as in the Neyman-Pearson
umbrella (Tong, Feng and Li, 2018). Recall only falls as the threshold rises, so trying every
threshold needs no correction.
"""

import math
from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, Self, cast

import numpy as np
import pandas as pd

from ..model.residuals import Answers
from ..model.summary import SortedScores
from ..model.targets.statistics import effective_rows
from .evidence import REMEDY, Evidence
from .models import AnyModel, OwnModel
from .thresholds import p_value

_MOST_LABELS = 10**9  # where the search for how many would do ends


class PairedScores(NamedTuple):
    """The teachers' and the student's scores for the same unlabelled rows, each of shape (n,).

    The teachers' probability of the class, in `chances`, stands in for each row's label.
    """

    teachers: np.ndarray
    student: np.ndarray
    chances: np.ndarray

    def with_same_recall(self, threshold: float) -> float:
        """Lower the teachers' threshold until the student misses no more than they do."""
        order = self.student.argsort()
        missed = self.chances[order].cumsum()
        n_missed = missed.searchsorted(self.chances[self.teachers < threshold].sum() + 1e-9)
        return min(threshold, np.r_[self.student[order], np.inf][n_missed])


@dataclass(frozen=True)
class Ranking:
    """The scores of a sample's rows for one class. A row at or above a threshold is flagged.

    Attributes
    ----------
    name : the class
    members, others : SortedScores
        Those of its own rows, and of all other rows.
    worth : float
        The share of an independent row that one row is worth.
    n_members : float
        How many independent labels of the class the sample is worth, in telling its recall.
    """

    name: Hashable
    members: SortedScores
    others: SortedScores
    worth: float
    n_members: float

    @classmethod
    def of(cls, evidence: Evidence, number: int) -> Self:
        """Return the ranking by the probability of the class at this position."""
        summary, name = evidence.summary, cast(pd.Index, evidence.classes).tolist()[number]
        # Where the class comes in groups, its rows say less than the model's errors would suggest.
        worth = min(
            summary.truths.n_effective[0, number] / summary.truths.n_rows.item(), summary.worth
        )
        members, others = summary.by_class[number].members, summary.by_class[number].others
        return cls(name, members, others, worth, worth * _effective_members(members, others))

    @property
    def share(self) -> float:
        """Return the class's share of the sample."""
        own, others = self.members.weights.sum(), self.others.weights.sum()
        return float(own / (own + others))

    def at(self, threshold: float) -> np.ndarray:
        """Return the sample's recall and precision. If no row is flagged, the latter is NaN."""
        found, wrong = (x.weight_above(threshold) for x in (self.members, self.others))
        precision = found / (found + wrong) if found + wrong else np.nan
        return np.array([found / self.members.weight_above(-np.inf), precision])

    def threshold_for_recall(self, recall: float, risk: float, n_new: int | None = None) -> float:
        """Return the highest threshold that promises `recall` in `n_new` rows of the class.

        Without `n_new`, the rows are endless. The labels must have passed `shortage`.
        """
        weights, n_members = self.members.weights, self.n_members
        missed = (weights.cumsum() - weights) / weights.sum()
        n_passed = bisect_left(
            missed, True, 1, key=lambda x: p_value(n_members, x, 1 - recall, n_new).item() > risk
        )
        return float(self.members.scores[n_passed - 1])

    def shortage(self, aim: float, risk: float, n_new: int | None = None) -> str:
        """Say how many more labels of the class a perfect model would need to promise `aim`.

        If there are enough, return an empty string.
        """
        n_worth, n_had = self.n_members + 1e-6, len(self.members.scores)
        if n_had and p_value(n_worth, 0, 1 - aim, n_new) <= risk:
            return ""
        n_needed = bisect_left(
            range(_MOST_LABELS), True, 1, key=lambda n: p_value(n, 0, 1 - aim, n_new).item() <= risk
        )
        n_more = math.ceil((n_needed - n_worth) * (n_had / n_worth if n_had else 1))
        text = f"needs at least {n_needed} labels of the class {self.name!r}, but there are {n_had}"
        text += f", worth {int(n_worth)} independent ones" * bool(n_worth < n_had)
        text += f". Label random rows until you have {n_more} more of it"
        return text + (f" (about {n_more / self.share:,.0f} rows)" if n_had else "")


def _effective_members(members: SortedScores, others: SortedScores) -> float:
    """Return how many rows of equal weight the rows of a class are worth.

    If low scores were sampled thinly, the sample may have missed the heavy rows of the class that
    lie there. The other rows show how much heavier than at the class's own scores those would be.
    """
    if not len(members.scores):
        return 0.0
    n_rows = effective_rows(members.weights)
    if not len(others.scores):
        return n_rows
    nearby = np.interp(members.scores, others.scores, others.weights)
    return min(n_rows, nearby.sum() / np.average(others.weights, weights=others.weights))


def paired_answers(
    model: AnyModel, evidence: Evidence, otherwise: str = ""
) -> tuple[Answers, Answers] | None:
    """Return the teachers' and the student's answers for the same rows, if the sample needs them.

    `otherwise` is a further remedy for a file that lacks them.
    """
    if evidence.fidelity is None:
        return None
    if evidence.fidelity.probabilities is None:
        raise ValueError(
            f"This {model.name} was saved before fits recorded how its probability of each class "
            f"differs from the held-out ones. Fit it again{otherwise}. Or: {REMEDY}"
        )
    target = cast(OwnModel, model).fitted.target
    theirs, own = (Answers.of(x.astype(float), target) for x in evidence.fidelity.probabilities)
    return theirs, own


def check_positive_class(model: AnyModel, pos_label: Hashable | None, caller: str) -> None:
    """Raise a ValueError unless the model gives a probability of the class that is meant."""
    if model.classes is None or not model.has_probabilities:
        remedy = "" if model.classes is None else " Fit it inside a CalibratedClassifierCV."
        raise ValueError(
            f"{caller} needs a classifier with predict_proba, but got a {model.name}.{remedy}"
        )
    names = model.classes.tolist()
    if pos_label not in names and (pos_label is not None or len(names) != 2):
        raise ValueError(f"pos_label must be one of the classes {names[:10]}. Got {pos_label!r}.")


def positive_class(evidence: Evidence, pos_label: Hashable | None) -> int:
    """Return the position of `pos_label`, or else of the rarer of two classes."""
    if pos_label is not None:
        return cast(pd.Index, evidence.classes).tolist().index(pos_label)
    first, second = evidence.summary.truths.means[0, :2].round(12)
    return int(second <= first)
