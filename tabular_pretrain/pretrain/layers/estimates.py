"""The modules that estimate the training-only columns from the others."""

import copy
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingRegressor
from torch import Tensor

from ...support.parts import Key
from .inference import in_blocks
from .inputs import InputEncoding
from .part import ModulePart

# A threshold may equal a value of the table. With this margin, the value stays on its side even
# if an ONNX runtime rounds it differently.
_MARGIN = 1e-5

Bag = list[HistGradientBoostingRegressor]  # boosters of one target, whose mean is taken


class BoostedTrees(ModulePart, kind="boosted_trees"):
    """Fitted scikit-learn boosters in torch, so that they can be saved and exported.

    It maps rows, (n, n_slots), to each bag's prediction less its intercept, (n, n_bags).
    The nodes of all the trees are numbered through, and a leaf is its own child.
    """

    roots: Annotated[Tensor, Key("roots")]  # (n_trees,)
    owners: Annotated[Tensor, Key("owners")]  # (n_trees, n_bags): each tree's weight
    slots: Annotated[Tensor, Key("slots")]  # (n_nodes,)
    thresholds: Annotated[Tensor, Key("thresholds")]  # (n_nodes,)
    branches: Annotated[Tensor, Key("branches")]  # (2 * n_nodes,): the left and right children
    values: Annotated[Tensor, Key("values")]  # (n_nodes,)
    depth: Annotated[int, Key("depth")]

    def __init__(self, bags: Sequence[Bag]) -> None:
        super().__init__()
        trees = [tree.nodes for bag in bags for booster in bag for (tree,) in booster._predictors]
        nodes, sizes = np.concatenate(trees), [len(tree) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.c_[nodes["left"], nodes["right"]] + np.repeat(roots, sizes)[:, None]
        children = np.where(nodes["is_leaf"][:, None], np.arange(len(nodes))[:, None], children)
        n_trees = [sum(booster.n_iter_ for booster in bag) for bag in bags]
        owners = np.diag([1 / len(bag) for bag in bags]).repeat(n_trees, axis=0)
        self.depth = int(nodes["depth"].max())
        self.register_buffer("roots", torch.tensor(roots).long())
        self.register_buffer("owners", torch.tensor(owners).float())
        self.register_buffer("slots", torch.tensor(nodes["feature_idx"].astype(np.int64)))
        self.register_buffer("thresholds", torch.tensor(nodes["num_threshold"] + _MARGIN).float())
        self.register_buffer("branches", torch.tensor(children.ravel()).long())
        self.register_buffer("values", torch.tensor(nodes["value"].astype(np.float32)))

    def forward(self, rows: Tensor) -> Tensor:
        nodes = self.roots.expand(rows.shape[0], -1)
        for _ in range(self.depth):
            goes_right = rows.gather(1, self.slots[nodes]) > self.thresholds[nodes]
            nodes = self.branches[2 * nodes + goes_right.long()]
        return self.values[nodes] @ self.owners


class Estimates(ModulePart, kind="estimates"):
    """Maps encoded rows, (n, n_slots), to estimates of the training-only columns, (n, 2k).

    Each of k numbers that stand for those columns is estimated twice: by boosted trees, and by a
    linear model of the network's inputs. The labels later decide which of the two to trust.
    """

    trees: Annotated[BoostedTrees, Key("trees")]
    inputs: Annotated[InputEncoding, Key("inputs")]
    weights: Annotated[Tensor, Key("weights")]  # of the linear model, (n_units, k)
    center: Annotated[Tensor, Key("center")]
    scale: Annotated[Tensor, Key("scale")]
    names: Annotated[list[str], Key("names")]

    def __init__(
        self, trees: BoostedTrees, inputs: InputEncoding, weights: np.ndarray, columns: list[str]
    ) -> None:
        """`columns` has the training-only column behind each of the k numbers."""
        super().__init__()
        self.trees, self.inputs = trees, inputs
        self.register_buffer("weights", torch.tensor(weights).float())
        self.register_buffer("center", torch.zeros(2 * len(columns)))
        self.register_buffer("scale", torch.ones(()))
        sources = 2 * columns
        self.names = [
            f"estimated_{name}{sources[:n].count(name)}" for n, name in enumerate(sources)
        ]

    def forward(self, rows: Tensor) -> Tensor:
        both = torch.cat([self.trees(rows), self.inputs(rows) @ self.weights], dim=1)
        return (both - self.center) * self.scale

    def of(self, rows: np.ndarray) -> np.ndarray:
        """Return the estimates for any number of encoded rows."""
        return in_blocks(self, rows, "cpu")

    def scaled(self, sample: np.ndarray, total_variance: float) -> Self:
        """Return a copy whose outputs for `sample` are centred, and have this total variance."""
        outputs, scaled = torch.from_numpy(self.of(sample)), copy.deepcopy(self)
        variance = float(outputs.var(0, correction=0).sum())
        scaled.center = self.center + outputs.mean(0) / self.scale
        scaled.scale = self.scale * (total_variance / variance if variance > 1e-12 else 1) ** 0.5
        return scaled
