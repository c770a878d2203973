"""Imputing the missing numbers of encoded rows."""

from dataclasses import replace
from itertools import compress
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from ..pretrain.layers.inputs import InputEncoding
from ..pretrain.layers.part import ModulePart
from ..support.parts import Key
from ..tables.layout import MISSING_MARK, Layout
from ..tables.rows import Rows
from .gaussian_imputer import GaussianImputer

_MOST_CELLS_TO_FIT = 4_000_000
_MOST_ROWS_TO_FIT = 8000  # enough for a covariance
_CELLS_AT_ONCE = 2**16  # these stay in the CPU's cache through all the solver's iterations
_FEWEST_ROWS_AT_ONCE = 256


class ImputationCorrector(ModulePart, kind="gap_decoder"):
    """A small network that estimates how far off each Gaussian imputation is.

    It runs in float64, or a result's last digit would depend on the row's place in its batch.
    """

    inputs: Annotated[InputEncoding, Key("inputs")]
    layers: Annotated[nn.Module, Key("layers")]

    def __init__(self, inputs: InputEncoding, layers: nn.Module) -> None:
        super().__init__()
        self.inputs, self.layers = inputs.cpu(), layers.cpu().double().requires_grad_(False)

    def forward(self, values: Tensor, missing: Tensor) -> Tensor:
        """Map imputed rows, (n, n_slots), and their mask, (n, n_columns), to (n, n_slots)."""
        units = self.inputs(torch.cat([values, missing.to(values.dtype)], 1))
        return self.layers(units.to(next(self.layers.parameters()).dtype))


