"""What a fit learned about its own accuracy, from labelled rows that it held out."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd

from ..support.parts import Key, Part
from .residuals import Sample, Tally
from .sample_test import SampleProfile
from .targets.conformal import CommonValues, ConformalScores
from .targets.residual_scale import ResidualScale
from .targets.scores import COLUMNS
from .targets.target import Target


@dataclass(frozen=True)
class LabeledRecord(Part, kind="labeled_record"):
    """What is known of each labelled row, for the labelling calls.

    Each of the first five arrays has an entry for every row that has a label, in X and then in
    X_val, as `Evaluation.predictions` does.
    """

    labels: Annotated[np.ndarray, Key("labels")]  # as in `Target.y`
    weights: Annotated[np.ndarray, Key("weights")]  # the user's, and 0 for a row that was left out
    groups: Annotated[np.ndarray, Key("groups")]  # the user's, or else the sets of copies
    hashes: Annotated[np.ndarray, Key("hashes")]  # `row_hashes` of the `columns`
    missing_shares: Annotated[np.ndarray, Key("missing_shares")]  # of the `columns`
    columns: Annotated[list[str], Key("columns")]  # those that the model reads
    n_train: Annotated[int, Key("n_train")]  # the later rows are those of X_val
    # Whether the held-out rows had to be weighted to stand for the pool.
    is_reweighted: Annotated[bool, Key("is_reweighted")]
    levels: Annotated[np.ndarray, Key("levels")]  # `level_hashes` of common values of any column
    residuals_by_level: Annotated[Tally, Key("residuals_by_level")]


@dataclass(frozen=True)
class Fidelity(Part, kind="fidelity"):
    """How the student differs from its teachers, on unlabelled rows that it was not trained on."""

    # The teachers' mean prediction less the student's, and its standard error. Both are (width,).
    shifts: Annotated[np.ndarray, Key("shifts")]
    errors: Annotated[np.ndarray, Key("errors")]
    # For classes, (n, 3): the teachers' confidence, the student's confidence, and the probability
    # that the teachers give to the student's class.
    chances: Annotated[np.ndarray | None, Key("chances")]


@dataclass(frozen=True)
class Evaluation(Part, kind="evaluation"):
    """The held-out scores, and what prediction sets and intervals are cut from.

    Attributes
    ----------
    predictions : array of shape (n_labeled, n_classes) or (n_labeled,)
        `held_out_predictions_`, with NaN for a row that was not held out.
    teacher_predictions : array or None
        The same, but by the teachers even where the student scored worse. They are not saved.
    scores : dict of arrays
        For each metric, its row of `held_out_scores_`.
    conformal_by_class : list of ConformalScores
        Those of each class's own rows. A quantity has none.
    residual_scale : ResidualScale or None
        For a quantity, how large an error to expect of a row.
    limits : pair of floats
        The values that no interval crosses.
    common_values : CommonValues or None
        The values that no interval just misses.
    fidelity : Fidelity or None
        Given if the teachers' held-out predictions stand in for the student's.
    """

    predictions: Annotated[np.ndarray, Key("predictions")]
    scores: Annotated[dict[str, np.ndarray], Key("scores")]
    conformal: Annotated[ConformalScores, Key("conformal")]
    conformal_by_class: Annotated[list[ConformalScores], Key("conformal_by_class")]
    residual_scale: Annotated[ResidualScale | None, Key("residual_scale")]
    limits: Annotated[tuple[float, float], Key("limits")]
    fidelity: Annotated[Fidelity | None, Key("fidelity")]
    record: Annotated[LabeledRecord, Key("record")]
    common_values: Annotated[CommonValues | None, Key("common_values")] = None
    teacher_predictions: Annotated[np.ndarray | None, Key(None)] = None

    @property
    def score_table(self) -> pd.DataFrame:
        """Return `held_out_scores_`."""
        return pd.DataFrame(list(self.scores.values()), list(self.scores), list(COLUMNS))

    @property
    def held_out(self) -> np.ndarray:
        """Return the positions in `predictions` of the rows that were held out."""
        return np.flatnonzero(~np.isnan(self.predictions.reshape(len(self.predictions), -1)[:, 0]))

    def sample(self, target: Target) -> Sample:
        """Return the held-out rows' labels beside their predictions."""
        record, rows = self.record, self.held_out
        truths = replace(target, y=record.labels[rows]).truths
        predicted = target.expected(self.predictions[rows])
        return Sample(truths, predicted, record.weights[rows], record.groups[rows])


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
    # How the pool differs, for the fit's warning. It quotes cells, so it is not saved.
    differences: Annotated[str, Key(None)] = ""
