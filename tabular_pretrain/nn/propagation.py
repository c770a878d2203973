"""Spreading labels over a nearest-neighbour graph of embeddings."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import cg

UNLABELED = -1


class PseudoLabels(NamedTuple):
    labels: np.ndarray  # (n,) class numbers; UNLABELED where no label reached
    confidence: np.ndarray  # (n,) 1 - entropy / log(n_classes); 0 where no label reached

    @classmethod
    def from_scores(cls, scores: np.ndarray) -> Self:
        """`scores` is (n, n_classes), and not negative."""
        totals = scores.sum(axis=1)
        reached = totals > 0
        shares = scores / np.where(reached, totals, 1)[:, None]
        confidence = 1 - special.entr(shares).sum(axis=1) / np.log(scores.shape[1])
        return cls(
            np.where(reached, scores.argmax(axis=1), UNLABELED), reached * confidence.clip(0, 1)
        )


def propagate(
    graph: sparse.csr_array, labels: np.ndarray, n_classes: int, alpha: float, balance: bool
) -> np.ndarray:
    """Solve (I - alpha A) C = Y for the scores C, (n, n_classes), where A is the normalised graph.

    With `balance`, each class's seeds sum to 1. A row that no path joins to a label scores 0.
    """
    symmetric = graph + graph.T
    degrees = symmetric.sum(axis=1)
    scaling = sparse.diags_array(1 / np.sqrt(np.where(degrees > 0, degrees, 1)))
    system = (sparse.eye_array(len(labels)) - alpha * scaling @ symmetric @ scaling).tocsr()
    scores = np.zeros((len(labels), n_classes))
    for label in np.unique(labels[labels != UNLABELED]):
        seeds = (labels == label).astype(float)
        scores[:, label], _ = cg(system, seeds / seeds.sum() if balance else seeds, rtol=1e-6)
    return scores.clip(min=0)