class Imputer(ModulePart, kind="gap_filler"):
    """Estimates each missing number from the row's other cells. It always runs on the CPU.

    A missing text gets the mean of the known texts' components.

    A column's missingness is informative if it says something about the label. Only such columns
    keep their missing-value flags, since the others' would be noise to the teachers.

    Attributes
    ----------
    indicator_slots : (n_columns,)
        The slot that shows whether each column is missing. See `Layout`.
    sources : (n_slots,)
        The column of each slot.
    is_maskable : (n_columns,)
        The columns whose missing values say only that the value is unknown, as a mask's do.
    blanks : (n_slots,)
        What a missing cell holds unless it is imputed.
    is_number : (n_slots,)
        The slots that are imputed.
    uses_gaussian : (n_slots,)
        Those of them in which the Gaussian does better than the median.
    read_slots, inputs : the slots without the flags, and their expansion into the Gaussian's units
    unit_of_slot : (n_slots,)
        The position of each number among those units.
    handles_texts : bool
        Whether missing texts are marked for it. In a model from an older file they are not, and
        reach it as empty ones.
    """

    indicator_slots: Annotated[Tensor, Key("telling_slots")]
    sources: Annotated[Tensor, Key("sources")]
    is_maskable: Annotated[Tensor, Key("can_be_hidden")]
    blanks: Annotated[Tensor, Key("blanks")]
    is_number: Annotated[Tensor, Key("is_guessed")]
    uses_gaussian: Annotated[Tensor, Key("is_linear")]
    read_slots: Annotated[Tensor, Key("read")]
    inputs: Annotated[InputEncoding, Key("inputs")]
    unit_of_slot: Annotated[Tensor, Key("places")]
    gaussian: Annotated[GaussianImputer | None, Key("linear")]  # None if there are no numbers
    corrector: Annotated[ImputationCorrector | None, Key("decoder")]
    handles_texts: Annotated[bool, Key("handles_texts")] = False

    def __init__(
        self, sample: Rows, layout: Layout, blanks: np.ndarray, is_informative: np.ndarray
    ) -> None:
        """Fit the Gaussian on a shuffled sample. `blanks` are those of the front end."""
        super().__init__()
        sources, columns = np.array(layout.sources), np.arange(len(layout.columns))
        is_text = np.isin(columns, layout.text_columns)
        is_level = np.array([bool(each) for each in layout.levels])
        is_flag = ~is_level & (blanks == 1)
        is_number = ~is_level & ~is_flag & ~is_text[sources]
        # A frozen front end may have neither a flag nor a level with which to show missingness.
        is_informative = is_informative & (is_text | np.isin(columns, sources[is_flag | is_level]))
        # A category without a level for missing cells gives them code 0, its commonest level.
        # As an unseen level they would put the row outside the label support.
        has_no_level = [
            bool(levels) and layout.is_unknown(blanks[None], slot)[0]
            for slot, levels in enumerate(layout.levels)
        ]
        is_zeroed = (is_flag | has_no_level) & ~is_informative[sources]
        blanks = np.where(is_zeroed, np.float32(0), blanks)
        # The zeros of an empty text lie far from every real one, so they stay only as a signal.
        for slot in np.flatnonzero((is_text & ~is_informative)[sources] & ~is_level):
            if len(known := sample.values[~sample.missing[:, sources[slot]], slot]):
                blanks[slot] = known.mean()

        read_slots = np.flatnonzero(~is_flag)
        n_rows = min(_MOST_CELLS_TO_FIT // layout.width, _MOST_ROWS_TO_FIT)
        values, missing = sample.values[:n_rows, read_slots], sample.missing[:n_rows]
        self.inputs = InputEncoding(values, layout.of_slots(read_slots), "standard")
        n_numbers, unit_of_slot = self.inputs.n_values, np.zeros(len(sources), np.int64)
        unit_of_slot[read_slots[self.inputs.slots[:n_numbers].numpy()]] = np.arange(n_numbers)
        for name, array in {
            "indicator_slots": layout.indicator_slots,
            "sources": sources,
            "is_maskable": ~is_informative,
            "blanks": blanks,
            "is_number": is_number,
            "uses_gaussian": is_number,
            "read_slots": read_slots,
            "unit_of_slot": unit_of_slot,
        }.items():
            self.register_buffer(name, torch.tensor(array))
        self.handles_texts = True
        self.gaussian = self.corrector = None
        if is_number.any():
            self._fit_gaussian(torch.tensor(values), torch.tensor(missing))

    def _fit_gaussian(self, values: Tensor, missing: Tensor) -> None:
        n_numbers = self.inputs.n_values
        units, missing = self.inputs.expand(values).double(), self.inputs.spread(missing).double()
        self.gaussian = GaussianImputer(units, missing, n_numbers)
        # The median, which is scaled to 0, does better in some columns. In one of mostly zeros,
        # a slightly positive estimate is seldom true.
        estimates, numbers = self.gaussian.left_out(units, missing), units[:, :n_numbers]
        gains = (numbers.abs() - (numbers - estimates).abs()) * (1 - missing[:, :n_numbers])
        self.uses_gaussian &= gains.sum(0)[self.unit_of_slot] > 0

    def forward(self, marked: Tensor) -> tuple[Tensor, Tensor]:
        """Impute rows, (n, n_slots), in which missing cells hold `MISSING_MARK`.

        Return them, and a 0/1 mask of the maskable columns that were missing, (n, n_columns).
        """
        missing = self.missing_in(marked)
        return self._impute(marked, missing), (missing & self.is_maskable).to(marked.dtype)

    def missing_in(self, marked: Tensor) -> Tensor:
        """Return which columns hold `MISSING_MARK`, as bools of shape (n, n_columns)."""
        return marked.index_select(1, self.indicator_slots) == MISSING_MARK

    @torch.no_grad()
    def impute(self, rows: Rows) -> Rows:
        """Return the rows with an estimate in each cell that `rows.missing` marks."""
        if not rows.missing.any():
            return rows
        values = self._impute(torch.tensor(rows.values), torch.tensor(rows.missing))
        return replace(rows, values=values.numpy())

    def informative_columns(self, layout: Layout) -> list[str]:
        """Return the names of the columns whose missingness says something about the label."""
        is_informative = ~self.is_maskable.numpy()
        is_informative[layout.text_columns] &= self.handles_texts
        return list(compress(layout.columns, is_informative))

    def masked(self, missing: np.ndarray) -> np.ndarray:
        """Return the mask `missing` without the columns whose missingness is informative."""
        return missing & self.is_maskable.numpy()

    def _impute(self, values: Tensor, missing: Tensor) -> Tensor:
        if torch.compiler.is_compiling():  # an exported graph cannot choose rows by their content
            return self._estimate(values, missing)
        values, n_at_once = values.clone(), _CELLS_AT_ONCE // self.inputs.n_units
        for block in missing.any(1).nonzero()[:, 0].split(max(n_at_once, _FEWEST_ROWS_AT_ONCE)):
            if len(block):
                values[block] = self._estimate(values[block], missing[block])
        return values

    def _estimate(self, values: Tensor, missing: Tensor) -> Tensor:
        """Map rows, (n, n_slots), and their bool mask, (n, n_columns), to imputed rows."""
        is_missing = missing.index_select(1, self.sources)
        values = torch.where(is_missing, self.blanks, values)
        if self.gaussian is None:
            return values
        units = self.inputs.expand(values.index_select(1, self.read_slots)).double()
        estimates = self.gaussian(units, self.inputs.spread(missing).double())
        estimates = estimates.index_select(1, self.unit_of_slot).float()
        values = torch.where(is_missing & self.uses_gaussian, estimates, values)
        if self.corrector is None:
            return values
        corrected = values + self.corrector(values, missing).float()
        return torch.where(is_missing & self.is_number, corrected, values)
