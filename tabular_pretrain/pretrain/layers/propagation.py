"""Spreading labels over a nearest-neighbour graph of embeddings."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import cg

UNLABELED = -1


class PseudoLabels(NamedTuple):
    labels: np.ndarray  # (n,) class numbers; UNLABELED where no label reached
    confidence: np.ndarray  # (n,) 1 - entropy / log(n_classes); 0 where no label reached

    def weights(self, by_confidence: bool) -> np.ndarray:
        """(n,) how much each row counts in a loss; 0 where no label reached."""
        return self.confidence if by_confidence else (self.labels != UNLABELED).astype(float)

    @classmethod
    def from_scores(cls, scores: np.ndarray, classes: np.ndarray) -> Self:
        """`scores` is (n, n_classes), and not negative."""
        totals = scores.sum(axis=1)
        reached = totals > 0
        shares = scores / np.where(reached, totals, 1)[:, None]
        confidence = 1 - special.entr(shares).sum(axis=1) / np.log(scores.shape[1])
        return cls(
            np.where(reached, classes[scores.argmax(axis=1)], UNLABELED),
            reached * confidence.clip(0, 1),
        )


def seeds_of(labels: np.ndarray, nodes: np.ndarray, n_nodes: int, balance: bool) -> np.ndarray:
    """(n_nodes, n_classes): the labels at each node. With `balance`, each class's sum to 1."""
    seeds = np.zeros((n_nodes, labels.max() + 1))
    np.add.at(seeds, (nodes, labels), 1)
    return seeds / seeds.sum(axis=0) if balance else seeds


def propagate(graph: sparse.csr_array, seeds: np.ndarray, alpha: float) -> np.ndarray:
    """Solve (I - alpha A) C = seeds for the scores C, where A is the normalised graph.

    A node that no path joins to a seed scores 0.
    """
    symmetric = graph + graph.T
    degrees = symmetric.sum(axis=1)
    scaling = sparse.diags_array(1 / np.sqrt(np.where(degrees > 0, degrees, 1)))
    system = (sparse.eye_array(len(seeds)) - alpha * scaling @ symmetric @ scaling).tocsr()
    return np.column_stack([cg(system, column, rtol=1e-8)[0] for column in seeds.T]).clip(min=0)


def diffuse(
    graph: sparse.csr_array, seeds: np.ndarray, alpha: float, n_steps: int = 30
) -> np.ndarray:
    """Sum (alpha P)^k seeds up to `n_steps`, where P averages over each node's neighbours."""
    symmetric = graph + graph.T
    degrees = symmetric.sum(axis=1)
    step = sparse.diags_array(alpha / np.where(degrees > 0, degrees, 1)) @ symmetric
    step, scores = step.astype(seeds.dtype), seeds
    for _ in range(n_steps):
        scores = seeds + step @ scores
    return scores
