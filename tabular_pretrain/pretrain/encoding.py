"""Fitting the front end, and encoding each row of a fit once."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..support.deadline import Deadline
from ..support.slicing import row_blocks, shuffled
from ..support.types import Cache
from ..support.warning import warn_the_caller
from ..tables.copies import identify_rows
from ..tables.frames import stack
from ..tables.front_end import FrontEnd, fit_front_end, fit_own_front_end
from ..tables.hashing import table_digest
from ..tables.lost_columns import flat_columns, lost_columns, warn_of_unshared_columns
from ..tables.parsing import ParsedTables
from ..tables.rows import Rows, concatenate
from ..tables.stream import ParquetStream, SegmentEncoder
from ..tables.table import Table, is_used_alone
from ..tables.text.embeddings import Embeddings
from ..tables.text_budget import TextBudget
from .cache import computed_once
from .settings import PretrainingSettings

# Labelled rows that hold what the pool lacks are repeated up to this share of the pretraining
# rows. Otherwise the batches, and the samples that scale the features, would hardly meet them.
_LEAST_SHARE_OF_LABELED_ROWS = 0.05
_ROWS_PER_TIME_CHECK = 128  # few, so that reading text ends soon after the deadline


class EncodedTable(NamedTuple):
    """A `Table` with its rows encoded.

    Attributes
    ----------
    table : Table
        The rows that were read, which may be only a sample of the pool that was passed.
    labeled, pool : Rows
        `table.X` and `table.pool`.
    pretraining_values : array of shape (n_rows, n_slots)
        What the net trains on: the pool, after the labelled rows if those have joined it.
    """

    table: Table
    front_end: FrontEnd
    labeled: Rows
    pool: Rows
    pretraining_values: np.ndarray

    @property
    def n_pretraining_rows(self) -> int:
        """Return how many distinct rows pretraining can draw on, in memory or on disk."""
        n_read = min(len(self.pretraining_values), len(self.labeled) + len(self.pool))
        return n_read + self.table.n_unread_rows

    def stream(self) -> ParquetStream | None:
        """Return the rows on disk, for a net that has trained through those in memory."""
        if (on_disk := self.table.on_disk) is None:
            return None
        encode_segment = SegmentEncoder(on_disk.columns, self.front_end)
        return ParquetStream(on_disk, encode_segment, len(self.pretraining_values))


def fit_and_encode(
    table: Table, settings: PretrainingSettings, text_budget: TextBudget
) -> EncodedTable:
    """Fit a new front end, on the pool alone if that is large and like X. Encode the table."""
    if settings.preprocessor is not None:
        return _with_own_preprocessor(table, settings)
    declared = settings.categorical_features, settings.text_features
    if table.training_only:
        declared = table.training_only.columns.declared(*declared)[0]
    ids = _row_ids(table, settings)
    parsed = ParsedTables.of(table.X, table.pool, *declared, row_ids=ids)
    embeddings = None
    if parsed.text_columns:
        table, parsed, embeddings = text_budget.apply(table, parsed)
        if len(table.X) + len(table.pool) < len(ids):  # the budget has left out some rows
            ids = _row_ids(table, settings)
    encoded = None
    if is_used_alone(table.X, table.pool):
        encoded = _fit_on_the_pool(table, parsed, ids, embeddings, settings.memory)
    encoded = encoded or _fit_on_all_rows(table, parsed, ids, embeddings)
    # Later steps show cells to the user and to the user's teachers, so they get them unparsed.
    return encoded._replace(
        labeled=replace(encoded.labeled, frame=table.X),
        pool=replace(encoded.pool, frame=table.pool),
    )


def encode(table: Table, front_end: FrontEnd, deadline: Deadline) -> EncodedTable:
    """Encode the table with a fitted front end. Of a pool with text, read what time allows."""
    labeled = front_end.encode(table.X)
    if deadline.max_time is None or not front_end.text_reader or not len(table.pool):
        pool = front_end.encode(table.pool)
    else:
        pool = _encode_until(deadline, table.pool, front_end)
        table = table.with_pool(pool.frame)
    values = pool.values if is_used_alone(labeled, pool) else np.r_[labeled.values, pool.values]
    return EncodedTable(table, front_end, labeled, pool, values)


def _row_ids(table: Table, settings: PretrainingSettings) -> np.ndarray:
    """Return the ids by which the rows that hold a word or a level are counted."""
    dtypes = [*table.X.dtypes, *table.pool.dtypes]
    has_declared_texts = not isinstance(settings.text_features, str)
    is_declared = has_declared_texts or settings.categorical_features is not None
    if all(dtype.kind in "biufmM" for dtype in dtypes) and not is_declared:
        return np.arange(len(table.X) + len(table.pool))  # there is nothing to count
    return identify_rows(table.X, table.pool, table.groups)


def _encode_until(deadline: Deadline, frame: pd.DataFrame, front_end: FrontEnd) -> Rows:
    """Encode the rows in a random order, until they are done or the deadline has passed."""
    order, blocks = shuffled(len(frame)), []
    for block in row_blocks(len(frame), _ROWS_PER_TIME_CHECK):
        blocks.append(front_end.encode(frame.iloc[order[block]]))
        if deadline.has_passed:
            break
    return concatenate(blocks)


def _with_own_preprocessor(table: Table, settings: PretrainingSettings) -> EncodedTable:
    X, pool = table.X, table.pool
    if is_used_alone(X, pool):
        front_end, rows = fit_own_front_end(pool, table.schema, settings.preprocessor)
        return EncodedTable(table, front_end, front_end.encode(X), rows, rows.values)
    front_end, rows = fit_own_front_end(stack([X, pool]), table.schema, settings.preprocessor)
    return EncodedTable(table, front_end, rows[: len(X)], rows[len(X) :], rows.values)


def _fit_on_the_pool(
    table: Table,
    parsed: ParsedTables,
    ids: np.ndarray,
    embeddings: Embeddings | None,
    memory: Cache | None,
) -> EncodedTable | None:
    """Fit the front end on the pool alone. Return None if it then loses columns of X."""
    X, readings = parsed.labeled, parsed.readings
    pool_ids = pd.factorize(ids[len(X) :])[0]  # numbered anew, so that they do not depend on X
    fit = partial(fit_front_end, parsed.pool, readings, table.schema, 0, embeddings, pool_ids)
    if memory is None or embeddings:
        front_end, pool = fit()
    else:  # every fold and candidate of a search has the same pool
        key = table_digest(parsed.pool), pool_ids, repr((readings, table.schema))
        front_end, pool = computed_once(memory, key, fit)
    labeled, seen, seen_ids = front_end.encode(X), [pool], [pool_ids]
    if len(X):
        flat = flat_columns(labeled.values, pool.values, front_end.layout)
        if lost := flat + lost_columns(front_end, X):
            if not warn_of_unshared_columns(labeled, pool, front_end.layout) and memory is not None:
                warn_the_caller(
                    f"The columns {lost[:10]} hold values in X that are rare in the pool, so the "
                    "rows of X join it, and `memory` cannot share one pretraining between folds. "
                    "Add the labelled rows to X_unlabeled, or freeze a fitted transformer."
                )
            return None
        seen.append(labeled)
        seen_ids.append(ids[: len(X)])
    front_end = front_end.with_drift_check(seen, seen_ids, readings)
    return EncodedTable(table, front_end, labeled, pool, pool.values)


def _fit_on_all_rows(
    table: Table, parsed: ParsedTables, ids: np.ndarray, embeddings: Embeddings | None
) -> EncodedTable:
    """Fit the front end on the labelled rows and the pool together."""
    n_labeled, n_pool = len(parsed.labeled), len(parsed.pool)
    frame = stack([parsed.labeled, parsed.pool])
    front_end, rows = fit_front_end(
        frame, parsed.readings, table.schema, n_labeled if n_pool else 0, embeddings, ids
    )
    labeled = replace(rows[:n_labeled], frame=parsed.labeled)
    front_end = front_end.with_drift_check([rows, labeled], [ids, ids[:n_labeled]], parsed.readings)
    values = rows.values
    if n_copies := int(_LEAST_SHARE_OF_LABELED_ROWS * n_pool / n_labeled):
        values = np.concatenate([np.tile(labeled.values, (n_copies, 1)), values])
    return EncodedTable(table, front_end, labeled, rows[n_labeled:], values)
