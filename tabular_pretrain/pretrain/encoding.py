"""The rows of a fit, each encoded once."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..support.types import Cache, Columns
from ..support.warning import warn_the_caller
from ..tables.drift import Rows
from ..tables.frames import stack
from ..tables.front_end import FrontEnd
from ..tables.lost_columns import flat_columns, lost_columns
from ..tables.parsing import ParsedTables
from ..tables.pool_frames import is_used_alone, warn_of_unshared
from ..tables.table import Table
from ..tables.text.embeddings import Embedding
from ..tables.text_budget import TextBudget
from .cache import computed_once

_LEAST_SHARE = 0.05  # of the pretraining rows, for labelled rows that hold what the pool lacks


@dataclass(frozen=True)
class ReadingSettings:
    preprocessor: BaseEstimator | None
    categories: Columns | None
    texts: Columns | str | None
    text_budget: TextBudget
    memory: Cache | None = None


@dataclass(frozen=True)
class EncodedRows:
    front_end: FrontEnd
    given: Table  # the rows that were read, which with text may be fewer than were passed
    labeled: np.ndarray  # `given.X`
    label_free: np.ndarray  # what is pretrained on: the pool, after `labeled` if that has joined
    parsed: ParsedTables | None = None  # the same rows as values, which are quick to read again

    @property
    def pool(self) -> np.ndarray:
        return self.label_free[len(self.label_free) - len(self.given.pool) :]

    @property
    def n_rows(self) -> int:
        """In `label_free`, which may repeat the labelled ones."""
        return min(len(self.label_free), len(self.labeled) + len(self.given.pool))

    @classmethod
    def fit(cls, given: Table, settings: ReadingSettings) -> Self:
        """With a new front end."""
        X, pool = given.X, given.pool.frame
        if settings.preprocessor is None:
            parsed, embeddings = ParsedTables.of(X, pool, settings.categories, settings.texts), None
            if parsed.text_columns:
                given, parsed, embeddings = settings.text_budget.spend(given, parsed)
            encoded = cls._by_our_front_end(parsed, given, embeddings, settings.memory)
            return replace(encoded, parsed=parsed)
        frame = pool if is_used_alone(X, pool) else stack([X, pool])
        front_end, rows = FrontEnd.fit(frame, given.schema, settings.preprocessor)
        return cls(front_end, given, front_end.encode(X) if frame is pool else rows[: len(X)], rows)

    @classmethod
    def _by_our_front_end(
        cls,
        parsed: ParsedTables,
        given: Table,
        embeddings: dict[str, Embedding] | None,
        memory: Cache | None,
    ) -> Self:
        X, pool, readings = parsed.labeled, parsed.pool, parsed.readings
        if is_used_alone(X, pool):
            fit = partial(FrontEnd.of_parsed, pool, readings, given.schema, 0, embeddings)
            if memory is None or embeddings:
                front_end, rows = fit()
            else:  # every fold and candidate of a search has the same
                cells = pd.util.hash_pandas_object(pool, index=False).to_numpy()
                key = cells, repr((readings, given.schema, pool.dtypes.tolist()))
                front_end, rows = computed_once(memory, key, fit)
            batches = [Rows(pool, rows), Rows(X, labeled := front_end.encode(X))]
            if not len(X):
                return cls(front_end.watching(batches[:1], readings), given, labeled, rows)
            flat, lost = flat_columns(labeled, rows, front_end.layout), lost_columns(front_end, X)
            if not flat and not lost:
                return cls(front_end.watching(batches, readings), given, labeled, rows)
            if not warn_of_unshared(X, labeled, rows, front_end.layout) and memory is not None:
                warn_the_caller(
                    f"The columns {(flat + lost)[:10]} hold values in X that are rare in the pool, "
                    "so the rows of X join it, and `memory` cannot share one pretraining between "
                    "folds. Add the labelled rows to X_unlabeled, or freeze a fitted transformer."
                )
        frame, n_labeled = stack([X, pool]), len(X) if len(pool) else 0
        front_end, rows = FrontEnd.of_parsed(frame, readings, given.schema, n_labeled, embeddings)
        labeled = rows[: len(X)]
        front_end = front_end.watching([Rows(frame, rows), Rows(X, labeled)], readings)
        # Or batches, and the samples that scale the features, would hardly meet them.
        if n_copies := int(_LEAST_SHARE * len(pool) / len(X)):
            rows = np.concatenate([np.tile(labeled, (n_copies, 1)), rows])
        return cls(front_end, given, labeled, rows)

    @classmethod
    def by(cls, front_end: FrontEnd, given: Table) -> Self:
        """With one that is fitted."""
        labeled, pool = front_end.encode(given.X), front_end.encode(given.pool.frame)
        is_alone = is_used_alone(given.X, given.pool.frame)
        return cls(front_end, given, labeled, pool if is_alone else np.r_[labeled, pool])
