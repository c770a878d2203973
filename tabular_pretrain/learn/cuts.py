"""Finding the thresholds at which the teachers' answers jump."""

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from ..pretrain.layers.inputs import InputEncoding

_MOST_CELLS = 2_000_000  # a tree takes a third of a second for these
_MOST_OUTPUTS = 8  # each costs the tree as much as the first
_LEAVES_PER_CUT = 2  # some splits are on categories, or come again
# Halfway between 3 and 5 lies a real value, which float32 and float64 would put on either side.
_OFF_CENTER = 2e-5


def find_cuts(
    inputs: InputEncoding, rows: np.ndarray, scores: np.ndarray, n_cuts: int
) -> tuple[np.ndarray, np.ndarray]:
    """Units and their thresholds, by a tree on what a smooth curve for each column leaves over."""
    is_plain = ~inputs.is_bin.numpy()
    n_rows = _MOST_CELLS // int(is_plain.sum())
    units, scores = inputs(torch.tensor(rows[:n_rows])).numpy(), scores[:n_rows]
    rest = scores - Ridge(solver="lsqr").fit(units, scores).predict(units).reshape(scores.shape)
    rest = rest @ np.linalg.svd(rest, full_matrices=False)[2][:_MOST_OUTPUTS].T
    model = DecisionTreeRegressor(
        max_leaf_nodes=_LEAVES_PER_CUT * n_cuts, min_samples_leaf=3, random_state=0
    )
    tree = model.fit(units[:, is_plain], rest).tree_
    errors = tree.weighted_n_node_samples * tree.impurity
    gains = errors - errors[tree.children_left] - errors[tree.children_right]
    nodes = np.flatnonzero((tree.children_left >= 0) & (tree.feature < inputs.n_values))
    nodes = nodes[np.argsort(-gains[nodes], kind="stable")[:n_cuts]]
    return tree.feature[nodes], tree.threshold[nodes] + _OFF_CENTER
