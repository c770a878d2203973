"""Expanding encoded rows into the network's inputs, a batch at a time."""

import copy
from itertools import pairwise
from typing import Annotated, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ...support.parts import Key
from ...tables.layout import Layout
from .part import ModulePart

_MAX_BINS = 8  # enough for a curve that a few hundred labels can shape
_AUTO_BIN_BUDGET = 512  # bins in all columns together, since on wide tables they gain little


class _InputUnit(NamedTuple):
    """One input of the network, which is (slot - start) / width, clipped to [low, high]."""

    slot: int
    name: str
    start: float = 0.0
    width: float = 1.0
    low: float = -np.inf
    high: float = np.inf


def bin_edges(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Return the edges of at most `n_bins` quantile bins.

    No single value counts for more than one bin, so a column of 90% zeros still gets several.
    """
    distinct, counts = np.unique(values, return_counts=True)
    mass = np.minimum(counts, len(values) / n_bins).cumsum()
    inner = np.searchsorted(mass / mass[-1], np.arange(1, n_bins) / n_bins)
    return np.unique(distinct[[0, *inner, -1]])


class InputEncoding(ModulePart, kind="input_encoding"):
    """The module that expands encoded rows, (n, n_slots), to the network's inputs, (n, n_units).

    A slot is one column of the encoded rows: a number, or the code of a category. A unit is one
    input of the network. The units come in this order: the numbers as they are, the components of
    text, the piecewise-linear bins of the numbers, and the one-hot levels. Every unit is centred on
    `sample`, so that a zero says nothing about the row.

    Attributes
    ----------
    n_columns : the number of the table's columns, each of which has one or more slots
    n_values : the number of units that are plain numbers
    n_text_units : the number of units that stand for text
    n_continuous : the number of units before the one-hot levels
    slots, sources : (n_units,) the slot and the table's column that each unit comes from
    is_bin : (n_units,) which units are bins
    variances : (n_units,) the variance of each unit in `sample`
    variance : () the mean of `variances`
    """

    names: Annotated[tuple[str, ...], Key("names")]
    n_slots: Annotated[int, Key("n_slots")]
    n_columns: Annotated[int, Key("n_columns")]
    n_values: Annotated[int, Key("n_values")]
    n_text_units: Annotated[int, Key("n_text_units")] = 0
    n_continuous: Annotated[int, Key("n_continuous")]
    is_one_unit_a_column: Annotated[bool, Key("one_unit_a_column")]
    is_one_slot_a_column: Annotated[bool, Key("one_slot_a_column")]
    slots: Annotated[Tensor, Key("slots")]
    sources: Annotated[Tensor, Key("sources")]
    is_bin: Annotated[Tensor, Key("is_bin")]
    starts: Annotated[Tensor, Key("starts")]
    widths: Annotated[Tensor, Key("widths")]
    lows: Annotated[Tensor, Key("lows")]
    highs: Annotated[Tensor, Key("highs")]
    mean: Annotated[Tensor, Key("mean")]
    variances: Annotated[Tensor, Key("variances")]
    variance: Annotated[Tensor, Key("variance")]

    def __init__(self, sample: np.ndarray, layout: Layout, numeric_encoding: str) -> None:
        super().__init__()
        texts = set(layout.texts)
        numbers = [n for n, levels in enumerate(layout.levels) if not levels and n not in texts]
        values = [_InputUnit(slot, layout.names[slot]) for slot in (*numbers, *layout.texts)]
        bins = _bin_units(sample, layout, numbers, numeric_encoding)
        levels = [
            _InputUnit(slot, f"{layout.names[slot]}_{level}", start=code)
            for slot, names in enumerate(layout.levels)
            for code, level in enumerate(names)
        ]
        slots, self.names, *limits = zip(*values, *bins, *levels, strict=True)
        self.n_slots, self.n_columns = len(layout.names), len(layout.columns)
        self.n_values, self.n_text_units = len(numbers), len(texts)
        self.n_continuous = len(values) + len(bins)

        self.register_buffer("slots", torch.tensor(slots))
        self.register_buffer("sources", torch.tensor(layout.sources)[self.slots])
        position = torch.arange(self.n_units)
        self.register_buffer("is_bin", (position >= len(values)) & (position < self.n_continuous))
        for name, limit in zip(("starts", "widths", "lows", "highs"), limits, strict=True):
            self.register_buffer(name, torch.tensor(limit, dtype=torch.float32))
        expanded = self.expand(torch.tensor(sample))
        self.register_buffer("mean", expanded.mean(0))
        self.register_buffer("variances", expanded.var(0, correction=0))
        self.register_buffer("variance", self.variances.mean().clamp(min=1e-12))
        self.is_one_unit_a_column = torch.equal(self.sources, position)
        self.is_one_slot_a_column = layout.sources == tuple(range(self.n_slots))

    def expand(self, rows: Tensor) -> Tensor:
        """Map encoded rows, (n, n_slots), to units that are not yet centred, (n, n_units)."""
        if self.is_plain:
            return rows
        units = rows.contiguous().index_select(1, self.slots)
        units.sub_(self.starts).div_(self.widths).clamp_(self.lows, self.highs)
        units[:, self.n_continuous :].eq_(0)
        return units

    def forward(self, rows: Tensor) -> Tensor:
        """Map encoded rows, (n, n_slots), to centred units, (n, n_units)."""
        return rows - self.mean if self.is_plain else self.expand(rows).sub_(self.mean)

    @property
    def n_units(self) -> int:
        return len(self.names)

    @property
    def is_plain(self) -> bool:
        """Whether every unit is a plain number, so that there is nothing to expand."""
        return self.n_units == self.n_values

    @property
    def n_bins(self) -> int:
        return self.n_continuous - self.n_values - self.n_text_units

    def without_bins(self, n_dropped: int) -> Self:
        """Return a copy with `n_dropped` fewer bins.

        The bins that stay are evenly spaced, and are scaled up to weigh as much as all did.
        """
        if not n_dropped:
            return self
        n_kept = self.n_bins - n_dropped
        bins = (2 * torch.arange(n_kept) + 1) * self.n_bins // max(2 * n_kept, 1)
        first = self.n_continuous - self.n_bins
        values, levels = torch.arange(first), torch.arange(self.n_continuous, self.n_units)
        kept = torch.cat([values, first + bins, levels]).to(self.slots.device)
        scale = torch.where(self.is_bin[kept], (self.n_bins / max(n_kept, 1)) ** 0.5, 1.0)
        fewer = copy.deepcopy(self)
        for name, buffer in self.named_buffers():
            setattr(fewer, name, buffer[kept] if buffer.ndim else buffer)
        fewer.names = tuple(self.names[position] for position in kept.tolist())
        fewer.n_continuous = self.n_continuous - n_dropped
        fewer.widths, fewer.highs = fewer.widths / scale, fewer.highs * scale
        fewer.mean, fewer.variances = fewer.mean * scale, fewer.variances * scale**2
        fewer.variance = fewer.variances.mean().clamp(min=1e-12)
        return fewer

    def spread(self, by_column: Tensor) -> Tensor:
        """Repeat each column's entry for all its units: (n, n_columns) -> (n, n_units)."""
        if self.is_one_unit_a_column:
            return by_column
        return by_column.index_select(1, self.sources)

    def spread_over_slots(self, by_column: Tensor) -> Tensor:
        """Repeat each column's entry for all its slots: (n, n_columns) -> (n, n_slots)."""
        if self.is_one_slot_a_column:
            return by_column
        sources = self.sources.new_empty(self.n_slots).scatter_(0, self.slots, self.sources)
        return by_column.index_select(1, sources)


def _bin_units(
    sample: np.ndarray, layout: Layout, numbers: list[int], encoding: str
) -> list[_InputUnit]:
    """Return the piecewise-linear units for the slots `numbers`, under `numeric_encoding`."""
    if encoding == "standard":
        return []
    varied = [slot for slot in numbers if len(np.unique(sample[:, slot])) > 2]
    n_bins = _MAX_BINS
    if encoding == "auto":
        n_bins = min(n_bins, _AUTO_BIN_BUDGET // max(len(varied), 1))
    if n_bins < 2:
        return []
    units = []
    for slot in varied:
        edges = bin_edges(sample[:, slot], n_bins).tolist()
        for number, (start, stop) in enumerate(pairwise(edges)):
            units.append(
                _InputUnit(slot, f"{layout.names[slot]}_bin{number}", start, stop - start, 0, 1)
            )
    return units
