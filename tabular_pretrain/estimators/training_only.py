"""Adding the estimates of the training-only columns to a transformer's features."""

from dataclasses import replace

import numpy as np

from ..pretrain.encoder import FittedEncoder
from ..pretrain.layers.features import FeaturesWithEstimates
from ..pretrain.settings import PretrainingSettings
from ..pretrain.training_only import cross_fit_estimates, fit_estimates, make_examples
from ..support.deadline import Deadline
from ..support.slicing import sample_rows
from ..tables.hashing import row_hashes
from ..tables.table import Table
from .transformer import OutOfFoldFeatures

_N_ROWS_FOR_A_VARIANCE = 2000
_N_FOLDS = 3
_PRETRAINING_SHARE_OF_TIME = 0.75


def time_to_pretrain(table: Table, deadline: Deadline) -> float | None:
    """Return the seconds that leave time for the estimates, or None if no limit is needed."""
    return deadline.share(_PRETRAINING_SHARE_OF_TIME).max_time if table.training_only else None


def add_estimates(
    encoder: FittedEncoder, table: Table, settings: PretrainingSettings, deadline: Deadline
) -> tuple[FittedEncoder, OutOfFoldFeatures | None]:
    """Return the encoder with the estimates as its last features, if there are any.

    They vary as much as all the other features together, so that a penalised model prefers them.
    If they were learned from X itself, which is so without y and a pool, those rows' out-of-fold
    estimates are returned too.
    """
    if (known := table.training_only) is None:
        return encoder, None
    estimates, examples = fit_estimates(make_examples(known, encoder, settings, deadline), deadline)
    if estimates is None:
        return encoder, None
    sample = sample_rows(examples.values, _N_ROWS_FOR_A_VARIANCE)
    estimates = estimates.scaled(sample, float(encoder.features_of(sample).var(axis=0).sum()))
    encoder = replace(encoder, features=FeaturesWithEstimates(encoder.features, estimates))
    if not table.is_only_a_pool or table.on_disk:
        return encoder, None
    rows = known.rows.index[examples.positions]
    keys = row_hashes(examples.values) if table.groups is None else table.groups[rows]
    is_example = np.isin(np.arange(len(table.X)), rows)
    out_of_fold = cross_fit_estimates(estimates, examples, keys % _N_FOLDS, deadline)
    return encoder, OutOfFoldFeatures(is_example, out_of_fold)
