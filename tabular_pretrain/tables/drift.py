"""Noticing rows and batches that are unlike those of the fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy.stats import betabinom, iqr, kstest

from ..support.parts import Key, Part
from ..support.slicing import evenly_spaced
from ..support.warning import warn_the_caller
from .cells.distinct import Cells, missing_cells
from .cells.levels import MISSING, by_value, common_levels, count_levels
from .cells.versions import find_levels
from .columns.categories import MAX_COUNTED
from .columns.scaling import center_and_scale, squash
from .layout import Layout
from .rows import Rows

# Shares are estimated from this many rows, which gives them to within 3 points.
_MAX_ROWS = 1000
# Fewer distinct values than this show neither a trend nor a tail.
_FEWEST_VALUES = 20
# A scaled value beyond this is far out, at nearly five times the column's spread.
_FAR = 4.0
# A value under this share of the usual size is tiny. That catches a unit 100 times as large.
_SHRUNK = 0.02
# Ordinary scaled values may pass the range of the fit by this much.
_MARGIN = 1.0
# If a larger share of rows is expected to have a new level, a new level says nothing.
_MAX_NEW_SHARE = 0.1
# Whole numbers in this range are taken for years, which move on.
_YEARS = 1900, 2100
# A rising column may grow by this factor. A change of units is by 100 or more.
_MOST_GROWTH = 30
# A fit on fewer rows than this does not show what is usual.
_MIN_FITTED_ROWS = 20
# The rows of a smaller batch can all be odd by chance.
_MIN_ROWS = 5
# What less than this share of the fit's rows had is odd in a later row.
_SELDOM = 0.01
# The accepted probability that an ordinary batch draws a warning of one kind, in any column.
_CHANCE = 1e-3

# How many values were odd, and out of how many.
OddCount = tuple[float, float]


def _count_far_and_tiny(values: np.ndarray, zero: float) -> tuple[OddCount, OddCount]:
    """Count the distinct scaled values that lie far out, and those that are nearly zero.

    `zero` is what the number 0 is scaled to. Zeros do not count, as a change of units leaves them
    alone. Nor does the centre, where missing values lie.
    """
    values = np.unique(values[(values != 0) & (values != zero)])
    is_tiny = np.abs(values - zero) < _SHRUNK * max(abs(zero), 1)
    return (int((np.abs(values) > _FAR).sum()), len(values)), (int(is_tiny.sum()), len(values))


@dataclass(frozen=True)
class UsualValues(Part, kind="usual_values"):
    """What the fit saw in one slot: the range of a number, or the levels of a category."""

    low: Annotated[float, Key("low")] = 0.0
    high: Annotated[float, Key("high")] = 0.0
    # Whether the column counts upwards, as row numbers and years do.
    is_running: Annotated[bool, Key("is_running")] = False
    far: Annotated[OddCount, Key("far")] = (0, 0)
    tiny: Annotated[OddCount, Key("tiny")] = (0, 0)
    # A category's common levels as `by_value` gives them, or None if new levels are ordinary.
    known: Annotated[np.ndarray | None, Key("known")] = None
    # The expected share of rows whose level is not among the known ones.
    new_share: Annotated[float, Key("novelty")] = 0.0
    # Whether the fit saw further levels, which were too rare to be kept.
    has_rare_levels: Annotated[bool, Key("has_rare_levels")] = False

    @classmethod
    def from_numbers(
        cls, column: pd.Series, sample: np.ndarray, low: float, high: float, zero: float
    ) -> Self:
        """Describe a slot of numbers. All arguments but `column` are scaled.

        If the fit saw only one sign, zero is a limit too.
        """
        limit = min(high + _MARGIN, zero) if low < zero and high <= zero else high + _MARGIN
        growth_limit = _growth_limit(column)
        return cls(
            max(low - _MARGIN, zero) if low >= zero else low - _MARGIN,
            limit if growth_limit is None else max(limit, growth_limit),
            growth_limit is not None,
            *_count_far_and_tiny(sample, zero),
        )

    @classmethod
    def from_levels(cls, columns: list[pd.Series], row_ids: Sequence[np.ndarray | None]) -> Self:
        """Describe a category from its column in each batch, of which the first was fitted on.

        The batches may share rows, so a level must be common within one of them.
        """
        counts, known = [], set[str]()
        for column, ids in zip(columns, row_ids, strict=True):
            cells = Cells.of(column)
            keys = list(map(by_value, cells.texts))
            counts.append(count_levels(keys, cells.positions))
            common = common_levels(keys, cells.positions, ids)
            known.update(key for key, _ in counts[-1].most_common(MAX_COUNTED) if key in common)
        # Levels that were too rare to keep will look new, and they stand for the unseen ones too.
        new_share = 1 - sum(counts[0][key] for key in known) / counts[0].total()
        if new_share > _MAX_NEW_SHARE:
            return cls()
        return cls(
            known=np.array(sorted(known), object),
            new_share=new_share,
            has_rare_levels=new_share > 0,
        )

    def excludes(self, values: np.ndarray) -> np.ndarray:
        """Return which scaled values lie outside the usual range."""
        return (values < self.low) | (values > self.high)


def _growth_limit(column: pd.Series) -> float | None:
    """Return how far a column that counts upwards may go, as a scaled value, or else None.

    Only a counter may grow without limit, since prices too can be sorted or spread evenly.
    """
    if column.dtype.kind not in "iuf":
        return None
    values = column.to_numpy(np.float64, na_value=np.nan)
    if not len(values := values[np.isfinite(values)]):
        return None
    sample = evenly_spaced(values, _MAX_ROWS)
    low, high = float(values.min()), float(values.max())
    distinct, is_whole = np.unique(sample), not (sample % 1).any()
    is_unique = is_whole and len(distinct) == len(sample)
    if is_whole and _YEARS[0] <= low <= high <= _YEARS[1]:
        limit = float(_YEARS[1])
    elif len(distinct) < _FEWEST_VALUES or np.isinf(high - low):
        return None
    elif is_unique and high - low < 3 * len(values):
        return float(np.finfo(np.float32).max)
    elif (np.diff(sample) >= 0).all() or (
        is_unique and kstest(sample, "uniform", (low, high - low)).pvalue > 0.001
    ):
        limit = _MOST_GROWTH * abs(high)
    else:
        return None
    return float(squash(np.array([limit], float), *center_and_scale(sample))[0])


@dataclass(frozen=True)
class Baseline:
    """What the check needs from the rest of the front end."""

    zeros: np.ndarray  # for each slot, what the number 0 becomes
    missing_shares: dict[str, float]


class DriftCheck(Part, kind="drift_check"):
    """A record of what the fit saw, against which later rows are compared."""

    layout: Annotated[Layout, Key("layout")]
    # The columns whose values move on with time.
    moving: Annotated[list[str], Key("dates")]
    # Whether the fit had enough rows to judge batches by.
    is_watching: Annotated[bool, Key("is_watching")]
    # The interquartile range of each slot. It is part of the format, but only a migration reads it.
    spreads: Annotated[np.ndarray, Key("spreads")]
    # For each slot, the share of rows with a rare level, or with a text that has no known word.
    rare_shares: Annotated[list[float], Key("rare_shares")]
    # The columns in which the labelled rows were already unlike the pool. They draw no warning.
    ignored: Annotated[list[str], Key("ignored")]
    # What is usual for each watched slot.
    usual: Annotated[dict[int, UsualValues], Key("usual")]
    n_rows: Annotated[int, Key("n_rows")]
    columns_with_missing: Annotated[list[str], Key("with_gaps")]

    def __init__(
        self,
        batches: list[Rows],
        layout: Layout,
        watched: list[int],
        moving: set[str],
        baseline: Baseline,
        row_ids: list[np.ndarray],
    ):
        """Record the `watched` slots of these batches. The front end was fitted on the first.

        `row_ids` has an array for each batch, in which rows that count as one have the same id.
        """
        rows = batches[0].values
        self.layout, self.moving, self.ignored = layout, sorted(moving), []
        self.is_watching, self.n_rows = len(rows) >= _MIN_FITTED_ROWS, min(len(rows), _MAX_ROWS)
        sample = evenly_spaced(rows, _MAX_ROWS)
        self.spreads = iqr(sample, axis=0)
        self.rare_shares = [
            float(layout.is_unknown(sample, slot).mean()) if levels else 0.0
            for slot, levels in enumerate(layout.levels)
        ]
        for slots in layout.text_slots.values():
            self.rare_shares[slots[0]] = float(_has_no_known_word(sample, slots).mean())
        self.columns_with_missing = [
            name
            for name in layout.columns
            if baseline.missing_shares[name]
            or any(missing_cells(x.frame[name], False).any() for x in batches[1:])
        ]
        lows = np.min([each.values.min(axis=0) for each in batches], axis=0)
        highs = np.max([each.values.max(axis=0) for each in batches], axis=0)
        self.usual = {}
        for slot in watched:
            name = layout.columns[layout.sources[slot]]
            columns = [each.frame[name] for each in batches]
            if layout.levels[slot]:
                self.usual[slot] = UsualValues.from_levels(columns, row_ids)
            else:
                limits = float(lows[slot]), float(highs[slot]), float(baseline.zeros[slot])
                self.usual[slot] = UsualValues.from_numbers(columns[0], sample[:, slot], *limits)
        self.ignored = sorted({name for each in batches for name in self._changes(each, baseline)})

    def _watched(self) -> Iterator[tuple[int, str]]:
        """Yield each watched slot with the name of its column."""
        for slot in self.usual:
            yield slot, self.layout.columns[self.layout.sources[slot]]

    def odd_cells(self, batch: Rows, baseline: Baseline) -> dict[str, np.ndarray]:
        """Return, for each column in use, a mask of the cells that are unlike the fit's."""
        shares = baseline.missing_shares
        categories = {name for slot, name in self._watched() if self.layout.levels[slot]}
        missing = {
            name: missing_cells(batch.frame[name], name not in categories)
            for name in self.layout.columns
        }
        odd = {
            name: is_missing & (name not in self.columns_with_missing)
            for name, is_missing in missing.items()
        }
        for slot, name in self._watched():
            if self.layout.levels[slot]:
                is_new, is_certain = self._new_levels(batch, slot, name)
                odd[name] &= self.layout.is_unknown(batch.values, slot)  # it may be the level "NA"
                if is_certain or self.rare_shares[slot] < _SELDOM:
                    odd[name] |= is_new & ~missing[name]
            elif name not in self.moving:
                odd[name] |= self.usual[slot].excludes(batch.values[:, slot])
        for name, slots in self.layout.text_slots.items():
            if self.rare_shares[slots[0]] < _SELDOM:
                odd[name] |= _has_no_known_word(batch.values, slots)
        # A row without any value is odd, even if each of its columns may be missing by itself.
        is_seldom_blank = len(missing) > 1 and np.prod([shares[name] for name in missing]) < _SELDOM
        is_blank = np.all(list(missing.values()), axis=0) & is_seldom_blank
        return {name: cells | is_blank for name, cells in odd.items()}

    def _new_levels(self, batch: Rows, slot: int, name: str) -> tuple[np.ndarray, bool]:
        """Return a mask of the rows with a new level, and whether that is certain.

        It is not certain if the fit had rare levels and did not record which.
        """
        is_new, known = self.layout.is_unknown(batch.values, slot), self.usual[slot].known
        if known is not None and is_new.any():
            cells = Cells.of(batch.frame[name], [])
            places = find_levels(map(by_value, [*cells.texts, MISSING]), known)
            is_new &= places[cells.positions] < 0
        return is_new, known is not None or not self.rare_shares[slot]

    def check(self, batch: Rows, baseline: Baseline, estimator_name: str) -> None:
        """Warn if whole columns of this batch are unlike those of the fit."""
        changes = self._changes(batch, baseline)
        if names := [name for name in changes if name not in self.ignored]:
            listed = "; ".join(f"{name!r} {changes[name]}" for name in names[:5])
            # Python's default filter shows the same warning from the same line only once.
            warn_the_caller(
                f"These rows are unlike those that {estimator_name} was fitted on: column "
                f"{listed}. Check them, or fit again."
            )

    def can_judge(self, n_rows: int) -> bool:
        """Return whether both the fit and a batch of this size are large enough to compare."""
        return self.is_watching and n_rows >= _MIN_ROWS

    def _changes(self, batch: Rows, baseline: Baseline) -> dict[str, str]:
        """Return what has changed in each column, in most rows and by more than chance.

        Rows that were made from a few, as shap's are, repeat their values. So a value that the fit
        could have held counts once, however often it occurs.
        """
        if not self.can_judge(len(batch.values)):
            return {}
        batch = batch[evenly_spaced(np.arange(len(batch)), _MAX_ROWS)]
        changes: dict[str, str] = {}
        ordered = np.sort(batch.values, axis=0)
        n_distinct = 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0)

        def all_missing(name: str) -> dict[str, str]:
            share = baseline.missing_shares[name]
            n_rows = n_distinct.max() if share else len(ordered)
            is_unlikely = self._is_unlikely((n_rows, n_rows), self._as_count(share), 0)
            return {name: "is all missing"} if is_unlikely else {}

        for slot, name in self._watched():
            is_category = bool(self.layout.levels[slot])
            if n_distinct[slot] == 1 and missing_cells(batch.frame[name], not is_category).all():
                changes |= all_missing(name)
            elif is_category:
                if self._has_new_levels(batch, slot, name):
                    changes[name] = "holds mostly levels that the fit did not see"
                    if missing_cells(batch.frame[name], False).mean() > 0.5:
                        changes[name] = "is mostly missing"
            elif name not in self.moving and self._is_rescaled(ordered[:, slot], slot, baseline):
                changes[name] = "has another scale or range, as after a change of units"
        for name, slots in self.layout.text_slots.items():
            n_rows, n_unknown = len(batch.values), _has_no_known_word(batch.values, slots).sum()
            if not batch.values[:, slots[-1]].any():
                changes |= all_missing(name)
            elif self._is_unlikely(
                (n_unknown, n_rows), self._as_count(self.rare_shares[slots[0]]), 0.5
            ):
                changes[name] = "holds mostly text without a word that the fit saw"
        return changes

    def _has_new_levels(self, batch: Rows, slot: int, name: str) -> bool:
        """Return whether most rows have a new level, and far more than the fit expects."""
        if self.layout.is_unknown(batch.values, slot).mean() <= 0.5:
            return False
        (is_new, is_certain), usual = self._new_levels(batch, slot, name), self.usual[slot]
        share = self.rare_shares[slot] if usual.known is None else usual.new_share
        is_certain = is_certain and not usual.has_rare_levels
        n_new = is_new.sum() if is_certain else len(Cells.of(batch.frame[name][is_new], []).values)
        seen = n_new, n_new + (~is_new).sum()
        return share < 0.6 and self._is_unlikely(seen, self._as_count(share), (1 + share) / 2)

    def _is_rescaled(self, column: np.ndarray, slot: int, baseline: Baseline) -> bool:
        """Return whether most of these sorted, scaled values are far out, or most are tiny."""
        usual, zero = self.usual[slot], baseline.zeros[slot]
        if usual.is_running and column[0] >= usual.low and np.median(column) <= usual.high:
            return False
        is_outside = usual.excludes(column)
        far, tiny = _count_far_and_tiny(column[~is_outside], zero)
        n_outside = is_outside.sum()
        far = far[0] + n_outside, far[1] + n_outside
        # A few far rows in a sparse column are all its values, but no change of units.
        is_dense = int(np.count_nonzero(column)) >= max(_MIN_ROWS, len(column) / 50)
        pairs = (far, usual.far), (tiny, usual.tiny)
        return is_dense and any(self._is_unlikely(seen, fitted, 0.8) for seen, fitted in pairs)

    def _as_count(self, share: float) -> OddCount:
        """Turn a share of the fit's rows into a count."""
        return share * self.n_rows, self.n_rows

    def _is_unlikely(self, seen: OddCount, fitted: OddCount, least_share: float) -> bool:
        """Return whether more than `least_share` are odd, and too many for chance.

        The beta-binomial distribution allows for how little a few fitted rows show.
        """
        (n_odd, n_all), (n_fitted_odd, n_fitted) = seen, fitted
        if n_odd <= least_share * n_all:
            return False
        chance = betabinom.sf(n_odd - 1, n_all, n_fitted_odd + 1, n_fitted - n_fitted_odd + 1)
        return bool(chance < _CHANCE / len(self.layout.columns))


def _has_no_known_word(rows: np.ndarray, slots: list[int]) -> np.ndarray:
    """Return which rows have a text, as their length shows, but a first component of zero."""
    return (rows[:, slots[0]] == 0) & (rows[:, slots[-1]] > 0)
