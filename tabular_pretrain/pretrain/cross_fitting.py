"""Embeddings of labelled rows by nets that never saw their labels."""

import numpy as np

_DAMPING = 1e-2  # of the mean variance, so that faint directions are not blown up


def translate(rows: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Move `rows` from one net's coordinates to another's, by ridge regression.

    `source` and `target` are the two nets' embeddings of the same other rows.
    """
    center = source.mean(axis=0, dtype=np.float64)
    centered = source - center
    gram = centered.T @ centered
    gram[np.diag_indices_from(gram)] += _DAMPING * gram.diagonal().mean() + 1e-12
    mapping = np.linalg.solve(gram, centered.T @ target)
    return ((rows - center) @ mapping + target.mean(axis=0)).astype(np.float32)
