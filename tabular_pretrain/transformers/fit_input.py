"""The arguments of `fit`, checked and sorted into labelled rows and a pool."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..model_selection import UnlabeledRows
from ..preprocessing.frames import Schema
from ..preprocessing.labels import as_labels, find_gaps, without_gaps
from ..preprocessing.pools import align_pool, stack


@dataclass(frozen=True)
class FitInput:
    schema: Schema
    X: pd.DataFrame  # the rows that have a label; all of them, if there is no y
    y: pd.Series | None
    pool: pd.DataFrame  # the rows of X without a label, then X_unlabeled
    is_labeled: np.ndarray  # for each row of X as given
    groups: np.ndarray | None = None  # for each row of `X`; cross-fitting keeps them together

    @classmethod
    def read(
        cls, X: Any, y: Any, X_unlabeled: Any, owner: str, schema: Schema | None = None
    ) -> Self:
        schema = schema or Schema.of(X)
        frame = schema.align(X, "X", owner)
        if isinstance(X_unlabeled, UnlabeledRows):
            X_unlabeled = X_unlabeled.rows
        pool = align_pool(X_unlabeled, frame, schema, owner)
        if len(frame) + len(pool) < 2:
            raise ValueError(f"{owner} needs at least 2 rows, but got 1 sample and no pool.")
        shape: tuple[int, ...] = getattr(y, "shape", ())
        if len(shape) == 2 and shape[1] > 1:
            if shape[0] != len(frame):
                raise ValueError(
                    f"y has the shape {shape}, like a table. Pass a pool as X_unlabeled=pool."
                )
            y = None  # several targets, which only a method without labels can take
        if y is None:
            return cls(schema, frame, None, pool, np.ones(len(frame), bool))

        labels = as_labels(y, len(frame))
        gaps = find_gaps(labels)
        if gaps.any():
            frame, pool = frame[~gaps], stack([frame[gaps], pool])
        return cls(schema, frame, without_gaps(labels, gaps), pool, ~gaps)
