"""The transfer set: the rows on which the student learns the teachers' answers."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..model.imputer import Imputer
from ..pretrain.layers.masks import varied_masks
from ..pretrain.nets.pretraining import PretrainingNet
from ..tables.rows import Rows, concatenate
from .training_set import FeatureRows, TrainingSet

# Each cell of a synthetic row is swapped with this probability, so the row stays near a real one.
_SWAP_PROBABILITY = 0.2
# This share of the transfer set is made around the labelled rows, where the teachers know most.
_SHARE_NEAR_LABELS = 0.2
_FEWEST_TEST_ROWS = 50
_MOST_TEST_ROWS = 1000  # about as many as the labels that judge the teachers
_FEWEST_ROWS_TO_MASK = 2000  # with fewer, the student would recognise each by a few of its cells


class TransferSet(NamedTuple):
    """Real and synthetic rows in random order, and further rows to test the student on."""

    rows: FeatureRows
    is_real: np.ndarray
    test_rows: FeatureRows


class Masking(NamedTuple):
    """The masks of the pretraining, which the student's masked rows follow."""

    probability: float
    masking: str
    corruption: str
    noise_scale: float

    @classmethod
    def from_net(cls, net: PretrainingNet) -> Self:
        """Read the net's parameters. A pretext task that lacks one has its usual value."""
        return cls(
            getattr(net, "mask_probability", 0.3),
            getattr(net, "masking", "independent"),
            getattr(net, "corruption", "marginal"),
            getattr(net, "noise_scale", 1.0),
        )

    @property
    def share_hidden(self) -> float:
        """Return the mean share of the columns that a mask hides. Latent masks hide none."""
        return {"complementary": 0.5, "latent": 0.0}.get(self.masking, self.probability)


def make_transfer_set(data: TrainingSet, n_rows: int, needs_frames: bool) -> TransferSet:
    """Return about `n_rows`: the labelled rows, the pool as far as it goes, and synthetic rows.

    Some rows are always made around the labelled ones, in case the pool lies elsewhere. With
    `needs_frames`, synthetic rows are made from the cells as given, for a user's own teacher.
    """
    labeled, pool, rng = data.labeled[data.train], data.pool, np.random.default_rng(data.seed)
    n_near = int(_SHARE_NEAR_LABELS * n_rows)
    n_test = min(len(pool) // 10, _MOST_TEST_ROWS) if len(pool) >= 10 * _FEWEST_TEST_ROWS else 0
    test_rows, pool = pool[:n_test], pool[n_test : n_test + n_rows - n_near]
    real = concatenate([labeled, pool], with_frames=needs_frames)

    n_columns = real.frame.shape[1] if needs_frames else real.missing.shape[1]
    n_elsewhere = max(n_rows - n_near - len(real), 0)
    of_near, near_labels = draw_donors(len(labeled), n_near, n_columns, rng)
    of_elsewhere, elsewhere = draw_donors(len(real), n_elsewhere, n_columns, rng)
    synthetic = _assemble(real, np.r_[near_labels, elsewhere], data, needs_frames)

    both = concatenate([real, synthetic], with_frames=needs_frames)
    both = replace(both, frame=both.frame.reset_index(drop=True))
    order = rng.permutation(len(both))
    if not n_test:
        left_out, order = np.split(order, [min(len(both) // 10, _MOST_TEST_ROWS)])
    rows = FeatureRows.from_rows(both, data.encoder, has_words=False)
    rows = replace(rows, origins=np.r_[np.arange(len(real)), of_near, of_elsewhere])
    test_rows = replace(test_rows, has_words=False) if n_test else rows[left_out]
    return TransferSet(rows[order], order < len(real), test_rows)


def draw_donors(
    n_real: int, n_rows: int, n_columns: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the origin of each of `n_rows` synthetic rows, and the real row that gives each cell.

    Most cells of a row come from its origin. The others show the student what each column does by
    itself.
    """
    own = rng.integers(n_real, size=(n_rows, 1), dtype=np.int32)
    others = rng.integers(n_real, size=(n_rows, n_columns), dtype=np.int32)
    return own[:, 0], np.where(
        rng.random(others.shape, np.float32) < _SWAP_PROBABILITY, others, own
    )


def mask_rows(
    transfer: TransferSet, n_rows: int, masking: Masking, imputer: Imputer
) -> tuple[np.ndarray, Rows]:
    """Return positions in the transfer set, and those rows with further cells masked and imputed.

    In a synthetic row the other cells say little about a masked one, so such rows are used only
    if there are too few real ones.
    """
    n_originals = max(int(transfer.is_real.sum()), _FEWEST_ROWS_TO_MASK)
    originals = np.resize(np.argsort(~transfer.is_real, kind="stable")[:n_originals], n_rows)
    values, missing = transfer.rows.values[originals], transfer.rows.missing[originals]
    rng = np.random.default_rng(0)
    if masking.masking == "complementary":
        masks = rng.random(missing.shape, np.float32) < masking.share_hidden
    else:
        masks = varied_masks(n_rows, missing.shape[1], masking.share_hidden, rng)
    return originals, imputer.impute(Rows.without_frame(values, missing | imputer.masked(masks)))


def _assemble(real: Rows, donors: np.ndarray, data: TrainingSet, needs_frames: bool) -> Rows:
    """Return rows that take each cell from the real row which `donors` names for it."""
    front_end = data.encoder.front_end
    if needs_frames:
        frame = real.frame
        cells = {name: frame[name].array[own] for name, own in zip(frame, donors.T, strict=True)}
        rows = front_end.encode(pd.DataFrame(cells).astype(frame.dtypes))
    else:
        values = np.take_along_axis(real.values, donors[:, front_end.layout.sources], axis=0)
        rows = Rows.without_frame(values, np.take_along_axis(real.missing, donors, axis=0))
    return rows if data.imputer is None else data.imputer.impute(rows)
