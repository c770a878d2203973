"""Guessing the missing cells of compact rows."""

from typing import Annotated, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..pretrain.layers.inputs import InputEncoding
from ..pretrain.layers.part import ModulePart
from ..support.parts import Key
from ..support.slicing import row_blocks
from ..tables.layout import MISSING_MARK, Layout
from .gaussian_imputer import GaussianImputer

_CELLS_TO_FIT, _MOST_ROWS_TO_FIT = 4_000_000, 8000  # enough for a covariance
_CELLS_AT_ONCE = 2**16  # stay in the cache through all the iterations


class Gappy(NamedTuple):
    rows: np.ndarray  # compact
    gaps: np.ndarray  # (n, n_columns)


class GapDecoder(ModulePart, kind="gap_decoder"):
    """From rows with linear guesses, and their gaps, to how far off each guess is."""

    inputs: Annotated[InputEncoding, Key("inputs")]
    layers: Annotated[nn.Module, Key("layers")]  # in float64, or a row's place would move a digit

    def __init__(self, inputs: InputEncoding, layers: nn.Module) -> None:
        super().__init__()
        self.inputs, self.layers = inputs.cpu(), layers.cpu().double().requires_grad_(False)

    def forward(self, rows: Tensor, gaps: Tensor) -> Tensor:
        units = self.inputs(torch.cat([rows, gaps.to(rows.dtype)], 1))
        return self.layers(units.to(next(self.layers.parameters()).dtype))


class Imputer(ModulePart, kind="gap_filler"):
    """Put a guess in each missing number. It learns without labels, and is always on the CPU.

    A gap's flag is raised only in the columns whose gaps are informative. The others would be
    noise to the teachers.
    """

    indicator_slots: Annotated[Tensor, Key("telling_slots")]  # see `Layout`
    sources: Annotated[Tensor, Key("sources")]  # of each slot
    can_be_hidden: Annotated[Tensor, Key("can_be_hidden")]  # of each column
    blanks: Annotated[Tensor, Key("blanks")]  # of each slot: what a gap holds, unless it is guessed
    is_guessed: Annotated[Tensor, Key("is_guessed")]
    is_linear: Annotated[Tensor, Key("is_linear")]  # whether the linear guess beats the median
    read: Annotated[Tensor, Key("read")]  # the slots but for flags
    inputs: Annotated[InputEncoding, Key("inputs")]  # of those
    places: Annotated[Tensor, Key("places")]  # of each guessed slot among its units
    linear: Annotated[GaussianImputer | None, Key("linear")]  # None if there are no numbers
    decoder: Annotated[GapDecoder | None, Key("decoder")]

    def __init__(
        self, sample: Gappy, layout: Layout, blanks: np.ndarray, is_informative: np.ndarray
    ) -> None:
        """`sample` is shuffled, and its gaps may hold anything. `blanks` are the front end's."""
        super().__init__()
        sources = np.array(layout.sources)
        is_text = np.isin(np.arange(len(layout.columns)), sources[list(layout.texts)])
        is_level = np.array([bool(each) for each in layout.levels])
        is_flag = ~is_level & (blanks == 1)
        is_guessed = ~is_level & ~is_flag & ~is_text[sources]
        # A category that has no level for its gaps takes its commonest, which raises no doubt.
        is_new = [
            bool(levels) and layout.is_unknown(blanks[None], slot)[0]
            for slot, levels in enumerate(layout.levels)
        ]
        # A frozen front end may have no flag or level to show a gap by.
        can_show = np.isin(np.arange(len(is_text)), sources[is_flag | is_level])
        is_informative = is_informative & can_show
        is_muted = (is_flag | is_new) & ~is_informative[sources]
        read = np.flatnonzero(~is_flag)
        n_rows = min(_CELLS_TO_FIT // layout.width, _MOST_ROWS_TO_FIT)
        rows, gaps = sample.rows[:n_rows, read], sample.gaps[:n_rows]
        self.inputs = InputEncoding(rows, layout.of_slots(read), "standard")
        places = np.zeros(len(sources), np.int64)
        n_numbers = self.inputs.n_values
        places[read[self.inputs.slots[:n_numbers].numpy()]] = np.arange(n_numbers)
        for name, values in {
            "telling_slots": layout.indicator_slots,
            "sources": sources,
            "can_be_hidden": ~is_text & ~is_informative,
            "blanks": np.where(is_muted, np.float32(0), blanks),
            "is_guessed": is_guessed,
            "read": read,
            "places": places,
        }.items():
            self.register_buffer(name, torch.tensor(values))
        self.linear = self.decoder = None
        self.register_buffer("is_linear", self.is_guessed.clone())
        if is_guessed.any():
            units = self.inputs.expand(torch.tensor(rows)).double()
            missing = self.inputs.spread(torch.tensor(gaps)).double()
            self.linear = GaussianImputer(units, missing, n_numbers)
            # In a column of mostly zeros, a slightly positive guess says what is seldom true.
            guesses, numbers = self.linear.left_out(units, missing), units[:, :n_numbers]
            gains = (
                (numbers.abs() - (numbers - guesses).abs()) * (1 - missing[:, :n_numbers])
            ).sum(0)
            self.is_linear &= gains[self.places] > 0

    def guess(self, rows: Tensor, gaps: Tensor) -> Tensor:
        """(n, n_slots) and bool (n, n_columns) -> (n, n_slots)"""
        in_gap = gaps.index_select(1, self.sources)
        rows = torch.where(in_gap, self.blanks, rows)
        if self.linear is None:
            return rows
        units = self.inputs.expand(rows.index_select(1, self.read)).double()
        guesses = self.linear(units, self.inputs.spread(gaps).double()).index_select(1, self.places)
        rows = torch.where(in_gap & self.is_linear, guesses.float(), rows)
        if self.decoder is None:
            return rows
        return torch.where(in_gap & self.is_guessed, rows + self.decoder(rows, gaps).float(), rows)

    def forward(self, numbers: Tensor) -> Tensor:
        """From rows that are marked with `GAP`, to filled ones and then their `hidden` cells.

        Any numbers beyond the slots stay between the two.
        """
        rows, extras = numbers[:, : len(self.sources)], numbers[:, len(self.sources) :]
        gaps = rows.index_select(1, self.indicator_slots) == MISSING_MARK
        hidden = (gaps & self.can_be_hidden).to(rows.dtype)
        return torch.cat([self.guess(rows, gaps), extras, hidden], 1)

    def hidden(self, gaps: np.ndarray) -> np.ndarray:
        """Those that say nothing but that a value is not known, as a mask's do."""
        return gaps & self.can_be_hidden.numpy()

    @torch.no_grad()
    def fill(self, rows: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """`guess` for any number of rows, in which whole ones cost nothing."""
        if not len(positions := np.flatnonzero(gaps.any(axis=1))):
            return rows
        rows = rows.copy()
        for block in row_blocks(len(positions), max(_CELLS_AT_ONCE // self.inputs.n_units, 256)):
            own = positions[block]
            rows[own] = self.guess(torch.from_numpy(rows[own]), torch.from_numpy(gaps[own])).numpy()
        return rows
