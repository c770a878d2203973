"""A sparse nearest-neighbour graph of embeddings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

_SIMILARITIES_PER_CHUNK = 2**22  # 16 MB
_ROWS_TO_EMBED = 4096  # bounds the encoder's activations
_WIDTH = 64  # later components cost time, and hardly change a neighbour


def neighbor_weights(
    queries: Tensor, keys: Tensor, n_neighbors: int, power: float, skip_self: bool = False
) -> sparse.csr_array:
    """(n_queries, n_keys): the cosine to the `power` for each query's nearest keys, else 0."""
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
    """Rows joined by the cosine of their embeddings' leading principal components.

    Identical rows share a node. Otherwise they would be each other's only neighbours, and ties
    would make a few of them speak for all.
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
        self.axes = axes[:, -_WIDTH:].float().to(rows.device)
        self.nodes = embeddings @ self.axes
        self.edges = neighbor_weights(self.nodes, self.nodes, n_neighbors, power, skip_self=True)

    @torch.no_grad()
    def edges_from(self, rows: Tensor) -> Iterator[sparse.csr_array]:
        """For each block of further rows, its (n, n_nodes) edges into the graph."""
        for start in range(0, len(rows), _ROWS_TO_EMBED):
            block = rows[start : start + _ROWS_TO_EMBED].to(self.center.device)
            points = (self.encoder(block) - self.center) @ self.axes
            yield neighbor_weights(points, self.nodes, self.n_neighbors, self.power)
