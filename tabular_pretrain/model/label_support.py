"""The label support: the region of the table in which rows resemble the labelled ones."""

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
from .targets.statistics import clipped, constant

# This many labelled rows, and as many of the pool, locate the boundary to about 1% of the pool.
_MOST_ROWS = 2000
_FEWEST_POOL_ROWS = 50  # to fit a discriminator
# Novelty starts at least this many deviations beyond the labelled range, and is 1 a deviation
# later.
_LEAST_MARGIN = 0.75
# By chance, about this share of ordinary rows lies beyond the ranges of all columns together, and
# at most the second share has a new level in any of the categories that are checked.
_SHARE_BEYOND_BY_CHANCE = 0.01
_SHARE_OF_NEW_LEVELS = 0.015
# Novelty reaches 1 at these log odds beyond the discriminator's edge. A steeper rise would harm
# predictions where the labels are only mildly biased.
_LOG_ODDS_TO_FULL_NOVELTY = 5.0
_NOVELTY_OF_A_NEW_LEVEL = 0.5  # not 1, since the other columns still say something


class LabelSupport(ModulePart, kind="reach"):
    """Maps encoded rows to their novelty, which is 0 for a row like the labelled ones and up to 1.

    A row is novel if it has a number far outside their range, has a level that none of them has,
    or lies in a part of the pool that they miss.

    Attributes
    ----------
    columns : list of str
        The columns that are checked.
    slots, inputs : their slots, and the expansion of those into units
    lows, highs : (n_units,)
        The labelled range of each number, with a margin.
    levels : (n_units, 1 + n_categories)
        For each category, 1 at the levels that a labelled row has. The first column is padding.
    discriminator : Discriminator or None
        Finds the part of the pool that has no labels, if there is one.
    """

    columns: Annotated[list[str], Key("columns")]
    slots: Annotated[Tensor, Key("slots")]
    inputs: Annotated[InputEncoding, Key("inputs")]
    lows: Annotated[Tensor, Key("lows")]
    highs: Annotated[Tensor, Key("highs")]
    levels: Annotated[Tensor, Key("levels")]
    discriminator: Annotated[Discriminator | None, Key("discriminator")]

    def __init__(
        self,
        labeled: np.ndarray,
        pool: np.ndarray,
        layout: Layout,
        columns: list[str],
        differing: list[str],
        groups: np.ndarray | None = None,
    ) -> None:
        """Fit on encoded rows. The pool is shuffled, and `groups` are those of the labelled rows.

        `differing` are those of the `columns` in which the two are known to differ. Only they are
        searched for a part of the pool without labels.
        """
        super().__init__()
        slots = np.flatnonzero(np.isin(layout.columns, columns)[list(layout.sources)])
        sample = shuffled(len(labeled), _MOST_ROWS)
        labeled, pool, layout = labeled[:, slots], pool[:_MOST_ROWS, slots], layout.of_slots(slots)
        self.columns = list(layout.columns)
        self.inputs = InputEncoding(np.r_[labeled[sample], pool], layout, "auto")
        self.register_buffer("slots", torch.tensor(slots))
        lows, highs = _ranges(labeled, self.inputs)
        self.register_buffer("lows", lows)
        self.register_buffer("highs", highs)
        self.register_buffer("levels", _known_levels(labeled, self.inputs, layout))
        self.discriminator = None
        if differing and len(pool) >= _FEWEST_POOL_ROWS:
            ours, theirs = (self.inputs(torch.tensor(x)).double() for x in (labeled[sample], pool))
            is_read = np.isin(layout.columns, differing)[self.inputs.sources.numpy()]
            groups = None if groups is None else groups[sample]
            self.discriminator = Discriminator.fit(ours, theirs, is_read, groups)

    def forward(self, values: Tensor) -> Tensor:
        """Map encoded rows, (n, n_slots), to their float64 novelty, (n, 1)."""
        units = self.inputs.expand(values.index_select(1, self.slots))
        exact = units.double()
        causes = [exact - self.highs, self.lows - exact]
        # An older onnxruntime fails on this product in float64.
        is_known = (units @ self.levels.to(units.dtype)).double()
        causes.append((1 - is_known)[:, 1:] * constant(_NOVELTY_OF_A_NEW_LEVEL))
        if self.discriminator is not None:
            beyond_the_edge = self.discriminator((units - self.inputs.mean).double())
            causes.append(beyond_the_edge / constant(_LOG_ODDS_TO_FULL_NOVELTY))
        return clipped(torch.cat(causes, dim=1).amax(1, keepdim=True), (0, 1))

    def novelty(self, values: np.ndarray) -> np.ndarray:
        """Return `forward` of any number of encoded rows, as an array of shape (n, 1)."""
        blocks = (
            self(torch.tensor(values[each])).numpy() for each in row_blocks(len(values), 4096)
        )
        return np.vstack([np.empty((0, 1)), *blocks])


def _ranges(labeled: np.ndarray, inputs: InputEncoding) -> tuple[Tensor, Tensor]:
    """Return each unit's limits, within which nearly every labelled row would lie if left out."""
    values = labeled[:, inputs.slots[: inputs.n_values].numpy()].astype(np.float64)
    ordered, excess = np.sort(values, axis=0), np.zeros(len(values))
    np.maximum.at(excess, values.argmin(axis=0), ordered[1] - ordered[0])
    np.maximum.at(excess, values.argmax(axis=0), ordered[-1] - ordered[-2])
    margin = max(np.quantile(excess, 1 - _SHARE_BEYOND_BY_CHANCE), _LEAST_MARGIN)
    ends = np.tile([[-1e6], [1e6]], inputs.n_units)
    ends[:, : inputs.n_values] = ordered[0] - margin, ordered[-1] + margin
    return torch.tensor(ends[0]), torch.tensor(ends[1])


def _known_levels(labeled: np.ndarray, inputs: InputEncoding, layout: Layout) -> Tensor:
    """Return `LabelSupport.levels` for the categories in which a new level is most surprising."""
    counts = {
        slot: np.bincount(labeled[:, slot].astype(int) + 1)  # the first is for unseen levels
        for slot, levels in enumerate(layout.levels)
        if levels
    }
    # By Good and Turing's rule, new levels come about as often as those that were seen once.
    n_new = {slot: each[0] + (each[1:] == 1).sum() for slot, each in counts.items()}
    known, n_expected = [np.zeros(inputs.n_units)], 0
    for slot in sorted(n_new, key=n_new.__getitem__):
        if (n_expected := n_expected + n_new[slot]) <= _SHARE_OF_NEW_LEVELS * len(labeled):
            known.append(np.zeros(inputs.n_units))
            known[-1][np.flatnonzero(inputs.slots == slot)[np.flatnonzero(counts[slot][1:])]] = 1
    return torch.tensor(np.stack(known, axis=1))
