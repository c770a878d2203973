"""Samples that are the same in every fit."""

import numpy as np


def shuffled(n_rows: int, most: int) -> np.ndarray:
    """Positions for a sample of rows, of which any first part is a sample too."""
    return np.random.default_rng(0).permutation(n_rows)[:most]
