"""Choosing rows of a long table, in blocks or as a sample."""

from collections.abc import Iterator

import numpy as np

_ROWS_PER_BLOCK = 16_384  # with a thousand float32 features, a block takes 64 MB


def row_blocks(n_rows: int, size: int = _ROWS_PER_BLOCK) -> Iterator[slice]:
    """Return consecutive slices that cover `n_rows` rows, to work on them in bounded memory."""
    return (slice(start, start + size) for start in range(0, n_rows, size))


def shuffled(n_rows: int, most: int) -> np.ndarray:
    """Return up to `most` row positions in a fixed random order, so any prefix is a sample too."""
    return np.random.default_rng(0).permutation(n_rows)[:most]
