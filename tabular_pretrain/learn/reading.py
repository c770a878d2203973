"""From the rows of a fit to what the teachers read."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ..model.imputer import Gappy
from ..pretrain.encoder import FittedEncoder
from ..pretrain.encoding import EncodedRows
from ..support.deadline import Deadline
from ..support.slicing import shuffled
from ..support.types import FilePath
from ..tables.drift import Rows
from ..tables.frames import stack
from ..tables.front_end import FrontEnd
from ..tables.table import Table
from .folds import Folds
from .imputation import fit_filler
from .labels import LabeledInput
from .rows import FeatureRows, Views
from .training_set import TrainingSet

_MAX_ROWS_TO_KEEP_FEATURES = 10_000  # beyond, each teacher computes those of its own sample
_SHARE_FOR_TEXT, _SHARE_FOR_GAPS = 0.2, 0.15  # of the time that is left

# From compact labelled rows, and the groups of their folds, to features that have not seen y.
HeldOutFeatures = Callable[[np.ndarray, np.ndarray | None], np.ndarray | None]


class CompactRows(NamedTuple):
    labeled: Rows
    pool: Rows  # a shuffled sample

    @classmethod
    def of(cls, rows: EncodedRows, n_pool_rows: int) -> Self:
        given, gaps_in = rows.given, rows.front_end.gaps_in
        sample = shuffled(len(rows.pool), n_pool_rows)
        X, pool = (
            (rows.parsed.labeled, rows.parsed.pool) if rows.parsed else (given.X, given.pool.frame)
        )
        return cls(
            Rows(given.X, rows.labeled.copy(), gaps_in(X)),
            Rows(given.pool.frame.iloc[sample], rows.pool[sample], gaps_in(pool.iloc[sample])),
        )

    @classmethod
    def by(cls, front_end: FrontEnd, given: Table, n_pool_rows: int, deadline: Deadline) -> Self:
        """With a front end that was fitted before."""
        frame = given.pool.frame.iloc[shuffled(len(given.pool), n_pool_rows)]
        labeled = front_end.batch(given.X)
        return cls(labeled, front_end.batch_in_time(frame, deadline.share(_SHARE_FOR_TEXT)))


def training_set_of(
    compact: CompactRows,
    encoder: FittedEncoder,
    given: LabeledInput,
    folds: Folds,
    seed: int,
    deadline: Deadline,
    checkpoint: FilePath | None,
    keeps_tables: bool = False,
    held_out_features: HeldOutFeatures | None = None,
) -> TrainingSet:
    """The folds are drawn again if the rows turn out to hold copies."""
    (_, rows, gaps), pool = compact.labeled, Gappy(compact.pool.rows, compact.pool.gaps)
    folds, frame = folds.with_copies_together(rows, pool.rows), given.train.X
    front_end = encoder.front_end
    filler = None
    if front_end.is_built_in:
        means, time = folds.target.means[: len(rows)], deadline.share(_SHARE_FOR_GAPS)
        filler = fit_filler(Gappy(rows, gaps), means, pool, encoder, time, checkpoint)
    if given.X_val is not None:
        of_val = front_end.batch(given.X_val)
        rows, gaps = np.r_[rows, of_val.rows], np.r_[gaps, of_val.gaps]
        if front_end.text_reader or keeps_tables:
            frame = stack([frame, given.X_val])
    if filler is not None:
        rows, pool = filler.fill(rows, gaps), pool._replace(rows=filler.fill(*pool))

    trained_on = rows[: folds.n_train]
    views = Views(encoder.for_a_linear_head(np.r_[trained_on, pool.rows]))
    features = held_out_features(trained_on, folds.blocks) if held_out_features else None
    if features is not None:
        features = np.r_[features, views.features_of(rows[len(features) :])]
    elif len(rows) <= _MAX_ROWS_TO_KEEP_FEATURES:
        features = views.features_of(rows)
    tables = (frame, compact.pool.frame) if keeps_tables else (None, None)
    labeled = FeatureRows(rows, views, features, frame, tables[0], gaps)
    labeled = labeled if features is None else labeled.with_words()
    unlabeled = FeatureRows(pool.rows, views, None, compact.pool.frame, tables[1], pool.gaps)
    return TrainingSet(labeled, folds.target, folds, unlabeled, seed, compact.pool.frame, filler)
