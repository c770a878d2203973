"""What a fit learned about its own accuracy, from labelled rows that it held out."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd

from ..support.parts import Key, NotRecorded, Part
from ..tables.seen_rows import SeenRows
from .residuals import Answers, Sample
from .sample_test import SampleProfile
from .summary import SampleSummary
from .targets.conformal import ConformalScores
from .targets.distribution import Distribution
from .targets.scores import COLUMNS
from .targets.target import Target

_NOT_SAVED: Any = NotRecorded(
    "The held-out predictions of single rows would reveal their labels, so neither save nor pickle "
    "keeps them. This model was loaded, or came back from another process, as it does with n_jobs "
    "in cross_validate. Read held_out_predictions_ where the model is fitted, or use "
    "held_out_scores_, which is kept."
)


@dataclass(frozen=True)
class LabeledRecord:
    """What the fit knows of each labelled row. It is kept in memory, and in no file or pickle.

    Each array has an entry for every row that has a label, in X and then in X_val.
    """

    predictions: np.ndarray  # `held_out_predictions_`, with NaN for a row that was not held out
    teacher_predictions: np.ndarray  # the same, by the teachers even if the student scored worse
    labels: np.ndarray  # as in `Target.y`
    weights: np.ndarray  # the user's, and 0 for a row that was left out
    groups: np.ndarray  # the user's, or else the sets of copies

    def __reduce__(self) -> tuple[Any, ...]:
        return NotRecorded, (_NOT_SAVED.reason,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it never changes, and a copy through `__reduce__` would be empty

    @property
    def used(self) -> np.ndarray:
        """Return the positions of the rows that the fit used, in the order of `SeenRows.hashes`."""
        return np.flatnonzero(self.weights)

    @property
    def held_out(self) -> np.ndarray:
        """Return the positions of the rows that were held out."""
        return np.flatnonzero(~np.isnan(self.predictions.reshape(len(self.predictions), -1)[:, 0]))

    def sample(self, target: Target) -> Sample:
        """Return the held-out rows' labels beside their predictions."""
        rows = self.held_out
        truths = replace(target, y=self.labels[rows]).truths
        answers = Answers.of(self.predictions[rows], target)
        return Sample(truths, answers, self.weights[rows], self.groups[rows])


@dataclass(frozen=True)
class Fidelity(Part, kind="fidelity"):
    """How the student differs from its teachers, on unlabelled rows that it was not trained on."""

    # The teachers' mean prediction less the student's, and its standard error. Both are (width,).
    shifts: Annotated[np.ndarray, Key("shifts")]
    errors: Annotated[np.ndarray, Key("errors")]
    # For classes, (n, 3): the teachers' confidence, the student's confidence, and the probability
    # that the teachers give to the student's class.
    chances: Annotated[np.ndarray | None, Key("chances")]
    # For classes, (2, n, width): the teachers' `predict_proba` and the student's. Older files
    # lack it.
    probabilities: Annotated[np.ndarray | None, Key("probabilities")] = None


@dataclass(frozen=True)
class Evaluation(Part, kind="evaluation"):
    """The held-out scores, and what prediction sets and intervals are cut from.

    Attributes
    ----------
    scores : dict of arrays
        For each metric, its row of `held_out_scores_`.
    conformal_by_class : list of ConformalScores
        Those of each class's own rows. A quantity has none.
    distribution : Distribution or None
        For a quantity, what its quantiles are read from once `conformal` has calibrated them.
    fidelity : Fidelity or None
        Given if the teachers' held-out predictions stand in for the student's.
    summaries : list of SampleSummary
        Of the held-out rows with their weights and then, if those differ, without them. It is empty
        if no row was held out.
    seen : SeenRows or None
        Recognises the labelled rows. The earliest files lack it.
    record : LabeledRecord
        Once the model has been saved or pickled, using it raises an error that says why.
    """

    scores: Annotated[dict[str, np.ndarray], Key("scores")]
    conformal: Annotated[ConformalScores, Key("conformal")]
    conformal_by_class: Annotated[list[ConformalScores], Key("conformal_by_class")]
    distribution: Annotated[Distribution | None, Key("distribution")]
    fidelity: Annotated[Fidelity | None, Key("fidelity")]
    summaries: Annotated[list[SampleSummary], Key("summaries")]
    seen: Annotated[SeenRows | None, Key("seen")]
    record: Annotated[LabeledRecord, Key(None)] = _NOT_SAVED

    @property
    def score_table(self) -> pd.DataFrame:
        """Return `held_out_scores_`."""
        return pd.DataFrame(list(self.scores.values()), list(self.scores), list(COLUMNS))


@dataclass(frozen=True)
class PoolCoverage(Part, kind="pool_coverage"):
    """How much of the pool the labelled rows stand for."""

    # The share of the pool that lies within the label support, or NaN without a pool.
    share_like_labeled: Annotated[float, Key("share_like_labeled")]
    # Whether the fit found that the labelled rows are not a fair sample of its pool.
    is_biased: Annotated[bool, Key("is_biased")]
    # A row whose missing values widen its error more than this is unlike any row of the fit.
    max_widening: Annotated[float, Key("max_widening")]
    # By this, the held-out rows can be tested against any other table.
    profile: Annotated[SampleProfile, Key("profile")]
    # For each weighting in `profile`, whether the held-out rows then passed for the pool.
    fair_weightings: Annotated[list[bool], Key("fair_weightings")]
    # How the pool differs, for the fit's warning. It quotes cells, so it is not saved.
    differences: Annotated[str, Key(None)] = ""
