"""Label propagation over a sparse nearest-neighbour graph of embeddings."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse, special
from scipy.sparse.linalg import cg
from torch import Tensor, nn
from torch.nn import functional as F

_SIMILARITIES_PER_CHUNK = 2**22  # bounds the memory for them at 16 MB
_ROWS_TO_EMBED = 4096  # at a time, which bounds the memory for the encoder's activations
_N_COMPONENTS = 64  # later components cost time, and hardly change a neighbour
UNLABELED = -1  # the class number of a row without a label, as in scikit-learn


def neighbor_weights(
    queries: Tensor, keys: Tensor, n_neighbors: int, power: float, skip_self: bool = False
) -> sparse.csr_array:
    """Return the edges from each query to its nearest keys, (n_queries, n_keys).

    An edge's weight is the cosine raised to `power`. With `skip_self`, the queries are the keys,
    and none is its own neighbour.
    """
    queries, keys = F.normalize(queries), F.normalize(keys)
    n_neighbors = min(n_neighbors, len(keys) - skip_self)
    chunk_size = max(_SIMILARITIES_PER_CHUNK // len(keys), 1)
    cosines = queries.new_empty(len(queries), n_neighbors)
    neighbors = torch.empty_like(cosines, dtype=torch.long)
    for start in range(0, len(queries), chunk_size):
        chunk = slice(start, start + chunk_size)
        similarities = queries[chunk] @ keys.T
        if skip_self:
            similarities.diagonal(start).fill_(-torch.inf)
        cosines[chunk], neighbors[chunk] = similarities.topk(n_neighbors, sorted=False)
    weights = cosines.clamp_(min=0).cpu().double().numpy().ravel() ** power
    row_starts = np.arange(len(queries) + 1) * n_neighbors
    return sparse.csr_array(
        (weights, neighbors.cpu().numpy().ravel(), row_starts), shape=(len(queries), len(keys))
    )


class EmbeddingGraph:
    """A graph that joins rows by the cosine of their embeddings' leading principal components.

    Identical rows share a node. Otherwise they would be each other's only neighbours, and ties
    would make a few of them stand for all.

    Attributes
    ----------
    node_of_row : (n_rows,) the node of each row
    nodes : (n_nodes, width) the coordinates of the nodes
    edges : (n_nodes, n_nodes) sparse weights
    """

    @torch.no_grad()
    def __init__(self, encoder: nn.Module, rows: Tensor, n_neighbors: int, power: float) -> None:
        self.encoder, self.n_neighbors, self.power = encoder.eval(), n_neighbors, power
        self.node_of_row, _ = pd.factorize(
            np.array([row.tobytes() for row in rows.cpu().numpy()], object)
        )
        distinct = rows[np.unique(self.node_of_row, return_index=True)[1]]
        embeddings = torch.cat([encoder(block) for block in distinct.split(_ROWS_TO_EMBED)])
        self.center = embeddings.mean(0)
        embeddings -= self.center
        _, axes = torch.linalg.eigh((embeddings.T @ embeddings).cpu().double())
        self.axes = axes[:, -_N_COMPONENTS:].float().to(rows.device)
        self.nodes = embeddings @ self.axes
        self.edges = neighbor_weights(self.nodes, self.nodes, n_neighbors, power, skip_self=True)

    @torch.no_grad()
    def edges_from(self, rows: Tensor) -> Iterator[sparse.csr_array]:
        """Yield the edges, (n, n_nodes), from each block of further rows into the graph."""
        for start in range(0, len(rows), _ROWS_TO_EMBED):
            block = rows[start : start + _ROWS_TO_EMBED].to(self.center.device)
            points = (self.encoder(block) - self.center) @ self.axes
            yield neighbor_weights(points, self.nodes, self.n_neighbors, self.power)


class PseudoLabels(NamedTuple):
    """The class that propagation gave each row, and its confidence in that class."""

    labels: np.ndarray  # (n,) class numbers, or UNLABELED where no label arrived
    confidence: np.ndarray  # (n,) 1 - entropy / log(n_classes), or 0 where no label arrived

    def weights(self, by_confidence: bool) -> np.ndarray:
        """Return how much each row counts in a loss, (n,), which is 0 where no label arrived."""
        return self.confidence if by_confidence else (self.labels != UNLABELED).astype(float)

    @classmethod
    def from_scores(cls, scores: np.ndarray, classes: np.ndarray) -> Self:
        """Return the class with the highest score. `scores` is (n, n_classes), and not negative."""
        totals = scores.sum(axis=1)
        reached = totals > 0
        shares = scores / np.where(reached, totals, 1)[:, None]
        confidence = 1 - special.entr(shares).sum(axis=1) / np.log(scores.shape[1])
        return cls(
            np.where(reached, classes[scores.argmax(axis=1)], UNLABELED),
            reached * confidence.clip(0, 1),
        )


def seed_scores(labels: np.ndarray, nodes: np.ndarray, n_nodes: int, balance: bool) -> np.ndarray:
    """Return the count of each class's labels at each node, (n_nodes, n_classes).

    With `balance`, the counts of each class are scaled to sum to 1.
    """
    seeds = np.zeros((n_nodes, labels.max() + 1))
    np.add.at(seeds, (nodes, labels), 1)
    return seeds / seeds.sum(axis=0) if balance else seeds


def propagate(graph: sparse.csr_array, seeds: np.ndarray, alpha: float) -> np.ndarray:
    """Return the scores C that solve (I - alpha A) C = seeds, where A is the normalised graph.

    `seeds` and C are (n_nodes, n_classes). A node that no path joins to a seed scores 0.
    """
    symmetric = graph + graph.T
    degrees = symmetric.sum(axis=1)
    scaling = sparse.diags_array(1 / np.sqrt(np.where(degrees > 0, degrees, 1)))
    system = (sparse.eye_array(len(seeds)) - alpha * scaling @ symmetric @ scaling).tocsr()
    return np.column_stack([cg(system, column, rtol=1e-8)[0] for column in seeds.T]).clip(min=0)


def diffuse(
    graph: sparse.csr_array, seeds: np.ndarray, alpha: float, n_steps: int = 30
) -> np.ndarray:
    """Return the sum of (alpha P)^k seeds for k up to `n_steps`, with the shape of `seeds`.

    P averages over each node's neighbours.
    """
    symmetric = graph + graph.T
    degrees = symmetric.sum(axis=1)
    step = sparse.diags_array(alpha / np.where(degrees > 0, degrees, 1)) @ symmetric
    step, scores = step.astype(seeds.dtype), seeds
    for _ in range(n_steps):
        scores = seeds + step @ scores
    return scores
