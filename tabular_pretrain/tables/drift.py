"""What the fit saw in one slot."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.stats import betabinom, iqr, kstest

from ..support.parts import Key, Part
from ..support.warning import warn_the_caller
from .cells.distinct import Cells, gaps_in
from .cells.levels import MISSING, by_value, count_levels, hashes
from .columns.categories import MAX_COUNTED
from .columns.scaling import center_and_scale, squash
from .layout import Layout

MAX_ROWS = 1000  # from which shares are estimated, to within 3 points
_FEWEST = 20  # distinct values; fewer show no trend or tail
_FAR = 4.0  # as a scaled value; nearly five times the column's spread
_SHRUNK = 0.02  # of the usual size: catches a unit that is 100 times larger
_MARGIN = 1.0  # as a scaled value; ordinary rows pass the fit's range by a little
_MAX_NOVELTY = 0.1  # where more of the rows have a level of their own, a new one says nothing
_YEARS = 1900, 2100  # whole numbers in this range are taken for years, which move on
_MOST_GROWTH = 30  # of a rising column; a change of units is by 100 or more

Tally = tuple[float, float]  # how many were odd, and of how many


def sampled(rows: Any) -> Any:
    """Rows of an array or a frame, from all along the table."""
    return getattr(rows, "iloc", rows)[:: -(-len(rows) // MAX_ROWS)]


def far_and_tiny(values: np.ndarray, zero: float) -> tuple[Tally, Tally]:
    """A gap lies at the centre, and a change of units leaves zeros as they are: neither counts."""
    values = np.unique(values[(values != 0) & (values != zero)])
    is_tiny = np.abs(values - zero) < _SHRUNK * max(abs(zero), 1)
    return (int((np.abs(values) > _FAR).sum()), len(values)), (int(is_tiny.sum()), len(values))


@dataclass(frozen=True)
class Usual(Part, kind="usual_values"):
    """The defaults are a guess, for files that hold none."""

    low: Annotated[float, Key("low")] = -_FAR - 2 * _MARGIN
    high: Annotated[float, Key("high")] = _FAR + 2 * _MARGIN
    is_running: Annotated[bool, Key("is_running")] = False
    far: Annotated[Tally, Key("far")] = (0.02 * MAX_ROWS, MAX_ROWS)
    tiny: Annotated[Tally, Key("tiny")] = (0.02 * MAX_ROWS, MAX_ROWS)
    # The hashes of a category's levels, unless new ones are ordinary; and how often those come.
    known: Annotated[np.ndarray | None, Key("known")] = None
    novelty: Annotated[float, Key("novelty")] = 0.0

    @classmethod
    def of_numbers(
        cls, column: pd.Series, sample: np.ndarray, low: float, high: float, zero: float
    ) -> Self:
        """All but `column` are scaled. A sign that the fit never saw is a limit too."""
        limit = min(high + _MARGIN, zero) if low < zero and high <= zero else high + _MARGIN
        reach = _reach(column)
        return cls(
            max(low - _MARGIN, zero) if low >= zero else low - _MARGIN,
            limit if reach is None else max(limit, reach),
            reach is not None,
            *far_and_tiny(sample, zero),
        )

    @classmethod
    def of_levels(cls, column: pd.Series, beside: list[pd.Series]) -> Self:
        counts = count_levels(column)
        kept = dict(counts.most_common(MAX_COUNTED))
        # Good and Turing: new levels come about as often as those that were seen once.
        novelty = 1 - sum(count for count in kept.values() if count > 1) / counts.total()
        if novelty > _MAX_NOVELTY and len(counts) > _FEWEST:
            return cls()
        for other in beside:
            kept.update(count_levels(other).most_common(MAX_COUNTED))
        return cls(known=np.unique(hashes(map(by_value, kept))), novelty=novelty)

    def excludes(self, values: np.ndarray) -> np.ndarray:
        return (values < self.low) | (values > self.high)


def _reach(column: pd.Series) -> float | None:
    """If it counts up, as ids and times do, how far it may go as a scaled value.

    Only a counter may go anywhere: prices too can be sorted, or spread evenly without repeats.
    """
    if column.dtype.kind not in "iuf":
        return None
    values = column.to_numpy(np.float64, na_value=np.nan)
    if not len(values := values[np.isfinite(values)]):
        return None
    sample, (low, high) = sampled(values), (float(values.min()), float(values.max()))
    distinct, is_whole = np.unique(sample), not (sample % 1).any()
    is_unique = is_whole and len(distinct) == len(sample)
    if is_whole and _YEARS[0] <= low <= high <= _YEARS[1]:
        limit = float(_YEARS[1])
    elif len(distinct) < _FEWEST or np.isinf(high - low):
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


_MIN_FITTED_ROWS = 20  # fewer do not show what is usual
_MIN_ROWS = 5  # in a batch; fewer can all be odd by chance
_CHANCE = 1e-3  # that an ordinary batch draws a warning of one kind, in any of its columns


class Rows(NamedTuple):
    frame: pd.DataFrame
    rows: np.ndarray  # the same, compact
    gaps: np.ndarray = np.zeros((0, 0), bool)  # (n, n_columns), where `FrontEnd.batch` made it


@dataclass(frozen=True)
class Baseline:
    """What the check needs from the rest of the front end."""

    zeros: np.ndarray  # for each slot, what the number 0 becomes
    missing_shares: dict[str, float]


class DriftCheck(Part, kind="drift_check"):
    """A column in which the labelled rows were already unlike the pool draws no warning."""

    layout: Annotated[Layout, Key("layout")]
    moving: Annotated[list[str], Key("dates")]  # columns whose values move on with time
    is_watching: Annotated[bool, Key("is_watching")]
    spreads: Annotated[np.ndarray, Key("spreads")]
    rare_shares: Annotated[list[float], Key("rare_shares")]
    ignored: Annotated[list[str], Key("ignored")]
    usual: Annotated[dict[int, Usual] | None, Key("usual")] = None  # by slot
    n_rows: Annotated[int, Key("n_rows")] = MAX_ROWS
    with_gaps: Annotated[list[str] | None, Key("with_gaps")] = None

    already_told: tuple[str, ...] = ()

    def __init__(
        self,
        batches: list[Rows],
        layout: Layout,
        watched: list[int],
        moving: set[str],
        baseline: Baseline,
    ):
        """The first batch is what the front end was fitted on. `watched` are slots."""
        rows = batches[0].rows
        self.layout, self.moving, self.ignored = layout, sorted(moving), []
        self.is_watching, self.n_rows = len(rows) >= _MIN_FITTED_ROWS, min(len(rows), MAX_ROWS)
        sample = sampled(rows)
        self.spreads = iqr(sample, axis=0)
        self.rare_shares = [
            float(layout.is_unknown(sample, slot).mean()) if levels else 0.0
            for slot, levels in enumerate(layout.levels)
        ]
        for slots in layout.text_slots.values():
            self.rare_shares[slots[0]] = float(_has_no_known_word(sample, slots).mean())
        self.with_gaps = [
            name
            for name in layout.columns
            if baseline.missing_shares[name]
            or any(gaps_in(x.frame[name], False).any() for x in batches[1:])
        ]
        lows = np.min([each.rows.min(axis=0) for each in batches], axis=0)
        highs = np.max([each.rows.max(axis=0) for each in batches], axis=0)
        self.usual = {}
        for slot in watched:
            name = layout.columns[layout.sources[slot]]
            column, *beside = (each.frame[name] for each in batches)
            if layout.levels[slot]:
                self.usual[slot] = Usual.of_levels(column, beside)
            else:
                limits = float(lows[slot]), float(highs[slot]), float(baseline.zeros[slot])
                self.usual[slot] = Usual.of_numbers(column, sample[:, slot], *limits)
        self.ignored = sorted({name for each in batches for name in self._faults(each, baseline)})

    def _watched(self) -> Iterator[tuple[int, str]]:
        """Slots and their columns; one for each unit, but no flag, count or part of a date."""
        layout = self.layout
        for slot, source in enumerate(layout.sources):
            column = layout.columns[source]
            # Files from before `usual` was kept watch the slot that has its column's name.
            if layout.names[slot] == column if self.usual is None else slot in self.usual:
                yield slot, column

    def _usual(self, slot: int) -> Usual:
        if self.usual is not None:
            return self.usual[slot]
        # Files from before these were kept know only the spread, beside which little is tiny.
        return Usual() if self.spreads[slot] > 0.5 else Usual(tiny=(1, 1))

    def odd_cells(self, batch: Rows, baseline: Baseline) -> dict[str, np.ndarray]:
        """For each column in use, which of its cells are unlike the fit."""
        shares = baseline.missing_shares
        categories = {name for slot, name in self._watched() if self.layout.levels[slot]}
        gaps = {
            name: gaps_in(batch.frame[name], name not in categories) for name in self.layout.columns
        }
        with_gaps = self.with_gaps or [name for name in gaps if shares[name]]
        odd = {name: is_gap & (name not in with_gaps) for name, is_gap in gaps.items()}
        for slot, name in self._watched():
            if self.layout.levels[slot]:
                is_new, is_sure = self._new_levels(batch, slot, name)
                odd[name] &= self.layout.is_unknown(batch.rows, slot)  # it may be the level "NA"
                odd[name] |= is_new & ~gaps[name] & (is_sure or self.rare_shares[slot] < 0.01)
            elif name not in self.moving:
                odd[name] |= self._usual(slot).excludes(batch.rows[:, slot])
        for name, slots in self.layout.text_slots.items():
            odd[name] |= _has_no_known_word(batch.rows, slots) & (self.rare_shares[slots[0]] < 0.01)
        is_seldom_blank = len(gaps) > 1 and np.prod([shares[name] for name in gaps]) < 0.01
        is_blank = np.all(list(gaps.values()), axis=0) & is_seldom_blank
        return {name: cells | is_blank for name, cells in odd.items()}

    def _new_levels(self, batch: Rows, slot: int, name: str) -> tuple[np.ndarray, bool]:
        """Which rows have a level that the fit did not see; and if not for sure, or a rare one."""
        is_new, known = self.layout.is_unknown(batch.rows, slot), self._usual(slot).known
        if known is not None and is_new.any():
            cells = Cells.of(batch.frame[name], [])
            is_new &= ~np.isin(hashes(map(by_value, [*cells.texts, MISSING])), known)[
                cells.positions
            ]
        return is_new, known is not None or not self.rare_shares[slot]

    def check(self, batch: Rows, baseline: Baseline, estimator_name: str) -> None:
        faults = self._faults(batch, baseline)
        if news := [name for name in faults if name not in (*self.ignored, *self.already_told)]:
            self.already_told = (*self.already_told, *news)
            listed = "; ".join(f"{name!r} {faults[name]}" for name in news[:5])
            warn_the_caller(
                f"These rows are unlike those that {estimator_name} was fitted on: column {listed}. Check "
                "them, or fit again. This is said once."
            )

    def can_judge(self, n_rows: int) -> bool:
        return self.is_watching and n_rows >= _MIN_ROWS

    def _faults(self, batch: Rows, baseline: Baseline) -> dict[str, str]:
        """A fault holds for most of a column, and is too much for chance.

        Rows that were made from a few, as shap's are, repeat their values. So a value that the fit
        could have held counts once, however often it stands.
        """
        if not self.can_judge(len(batch.rows)):
            return {}
        batch, faults = Rows(sampled(batch.frame), sampled(batch.rows)), dict[str, str]()
        ordered = np.sort(batch.rows, axis=0)
        n_distinct = 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0)

        def all_missing(name: str) -> dict[str, str]:
            share = baseline.missing_shares[name]
            n_rows = n_distinct.max() if share else len(ordered)
            is_unlikely = self._is_unlikely((n_rows, n_rows), self._of_share(share), 0)
            return {name: "is all missing"} if is_unlikely else {}

        for slot, name in self._watched():
            is_category = bool(self.layout.levels[slot])
            if n_distinct[slot] == 1 and gaps_in(batch.frame[name], not is_category).all():
                faults |= all_missing(name)
            elif is_category:
                if self._has_new_levels(batch, slot, name):
                    faults[name] = "holds mostly levels that the fit did not see"
            elif name not in self.moving and self._is_rescaled(ordered[:, slot], slot, baseline):
                faults[name] = "has another scale or range, as after a change of units"
        for name, slots in self.layout.text_slots.items():
            n_rows, n_unknown = len(batch.rows), _has_no_known_word(batch.rows, slots).sum()
            if not batch.rows[:, slots[-1]].any():
                faults |= all_missing(name)
            elif self._is_unlikely(
                (n_unknown, n_rows), self._of_share(self.rare_shares[slots[0]]), 0.5
            ):
                faults[name] = "holds mostly text without a word that the fit saw"
        return faults

    def _has_new_levels(self, batch: Rows, slot: int, name: str) -> bool:
        if self.layout.is_unknown(batch.rows, slot).mean() <= 0.5:
            return False
        (is_new, is_sure), usual = self._new_levels(batch, slot, name), self._usual(slot)
        share = self.rare_shares[slot] if usual.known is None else usual.novelty
        n_new = is_new.sum() if is_sure else len(Cells.of(batch.frame[name][is_new], []).values)
        seen = n_new, n_new + (~is_new).sum()
        return share < 0.6 and self._is_unlikely(seen, self._of_share(share), (1 + share) / 2)

    def _is_rescaled(self, column: np.ndarray, slot: int, baseline: Baseline) -> bool:
        usual, zero = self._usual(slot), baseline.zeros[slot]
        if usual.is_running and column[0] >= usual.low and np.median(column) <= usual.high:
            return False
        is_outside = usual.excludes(column)
        far, tiny = far_and_tiny(column[~is_outside], zero)
        n_outside = is_outside.sum()
        far = far[0] + n_outside, far[1] + n_outside
        # A few far rows in a sparse column are all its values, but no change of units.
        is_common = int(np.count_nonzero(column)) >= max(_MIN_ROWS, len(column) / 50)
        pairs = (far, usual.far), (tiny, usual.tiny)
        return is_common and any(self._is_unlikely(seen, fitted, 0.8) for seen, fitted in pairs)

    def _of_share(self, share: float) -> Tally:
        return share * self.n_rows, self.n_rows

    def _is_unlikely(self, seen: Tally, fitted: Tally, least_share: float) -> bool:
        """By the beta-binomial, which allows for how little a few fitted rows tell."""
        (n_odd, n_all), (n_fitted_odd, n_fitted) = seen, fitted
        if n_odd <= least_share * n_all:
            return False
        chance = betabinom.sf(n_odd - 1, n_all, n_fitted_odd + 1, n_fitted - n_fitted_odd + 1)
        return bool(chance < _CHANCE / len(self.layout.columns))


def _has_no_known_word(rows: np.ndarray, slots: list[int]) -> np.ndarray:
    """Any known word shows in a text's first component, and any text in its length."""
    return (rows[:, slots[0]] == 0) & (rows[:, slots[-1]] > 0)
