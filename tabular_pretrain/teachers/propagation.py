"""Labels spread through the pool, along a neighbour graph of the embedding."""

import numpy as np
import torch
from scipy import sparse
from torch import nn

from ..modules.graph import EmbeddingGraph
from ..modules.propagation import diffuse
from ..support.deadline import Deadline
from .rows import Rows
from .teacher import Model, Teacher

_MAX_POOL_ROWS, _MAX_LABELED_ROWS, _ROWS_PER_SECOND = 20_000, 5000, 5000
_LEAST_POOL_ROWS, _ROWS_FOR_A_COLUMN = 5000, 100  # a wide table needs a denser graph
_N_NEIGHBORS, _SIMILARITY_POWER, _ALPHA = 6, 3, 0.97


class PropagationTeacher(Teacher):
    """One graph serves every fold, with that fold's labels withheld."""

    @property
    def is_suitable(self) -> bool:
        return self.lesson.has_classes

    def fit(self, deadline: Deadline) -> np.ndarray:
        lesson, most = self.lesson, _MAX_POOL_ROWS
        if deadline.max_time is None:
            wanted = _ROWS_FOR_A_COLUMN * lesson.rows.views.inputs.n_columns
            most = min(max(wanted, _LEAST_POOL_ROWS), most)
        n_rows = deadline.affordable(_ROWS_PER_SECOND, 500, most)
        self.labeled = lesson.sample(np.arange(lesson.n_train), min(n_rows, _MAX_LABELED_ROWS))
        parts = [lesson.rows[self.labeled], lesson.pool[:n_rows]]
        points = torch.cat([_points(part) for part in parts])
        self.graph = EmbeddingGraph(nn.Identity(), points, _N_NEIGHBORS, _SIMILARITY_POWER)
        return super().fit(deadline)

    def fit_model(self, train: np.ndarray, deadline: Deadline) -> Model:
        lesson, graph = self.lesson, self.graph
        known = np.flatnonzero(np.isin(self.labeled, train))
        seeds = np.zeros((len(graph.nodes), lesson.targets.shape[1]), np.float32)
        weighted = (lesson.targets * lesson.weights[:, None])[self.labeled[known]]
        np.add.at(seeds, graph.node_of_row[known], weighted)
        # A row that no label reaches falls back on the classes' shares.
        scores = diffuse(graph.edges, seeds, _ALPHA)
        prior = 1e-6 * lesson.targets[train].mean(axis=0)

        def predict(rows: Rows) -> np.ndarray:
            reached = sparse.vstack(list(graph.edges_from(_points(rows)))) @ scores + prior
            return lesson.log_of(reached / reached.sum(axis=1, keepdims=True))

        return predict


def _points(rows: Rows) -> torch.Tensor:
    return torch.from_numpy(rows.features.compress(rows.views.is_last_layer, axis=1))
