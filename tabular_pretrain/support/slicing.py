"""Choosing rows of a long table, in blocks or as a sample."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

_ROWS_PER_BLOCK = 16_384  # with a thousand float32 features, a block takes 64 MB


def row_blocks(n_rows: int, size: int = _ROWS_PER_BLOCK) -> Iterator[slice]:
    """Return consecutive slices that cover `n_rows` rows, to work on them in bounded memory."""
    return (slice(start, start + size) for start in range(0, n_rows, size))


def shuffled(n_rows: int, most: int | None = None) -> np.ndarray:
    """Return up to `most` row positions in a fixed random order, so any prefix is a sample too."""
    return np.random.default_rng(0).permutation(n_rows)[:most]


def sample_rows(rows: Any, most: int) -> Any:
    """Return at most `most` random rows of an array or a frame, which are the same in every fit."""
    if len(rows) <= most:
        return rows
    positions = np.random.default_rng(0).choice(len(rows), most, replace=False)
    return getattr(rows, "iloc", rows)[positions]


def evenly_spaced(rows: Any, most: int) -> Any:
    """Return at most `most` rows of a list, an array or a frame, from all along it."""
    step = max(math.ceil(len(rows) / most), 1)
    return getattr(rows, "iloc", rows)[::step]
