"""Labels spread through the pool, along a neighbour graph of the embedding."""

import numpy as np
import torch
from scipy import sparse
from torch import nn

from ...pretrain.layers.propagation import EmbeddingGraph, diffuse
from ...support.deadline import Deadline
from ..rows import FeatureRows
from .teacher import Model, Teacher

_MAX_POOL_ROWS, _MAX_LABELED_ROWS = 20_000, 5000  # a graph costs the square of its rows
_ROWS_PER_SECOND = 5000  # on a slow core
_LEAST_POOL_ROWS, _ROWS_FOR_A_COLUMN = 5000, 100  # a wide table needs a denser graph
_N_NEIGHBORS, _SIMILARITY_POWER = 6, 3  # few and near, so that edges seldom cross classes
_ALPHA = 0.97  # a label travels some thirty edges, as few must cover the pool


class PropagationTeacher(Teacher):
    """One graph serves every fold, with that fold's labels withheld."""

    @property
    def is_suitable(self) -> bool:
        return self.target.is_categorical

    @property
    def is_worthwhile(self) -> bool:
        """Labels need unlabelled rows to spread through."""
        return len(self.data.pool) >= self.data.folds.n_train

    def fit(self, deadline: Deadline) -> np.ndarray:
        data, most = self.data, _MAX_POOL_ROWS
        if deadline.max_time is None:
            wanted = _ROWS_FOR_A_COLUMN * data.rows.views.inputs.n_columns
            most = min(max(wanted, _LEAST_POOL_ROWS), most)
        n_rows = deadline.affordable(_ROWS_PER_SECOND, 500, most)
        self.labeled = data.sample(data.everything, min(n_rows, _MAX_LABELED_ROWS))
        parts = [data.rows[self.labeled], data.pool[:n_rows]]
        points = torch.cat([_points(part) for part in parts])
        self.graph = EmbeddingGraph(nn.Identity(), points, _N_NEIGHBORS, _SIMILARITY_POWER)
        return super().fit(deadline)

    def fit_model(self, train: np.ndarray, deadline: Deadline) -> Model:
        data, graph = self.data, self.graph
        known = np.flatnonzero(np.isin(self.labeled, train))
        seeds = np.zeros((len(graph.nodes), self.target.width), np.float32)
        weighted = (self.target.means * data.weights[:, None])[self.labeled[known]]
        np.add.at(seeds, graph.node_of_row[known], weighted)
        # A row that no label reaches falls back on the classes' shares.
        scores = diffuse(graph.edges, seeds, _ALPHA)
        prior = 1e-6 * self.target.means[train].mean(axis=0)

        def predict(rows: FeatureRows) -> np.ndarray:
            reached = sparse.vstack(list(graph.edges_from(_points(rows)))) @ scores + prior
            return self.target.scores_of(reached / reached.sum(axis=1, keepdims=True))

        return predict


def _points(rows: FeatureRows) -> torch.Tensor:
    return torch.from_numpy(rows.features.compress(rows.views.is_last_layer, axis=1))
