"""The one test of whether some labelled rows are a fair sample of a table.

They are not if they differ from the table in any column, in any column's missing values, or in
the model's predictions, by more than chance explains. The fit's warning, `estimate_mean`,
`auto_label` and `choose_threshold` all ask this test.

The sample is reduced to a profile: the shares of its rows that lie below some quantiles, have
each level, or lack each column, and its mean predictions. A profile holds no row, so it can be
saved. Each share is then compared with the table's by a G-test. The tests are corrected for
their number by Bonferroni's rule.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import erfc, rel_entr

from ..support.parts import Key, Part
from ..tables.columns.categories import LevelCounter
from ..tables.front_end import FrontEnd
from ..tables.hashing import cell_hashes
from ..tables.rows import Rows

N_ROWS_COMPARED = 4000  # of the table; more would hardly sharpen the test of a few hundred labels
# The chance that a fair sample fails on its columns, and again that it fails on its predictions.
_FALSE_ALARM_RATE = 0.005
_QUANTILES = (0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
_MOST_LEVELS = 100  # of a column that no front end has read
# A text's weaker components fit the rows that they were learned from better than any others. So
# only the first few are tested, and one for every so many of those rows.
_MOST_TEXT_COMPONENTS = 4
_ROWS_PER_TEXT_COMPONENT = 250
# Smaller differences do not count, however sure they are. Held-out predictions come from the
# folds' models, which are a little less confident than the final one.
_SLACK = 0.005
_SLACK_OF_CONFIDENCE = 0.03
_PREDICTION_RANGE = (0.02, 0.98)  # the quantiles to which a predicted quantity is clipped


class Variable(NamedTuple):
    """One thing that is known about each of some rows."""

    column: str  # the user's column that it comes from
    values: np.ndarray  # numbers, or the codes of levels, with NaN where the cell is missing
    n_levels: int = 0


class Verdict(NamedTuple):
    """The result of the test.

    Attributes
    ----------
    columns : list of str
        The columns in which the sample differs from the table, the clearest first.
    in_predictions : bool
        Whether it differs in the model's predictions.
    is_weighted : bool
        Whether this is the verdict on the sample with its weights, or on its rows counted equally.
    only_incomplete_rows : bool
        Whether `columns` differ only in how many of their low or high values stand in rows that
        have a missing value.
    """

    columns: list[str]
    in_predictions: bool
    is_weighted: bool
    only_incomplete_rows: bool = False

    @property
    def is_fair(self) -> bool:
        return not self.columns and not self.in_predictions

    @property
    def reason(self) -> str:
        """Return a clause that says how the sample differs, for a message."""
        if self.only_incomplete_rows:
            return f"values are missing in other kinds of row, going by {self.columns[:5]}"
        if self.columns:
            return f"they differ from it in the columns {self.columns[:5]}"
        return "the model predicts otherwise for them"


@dataclass(frozen=True)
class SampleProfile(Part, kind="sample_profile"):
    """What the test needs to know about a sample.

    Attributes
    ----------
    cuts : dict of arrays
        For each variable that is tested, by its position: its quantiles in the sample.
    prediction_range : array of shape (3,)
        A low, the middle and a high prediction, by which a quantity is scaled.
    shares, prediction_means, prediction_variances : arrays of shape (n_weightings, n_features)
        The first row is for the sample with its weights. A second, for its rows counted equally,
        is there if the weights are allowed to be set aside.
    sizes : array of shape (n_weightings,)
        How many independent rows of equal weight the sample is worth.
    """

    cuts: Annotated[dict[int, np.ndarray], Key("cuts")]
    prediction_range: Annotated[np.ndarray, Key("prediction_range")]
    shares: Annotated[np.ndarray, Key("shares")]
    prediction_means: Annotated[np.ndarray, Key("prediction_means")]
    prediction_variances: Annotated[np.ndarray, Key("prediction_variances")]
    sizes: Annotated[np.ndarray, Key("sizes")]

    @classmethod
    def fit(
        cls,
        variables: list[Variable],
        predicted: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None = None,
        *,
        exempt: list[str] | None = None,
        may_ignore_weights: bool = False,
    ) -> Self:
        """Summarise a sample.

        Parameters
        ----------
        variables : list of Variable
        predicted : array of shape (n_rows, width)
            Class probabilities or a quantity, by a model that has not seen these rows' labels.
            With a width of 0, predictions are not tested.
        weights : array of shape (n_rows,)
            One over each row's chance of being sampled.
        groups : array of shape (n_rows,), or None
            For a sample of whole groups. It is then worth only as many rows as it has groups.
        exempt : list of str
            Columns that are not tested, such as those from `row_counters`.
        may_ignore_weights : bool
            Whether to try equal weights too. A fit's weights may only have balanced its classes.
        """
        weightings = np.array([weights, *[np.ones(len(weights))] * may_ignore_weights])
        weightings /= weightings.sum(axis=1, keepdims=True)
        cuts = {
            position: _quantiles(variable)
            for position, variable in enumerate(variables)
            if variable.column not in (exempt or ())
        }
        shares, *_ = _shares(variables, cuts, weightings)
        limits = np.zeros(3)
        if predicted.shape[1] == 1:
            limits = np.quantile(predicted, [_PREDICTION_RANGE[0], 0.5, _PREDICTION_RANGE[1]])
        features = _prediction_features(predicted, limits)
        means = weightings @ features
        codes = np.arange(len(weights)) if groups is None else pd.factorize(groups)[0]
        # Kish's size is too hopeful for a region that only heavy rows lie in, so they count more.
        totals = (np.bincount(codes, each) for each in weightings)
        sizes = [(each**2).sum() / (each**3).sum() for each in totals]
        return cls(
            cuts, limits, shares, means, weightings @ features**2 - means**2, np.array(sizes)
        )

    def compare(self, variables: list[Variable], predicted: np.ndarray) -> Verdict:
        """Return the first of the `verdicts` that passes, or else that on the weighted sample."""
        verdicts = self.verdicts(variables, predicted)
        return next((verdict for verdict in verdicts if verdict.is_fair), verdicts[0])

    def verdicts(self, variables: list[Variable], predicted: np.ndarray) -> list[Verdict]:
        """Test each weighting of the sample against up to `N_ROWS_COMPARED` random rows of a table.

        The arguments describe those rows, as they described the sample in `fit`.
        """
        n_rows = len(predicted)
        if not n_rows:
            return [Verdict([], False, number == 0) for number in range(len(self.sizes))]
        evenly = np.full((1, n_rows), 1 / n_rows)
        (shares,), columns, of_incomplete = _shares(variables, self.cuts, evenly)
        width = max(self.prediction_means.shape[1] - 1, 0)
        features = _prediction_features(predicted[:, :width], self.prediction_range)
        means, variances = features.mean(axis=0), features.var(axis=0)
        slack = np.r_[np.full(width, _SLACK), _SLACK_OF_CONFIDENCE][: len(means)]

        verdicts = []
        for number, size in enumerate(self.sizes):
            of_columns = _p_values(self.shares[number], size, shares, n_rows, _SLACK) * len(shares)
            # A mean that varies less than a share does is worth more rows (Korn and Graubard).
            variance = np.maximum(variances, self.prediction_variances[number]).clip(1e-12)
            worth = (means * (1 - means) / variance).clip(1)
            of_predictions = _p_values(
                self.prediction_means[number], worth * size, means, worth * n_rows, slack
            )
            clearest = of_columns.argsort(kind="stable")[: (of_columns < _FALSE_ALARM_RATE).sum()]
            verdicts.append(
                Verdict(
                    columns=list(dict.fromkeys(columns[each] for each in clearest)),
                    in_predictions=bool((of_predictions * len(means) < _FALSE_ALARM_RATE).any()),
                    is_weighted=number == 0,
                    only_incomplete_rows={of_incomplete[each] for each in clearest} == {True},
                )
            )
        return verdicts


def variables_of_rows(rows: Rows, front_end: FrontEnd) -> list[Variable]:
    """Return the variables of encoded rows, which may have been imputed: one for most slots."""
    layout, variables = front_end.layout, []
    # A level's count, like a text's later components, is higher in the rows that it was fitted on.
    of_counts = [isinstance(step, LevelCounter) for step in front_end.steps for _ in step.slots_]
    skipped = set(np.flatnonzero(of_counts).tolist())
    n_fitted_rows = front_end.drift.n_rows if front_end.drift else 0
    n_components = min(n_fitted_rows // _ROWS_PER_TEXT_COMPONENT, _MOST_TEXT_COMPONENTS)
    skipped.update(x for slots in layout.text_slots.values() for x in slots[n_components:-1])
    for slot, (source, levels) in enumerate(zip(layout.sources, layout.levels, strict=True)):
        if slot not in skipped:
            values = rows.values[:, slot]
            if levels:  # a rare level and an unseen one are alike
                values = np.where(layout.is_unknown(rows.values, slot), len(levels), values)
            values = np.where(rows.missing[:, source], np.nan, values)
            variables.append(Variable(layout.columns[source], values, len(levels) + bool(levels)))
    return variables


def variables_of_frame(frame: pd.DataFrame) -> list[Variable]:
    """Return the variables of cells that no front end has read, for another library's model.

    Levels are numbered within the frame, so it must hold both the sample and the table's rows.
    """
    variables = []
    for name, cells in frame.items():
        cells, missing = cells.infer_objects(), np.where(cells.isna(), np.nan, 0)
        if cells.dtype.kind in "biuf":
            variables.append(Variable(str(name), cells.to_numpy(np.float64, na_value=np.nan)))
        elif cells.dtype.kind in "mM":
            variables.append(Variable(str(name), cells.rank().to_numpy()))
        else:
            # Ties in the counts go by the hash, since the sample's rows may come first.
            _, codes, counts = np.unique(
                cell_hashes(cells), return_inverse=True, return_counts=True
            )
            ranks = np.argsort(-counts, kind="stable").argsort().clip(max=_MOST_LEVELS)
            variables.append(Variable(str(name), ranks[codes] + missing, ranks.max() + 1))
            if len(counts) > _MOST_LEVELS:  # it may be a text
                n_words = np.array([len(str(cell).split()) for cell in cells])
                variables.append(Variable(str(name), n_words + missing))
    return variables


def row_counters(frames: list[pd.DataFrame], n_rows: int) -> list[str]:
    """Return the columns that only number the rows, of a table that has `n_rows` in all.

    Each frame holds some rows of that table. A counter has whole numbers that never repeat within
    a frame, and that span at most ten times the rows, since some may have been dropped.
    """
    counters = []
    for name in frames[0].columns:
        columns = [frame[name] for frame in frames if len(frame)]
        if all(each.dtype.kind in "iuf" and each.is_unique for each in columns):
            values = np.concatenate(
                [each.to_numpy(np.float64, na_value=np.nan) for each in columns]
            )
            if (
                np.isfinite(values).all()
                and not (values % 1).any()
                and np.ptp(values) < 10 * n_rows
            ):
                counters.append(str(name))
    return counters


def _quantiles(variable: Variable) -> np.ndarray:
    known = variable.values[~np.isnan(variable.values)]
    if variable.n_levels or not len(known):
        return np.empty(0)
    return np.quantile(known, _QUANTILES, method="lower")


def _shares(
    variables: list[Variable], cuts: dict[int, np.ndarray], weightings: np.ndarray
) -> tuple[np.ndarray, list[str], list[bool]]:
    """Return the weighted share of the rows in each tested region.

    Also return each region's column, and whether it is a part of the incomplete rows.
    """
    tested = [variables[position] for position in cuts]
    is_incomplete = np.any([np.isnan(each.values) for each in tested], axis=0)
    shares, columns, of_incomplete = [weightings[:, :0]], [], []
    for (column, values, n_levels), own in zip(tested, cuts.values(), strict=True):
        regions = [np.isnan(values), *(values == level for level in range(n_levels))]
        halves = []
        if len(own):
            regions += [values < own[0], *(values <= cut for cut in np.unique(own[1:-1]))]
            regions.append(values > own[-1])
            # These show whether values go missing in the same kind of row as before.
            median = own[len(own) // 2]
            halves = [is_incomplete & (values <= median), is_incomplete & (values > median)]
        of_incomplete += [False] * len(regions) + [True] * len(halves)
        regions += halves
        shares.append(weightings @ np.transpose(regions))
        columns += [column] * len(regions)
    return np.hstack(shares), columns, of_incomplete


def _prediction_features(predicted: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return numbers from 0 to 1: the predictions, and then how far from undecided they are."""
    if predicted.shape[1] != 1:
        return np.c_[predicted, predicted.max(axis=1)] if predicted.shape[1] else predicted
    low, middle, high = limits
    clipped, span = predicted.clip(low, high), high - low or 1
    return np.c_[clipped - low, np.abs(clipped - middle)] / span


def _p_values(
    ours: np.ndarray,
    n_ours: np.ndarray | float,
    theirs: np.ndarray,
    n_theirs: np.ndarray | float,
    slack: np.ndarray | float,
) -> np.ndarray:
    """Return two-sided p-values for pairs of shares, by the G-test with Yates's correction.

    That is close to Fisher's exact test, and the numbers of rows need not be whole.
    """
    ours = ours.clip(0, 1)
    theirs = theirs.clip(0, 1) + np.clip(ours - theirs, -slack, slack)
    n_all = n_ours + n_theirs
    pooled = ((n_ours * ours + n_theirs * theirs) / n_all).clip(1e-12, 1 - 1e-12)
    excess = n_ours * (ours - pooled)
    excess -= excess.clip(-0.5, 0.5)
    statistic = 0
    for n_rows, more in ((n_ours, excess), (n_theirs, -excess)):
        share = (pooled + more / n_rows).clip(0, 1)
        statistic += 2 * n_rows * (rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled))
    return erfc(np.sqrt(np.maximum(statistic, 0) / 2))
