"""Working through a long table in bounded memory."""

from collections.abc import Iterator

import numpy as np

_ROWS_PER_BLOCK = 16_384  # of a thousand features, 64 MB


def row_blocks(n_rows: int, size: int = _ROWS_PER_BLOCK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n_rows, size))


def shuffled(n_rows: int, most: int) -> np.ndarray:
    """Positions for a sample of rows, of which any first part is a sample too."""
    return np.random.default_rng(0).permutation(n_rows)[:most]
