"""Scaling numbers so that outliers and missing values do no harm."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd

from ...support.parts import Key
from ..cells.complaints import Complaint
from ..cells.distinct import Notation
from ..layout import MISSING_MARK
from .steps import MATERIAL_SHARE, Slot, Step

# Scaled values are linear up to this size, and grow as a logarithm beyond it.
LINEAR_RANGE = 3.0
# Scaled values are clipped here, so that no outlier overflows a network in half precision.
LIMIT = 20.0
# The labelled rows must keep this share of their own spread. A regularised model cannot use less.
_MIN_SPREAD = 0.02
# A spread is only chance unless this many values, and a tenth of all, lie off the centre.
_FEWEST_FOR_A_SPREAD = 10


def center_and_scale(values: np.ndarray) -> tuple[float, float]:
    """Return the median, and the typical distance from it of the values that differ from it.

    That is near the standard deviation for a dense column. For a mostly constant one, such as a
    flag or a pixel, it is the size of the rare values, which standardising would blow up.
    """
    values = values[~np.isnan(values)]
    if not len(values):
        return 0.0, 1.0
    center = float(np.quantile(values, 0.5, method="lower"))
    with np.errstate(over="ignore"):
        distances = np.abs(values[values != center] - center).clip(max=np.finfo(values.dtype).max)
    if not len(distances):
        return center, 1.0
    typical, far = np.quantile(distances, [0.5, 0.99], method="lower")
    cap = min(far, 1000 * float(typical))  # neither the last 1% nor wild values set the scale
    return center, float(cap * np.sqrt(np.mean((np.minimum(distances, cap) / cap) ** 2)))


def squash(values: np.ndarray, center: float, scale: float) -> np.ndarray:
    """Centre and scale values, compress those that lie far out, and replace NaN by 0."""
    with np.errstate(over="ignore"):
        scaled = (values - center) / scale
    if (far := np.abs(scaled) > LINEAR_RANGE).any():
        sizes = LINEAR_RANGE + np.log1p(abs(scaled[far]) - LINEAR_RANGE)
        scaled[far] = np.copysign(np.minimum(sizes, LIMIT), scaled[far])
    scaled[np.isnan(scaled)] = 0.0
    return scaled


def _keeps_values_apart(values: np.ndarray, scaling: tuple[float, float]) -> bool:
    """Return whether `scaling` keeps these values apart, with a spread that a model can use."""
    values = values[~np.isnan(values)]
    own = center_and_scale(values)
    scaled, by_own = (squash(values, *each).astype(np.float32) for each in (scaling, own))
    if len(np.unique(scaled)) < 0.99 * len(np.unique(by_own)):  # rounding merges a few anyway
        return False
    if len(values) and np.median(np.abs(scaled)) > LINEAR_RANGE + 1:  # beyond every bin
        return False
    is_known = np.count_nonzero(by_own) >= max(_FEWEST_FOR_A_SPREAD, len(values) / 10)
    return not is_known or scaled.std(dtype=float) >= _MIN_SPREAD * by_own.std(dtype=float)


class Measure(NamedTuple):
    """The unscaled values of one slot."""

    slot: Slot
    values: np.ndarray
    # False for values that are derived from another measure, as a weekday is from a date.
    is_main: bool = True


class Scaler(Step):
    """A step that scales numbers, imputes the median, and flags missing values if it saw any.

    A subclass gives `measures_of`, a `label`, and a `kind` that no other saved class has.
    """

    scaling_: Annotated[list[tuple[float, float]], Key("scaling")]
    flagged_: Annotated[list[bool], Key("flagged")]

    def measures_of(
        self, name: str, column: pd.Series, notation: Notation, complaints: list[Complaint]
    ) -> Iterator[Measure]:
        """Yield the float64 values that a column gives, with NaN where it is missing."""
        raise NotImplementedError

    def _measures(
        self, columns: Iterable[pd.Series], complaints: list[Complaint]
    ) -> Iterator[Measure]:
        for name, column in zip(self.forms, columns, strict=True):
            notation = (self.notations or {}).get(name, Notation())
            yield from self.measures_of(name, column, notation, complaints)

    def learn(
        self,
        columns: Iterable[pd.Series],
        complaints: list[Complaint],
        row_ids: np.ndarray | None = None,
    ) -> np.ndarray:
        self.slots_, self.scaling_, self.flagged_ = [], [], []
        return _encode_measures(map(self._learn_measure, self._measures(columns, complaints)))

    def encode(self, columns: Iterable[pd.Series], complaints: list[Complaint]) -> np.ndarray:
        measures = self._measures(columns, complaints)
        return _encode_measures(zip(measures, self.scaling_, self.flagged_, strict=True))

    def _learn_measure(self, measure: Measure) -> tuple[Measure, tuple[float, float], bool]:
        """Add the slots of one measure. Return it with its scaling, and whether it has a flag."""
        slot, values, is_main = measure
        scaling, labeled = center_and_scale(values), values[: self.n_labeled]
        if len(labeled) and is_main and not _keeps_values_apart(labeled, scaling):
            scaling = center_and_scale(labeled)
        is_flagged = is_main and bool(np.isnan(values).any())
        self.slots_.append(replace(slot, is_derived=not is_main))
        self.scaling_.append(scaling)
        self.flagged_.append(is_flagged)
        if is_flagged:
            self.slots_.append(Slot(slot.column, f"{slot.name}_missing", is_derived=True))
        return measure, scaling, is_flagged

    def unscaled(self, columns: Iterable[pd.Series]) -> dict[str, np.ndarray]:
        """Return each column's values before scaling. Of several units, only the last is given."""
        return {x.slot.column: x.values for x in self._measures(columns, []) if x.is_main}

    def takes_plain_numbers(self, name: str) -> bool:
        """Return whether a bare number in this column can only stand for itself."""
        return False

    def encode_plain(self, cells: list[object]) -> np.ndarray | None:
        # Infinity needs its warning, and a larger integer may not fit a float.
        are_plain = all(isinstance(cell, int | float) and not abs(cell) > 1e300 for cell in cells)
        if not (are_plain and all(map(self.takes_plain_numbers, self.forms))):
            return None
        values = np.array(cells, np.float64)
        slots = np.stack([squash(values, *np.transpose(self.scaling_)), np.isnan(values)], axis=1)
        slots[np.isnan(values)] = MISSING_MARK
        return slots[np.array([(True, flag) for flag in self.flagged_])][None]

    def lost_in(self, labeled: Iterable[pd.Series]) -> Iterator[str]:
        known = zip(self._measures(labeled, []), self.scaling_, self.flagged_, strict=True)
        for (slot, values, is_main), scaling, is_flagged in known:
            is_newly_missing = not is_flagged and np.isnan(values).mean() > MATERIAL_SHARE
            if is_main and (is_newly_missing or not _keeps_values_apart(values, scaling)):
                yield slot.column

    @property
    def blanks(self) -> list[float]:
        return [x for flag in self.flagged_ for x in [0.0] + [1.0] * flag]

    @property
    def zeros(self) -> list[float]:
        scaled = (float(np.float32(squash(np.zeros(1), *each)[0])) for each in self.scaling_)
        return [
            x for zero, flag in zip(scaled, self.flagged_, strict=True) for x in [zero] + [0] * flag
        ]


def _encode_measures(measures: Iterable[tuple[Measure, tuple[float, float], bool]]) -> np.ndarray:
    """Return the slots of measures, each given with its scaling and whether it has a flag."""
    outputs = []
    for _, of_one_column in groupby(measures, lambda each: each[0].slot.column):
        group = list(of_one_column)
        slots = [each for x, scaling, flag in group for each in _scaled(x.values, scaling, flag)]
        # A cell in one of several units is NaN in the others.
        is_missing = np.all([np.isnan(x.values) for x, _, _ in group], axis=0)
        outputs += [np.where(is_missing, np.float32(MISSING_MARK), each) for each in slots]
    return np.array(outputs).T


def _scaled(values: np.ndarray, scaling: tuple[float, float], is_flagged: bool) -> list[np.ndarray]:
    """Return the scaled values, followed by the flag of missing ones if there is to be one."""
    scaled = squash(values, *scaling).astype(np.float32)
    return [scaled, np.isnan(values)] if is_flagged else [scaled]
