"""How far the labels reach: which rows resemble labelled ones, in the columns that matter."""

from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from ..pretrain.layers.inputs import InputEncoding
from ..pretrain.layers.part import ModulePart
from ..support.parts import Key
from ..support.slicing import row_blocks, shuffled
from ..tables.layout import Layout
from .discriminator import Discriminator
from .targets.statistics import constant

_MAX_ROWS = 2000  # of each side, which place the edge to a point of the pool
_FEWEST_POOL_ROWS = 50  # to have a share
_LEAST_MARGIN = 0.75  # beyond the labelled range, in deviations; a further one is full doubt
_SHARE_BEYOND_BY_CHANCE = 0.01  # of rows like the labelled, in all columns together
_SHARE_OF_NEW_LEVELS = 0.015  # where more rows bring one, it is ordinary
_LOG_ODDS_TO_FULL_DOUBT = 5.0  # beyond the edge; a steeper rise costs mildly biased labels
_DOUBT_OF_A_NEW_LEVEL = 0.5  # the other columns still speak


class LabelSupport(ModulePart, kind="reach"):
    """From compact rows to a doubt: 0 for a row like the labelled ones, and up to 1.

    A row is doubted for a number far outside their range, for a level that none of them has, or
    for lying in a part of the pool that they miss.
    """

    columns: Annotated[list[str], Key("columns")]  # that matter
    slots: Annotated[Tensor, Key("slots")]
    inputs: Annotated[InputEncoding, Key("inputs")]  # of those slots
    lows: Annotated[Tensor, Key("lows")]  # of each unit
    highs: Annotated[Tensor, Key("highs")]
    levels: Annotated[Tensor, Key("levels")]  # (n_units, n_categories): those with a label
    discriminator: Annotated[Discriminator | None, Key("discriminator")]

    def __init__(
        self,
        labeled: np.ndarray,
        pool: np.ndarray,
        layout: Layout,
        matters: np.ndarray,
        groups: np.ndarray | None = None,
    ) -> None:
        """`pool` is shuffled, and `groups` are those of the labelled rows."""
        super().__init__()
        slots = np.flatnonzero(matters[list(layout.sources)])
        sample = shuffled(len(labeled), _MAX_ROWS)
        labeled, pool, layout = labeled[:, slots], pool[:_MAX_ROWS, slots], layout.of_slots(slots)
        self.columns = list(layout.columns)
        self.inputs = InputEncoding(np.r_[labeled[sample], pool], layout, "auto")
        self.register_buffer("slots", torch.tensor(slots))
        lows, highs = _ranges(labeled, self.inputs)
        self.register_buffer("lows", lows)
        self.register_buffer("highs", highs)
        self.register_buffer("levels", _known_levels(labeled, self.inputs, layout))
        self.discriminator = None
        if len(pool) >= _FEWEST_POOL_ROWS:
            ours, theirs = (self.inputs(torch.tensor(x)).double() for x in (labeled[sample], pool))
            groups = None if groups is None else groups[sample]
            self.discriminator = Discriminator.fit(ours, theirs, groups)

    def forward(self, rows: Tensor) -> Tensor:
        """(n, n_slots or more) -> (n, 1) in float64"""
        units = self.inputs.expand(rows.index_select(1, self.slots))
        exact = units.double()
        doubts = [exact - self.highs, self.lows - exact]
        doubts.append((1 - exact @ self.levels)[:, 1:] * constant(_DOUBT_OF_A_NEW_LEVEL))
        if self.discriminator is not None:
            beyond = self.discriminator((units - self.inputs.mean).double())
            doubts.append(beyond / constant(_LOG_ODDS_TO_FULL_DOUBT))
        return (
            torch.cat(doubts, dim=1).amax(1, keepdim=True).maximum(constant(0)).minimum(constant(1))
        )

    def novelty(self, rows: np.ndarray) -> np.ndarray:
        """(n, 1)"""
        blocks = (self(torch.tensor(rows[block])).numpy() for block in row_blocks(len(rows), 4096))
        return np.vstack([np.empty((0, 1)), *blocks])


def _ranges(labeled: np.ndarray, inputs: InputEncoding) -> tuple[Tensor, Tensor]:
    """With a margin that nearly every labelled row would keep to, had it been left out."""
    values = labeled[:, inputs.slots[: inputs.n_values].numpy()].astype(np.float64)
    ordered, excess = np.sort(values, axis=0), np.zeros(len(values))
    np.maximum.at(excess, values.argmin(axis=0), ordered[1] - ordered[0])
    np.maximum.at(excess, values.argmax(axis=0), ordered[-1] - ordered[-2])
    margin = max(np.quantile(excess, 1 - _SHARE_BEYOND_BY_CHANCE), _LEAST_MARGIN)
    ends = np.tile([[-1e6], [1e6]], inputs.n_units)
    ends[:, : inputs.n_values] = ordered[0] - margin, ordered[-1] + margin
    return torch.tensor(ends[0]), torch.tensor(ends[1])


def _known_levels(labeled: np.ndarray, inputs: InputEncoding, layout: Layout) -> Tensor:
    """Only of categories in which a new level is a surprise. The first column is padding."""
    known = [np.zeros(inputs.n_units)]
    for slot, levels in enumerate(layout.levels):
        counts = np.bincount(labeled[:, slot].astype(int) + 1) if levels else np.zeros(1)
        # Good and Turing: new levels come about as often as those that were seen once.
        n_novel = counts[0] + (counts[1:] == 1).sum()
        if levels and n_novel <= _SHARE_OF_NEW_LEVELS * len(labeled):
            known.append(np.zeros(inputs.n_units))
            known[-1][np.flatnonzero(inputs.slots == slot)[np.flatnonzero(counts[1:])]] = 1
    return torch.tensor(np.stack(known, axis=1))
