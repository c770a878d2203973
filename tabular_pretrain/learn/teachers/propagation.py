"""Label propagation through the pool, along a nearest-neighbour graph of the embedding."""

import numpy as np
import torch
from scipy import sparse
from torch import nn

from ...pretrain.layers.propagation import EmbeddingGraph, diffuse
from ..training_set import FeatureRows
from .teacher import ScoreFunction, Teacher

# A graph costs the square of its rows, but a wide table needs a denser one.
_POOL_ROWS_PER_COLUMN = 100
_FEWEST_POOL_ROWS = 5000
_MOST_POOL_ROWS = 20_000
_MOST_LABELED_ROWS = 5000
# A row has few neighbours, and the nearest count most, so that edges seldom cross classes.
_N_NEIGHBORS = 6
_SIMILARITY_POWER = 3
_ALPHA = 0.97  # a label travels some thirty edges, since few labels must cover the pool


class PropagationTeacher(Teacher):
    """A teacher that propagates each fold's training labels over one graph that all folds share."""

    @property
    def is_suitable(self) -> bool:
        return self.target.is_categorical

    @property
    def is_worthwhile(self) -> bool:
        """Return whether there are enough unlabelled rows for the labels to spread through."""
        return len(self.data.pool) >= self.data.folds.n_train

    def fit(self) -> np.ndarray:
        data, n_rows = self.data, _POOL_ROWS_PER_COLUMN * self.data.labeled.inputs.n_columns
        pool = data.pool[: min(max(n_rows, _FEWEST_POOL_ROWS), _MOST_POOL_ROWS)]
        self.in_graph = data.sample(data.train, _MOST_LABELED_ROWS)
        points = torch.cat([_embedding(data.labeled[self.in_graph]), _embedding(pool)])
        self.graph = EmbeddingGraph(nn.Identity(), points, _N_NEIGHBORS, _SIMILARITY_POWER)
        return super().fit()

    def fit_model(self, train: np.ndarray) -> ScoreFunction:
        graph, soft_labels = self.graph, self.target.soft_labels
        known = np.flatnonzero(np.isin(self.in_graph, train))
        seeds = np.zeros((len(graph.nodes), self.target.width), np.float32)
        weighted = (soft_labels * self.data.weights[:, None])[self.in_graph[known]]
        np.add.at(seeds, graph.node_of_row[known], weighted)
        of_nodes = diffuse(graph.edges, seeds, _ALPHA)
        prior = 1e-6 * soft_labels[train].mean(axis=0)  # for a row that no label reaches

        def predict(rows: FeatureRows) -> np.ndarray:
            votes = sparse.vstack(list(graph.edges_from(_embedding(rows)))) @ of_nodes + prior
            return self.target.to_scores(votes / votes.sum(axis=1, keepdims=True))

        return predict


def _embedding(rows: FeatureRows) -> torch.Tensor:
    """Return the last block of the rows' features, which is the encoder's embedding."""
    kinds = rows.encoder.features.kinds
    return torch.from_numpy(rows.features.compress(np.equal(kinds, kinds[-1]), axis=1))
