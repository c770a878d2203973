"""Contrastive Mixup, which trains the encoder on labels and on propagated pseudo-labels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
from sklearn.utils import check_consistent_length, column_or_1d
from torch import Tensor, nn

from ...support.parts import Key
from ...support.types import TableLike
from ..layers.encoder import EncoderLike, RowEncoder, embedded_mlp
from ..layers.losses import ColumnReconstruction, supervised_contrastive
from ..layers.masks import corrupted_inputs, independent_masks
from ..layers.mixup import mix, mixing_shares, partners_within_class
from ..layers.propagation import UNLABELED, EmbeddingGraph, PseudoLabels, propagate, seed_scores
from .batches import LabeledTensors
from .pretraining import PretrainingNet

_AUTO_PASSES = 35  # over the labelled rows, for max_steps="auto"
_AUTO_MIN_STEPS = 250  # even a few labels need the steps in which pseudo-labels spread
_AUTO_MAX_STEPS = 3000  # so that a fit with many labels does not take minutes


@dataclass(kw_only=True, repr=False, eq=False)
class ContrastiveMixupNet(PretrainingNet):
    """The skorch net inside `ContrastiveMixupTransformer`, for numeric arrays already scaled.

    It shares that transformer's training parameters, and the rest is as in `MCLNet`. In `fit`, `y`
    holds class numbers from 0, and -1 for an unlabelled row. `encoder` may be the `module_` of
    another fitted net, to start from its weights.

    Attributes
    ----------
    propagation_steps_ : list of int
        The steps before which pseudo-labels were refreshed.

    See Also
    --------
    MCLNet : The parameters and attributes that all nets share.
    tabular_pretrain.ContrastiveMixupTransformer : Features that also learn from the classes.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.repeat([[-1.0, -1.0], [1.0, 1.0]], 4, axis=0)
    >>> y = np.array([0, -1, -1, -1, 1, -1, -1, -1])
    >>> ContrastiveMixupNet(max_steps=5, random_state=0).fit(X, y).pseudo_label(X, y).labels
    array([0, 0, 0, 0, 1, 1, 1, 1])
    """

    stage = "training on labels"

    mixup_alpha: float = 0.2
    mixup_layer: int | str = "random"
    mixup_within_class: bool = True
    temperature: float = 0.1
    contrastive_denominator: str = "all"
    projection_size: int = 64
    reconstruction_weight: float = 1.0
    mask_probability: float = 0.3
    corruption: str = "marginal"
    noise_scale: float = 1.0
    pseudo_label_weight: float = 1.0
    warm_up_fraction: float = 0.2
    n_propagations: int = 3
    n_neighbors: int = 5
    propagation_alpha: float = 0.9
    similarity_power: float = 3.0
    balance_classes: bool = False
    confidence_weighting: bool = True
    max_graph_rows: int | str = "auto"
    category_embeddings: bool = True
    learning_rate: float = 0.002
    batch_size: int = 128
    propagation_steps_: Annotated[list[int], Key("propagation_steps")] = field(init=False)

    @property
    def _n_graph_rows(self) -> int:
        """The most unlabelled rows in the graph. A wide table needs a denser graph."""
        if not isinstance(self.max_graph_rows, str):
            return int(self.max_graph_rows)
        n_columns = len(self.layout.columns) if self.layout else getattr(self, "n_features_in_", 0)
        return min(max(100 * n_columns, 5000), 10_000)

    def make_encoder(self) -> EncoderLike | None:
        if self.encoder is not None:
            return self.encoder
        levels = self.layout.levels if self.layout and self.category_embeddings else ()
        counts = [len(names) for names in levels if names]
        return partial(embedded_mlp, counts, self.layer_sizes) if counts else None

    def _check_mixup_layer(self, module: RowEncoder) -> None:
        """Raise if the encoder in `module` has fewer layers than `mixup_layer`."""
        n_layers = len(module.stages()) - 1
        if not isinstance(self.mixup_layer, str) and self.mixup_layer > n_layers:
            raise ValueError(
                f"mixup_layer is {self.mixup_layer}, but the encoder has {n_layers} layers."
            )

    def make_heads(self) -> nn.ModuleDict:
        self._check_mixup_layer(self.module_)
        width, inputs = self.module_.n_outputs, self.module_.inputs
        return nn.ModuleDict(
            {
                "projection": nn.Linear(width, int(self.projection_size)),
                "decoder": nn.Linear(width, inputs.n_units),
                "reconstruction": ColumnReconstruction(inputs),
            }
        )

    def n_steps_for(self, rows: np.ndarray, y: np.ndarray | None) -> int:
        n_labeled = int((_check_labels(rows, y) != UNLABELED).sum())
        if not isinstance(self.max_steps, str):
            return int(self.max_steps)
        n_steps = _AUTO_PASSES * math.ceil(2 * n_labeled / self.batch_size)
        return min(max(n_steps, _AUTO_MIN_STEPS), _AUTO_MAX_STEPS)

    def get_split_datasets(
        self, X: np.ndarray, y: np.ndarray | None = None
    ) -> tuple[LabeledTensors, None]:
        self.propagation_steps_ = []
        return self._labeled_first(X, y)[0], None

    def _labeled_first(
        self, rows: np.ndarray, y: np.ndarray | None
    ) -> tuple[LabeledTensors, np.ndarray]:
        """Return the rows with the labelled ones first and the rest shuffled, and that order."""
        labels = _check_labels(rows, y)
        labeled, rest = np.flatnonzero(labels != UNLABELED), np.flatnonzero(labels == UNLABELED)
        order = np.r_[labeled, np.random.default_rng(self.seed_).permutation(rest)]
        weights = labels != UNLABELED
        arrays = rows[order], labels[order], weights[order]
        return LabeledTensors.from_arrays(*arrays, len(labeled), self.device_), order

    def training_batches(self, dataset: LabeledTensors, n_batches: int) -> Iterator[LabeledTensors]:
        while n_batches:
            if self._is_propagation_due(dataset):
                self._refresh_pseudo_labels(dataset)
            source = dataset
            if self.propagation_steps_:
                source = dataset.head(dataset.n_labeled + self._n_graph_rows)
            for batch in source.batches(int(self.batch_size), n_batches, self.device_):
                yield batch
                n_batches -= 1
                if self._is_propagation_due(dataset):
                    break

    def task_state(self, dataset: LabeledTensors) -> dict[str, Any]:
        in_graph = dataset.head(dataset.n_labeled + self._n_graph_rows)
        return {
            "propagation_steps": self.propagation_steps_,
            "swaps": dataset.swaps,
            "labels": in_graph.labels.clone(),
            "weights": in_graph.weights.clone(),
        }

    def set_task_state(self, dataset: LabeledTensors, state: dict[str, Any]) -> None:
        self.propagation_steps_ = state["propagation_steps"]
        for front, behind in state["swaps"]:
            dataset.swap(front, behind)
        in_graph = dataset.head(len(state["labels"]))
        in_graph.labels.copy_(state["labels"])
        in_graph.weights.copy_(state["weights"])

    def _is_propagation_due(self, dataset: LabeledTensors) -> bool:
        """Return whether to propagate now. Propagations are evenly spaced after the warm-up."""
        done = len(self.propagation_steps_)
        if not self.pseudo_label_weight or dataset.n_labeled == len(dataset):
            return False
        due_at = self.warm_up_fraction + (1 - self.warm_up_fraction) * done / self.n_propagations
        return done < self.n_propagations and self.schedule_.progress >= due_at

    def _refresh_pseudo_labels(self, dataset: LabeledTensors) -> None:
        """Give pseudo-labels to a fresh sample of the pool. Sampling bounds the graph's cost."""
        start = dataset.n_labeled
        dataset.resample_pool_front(self._n_graph_rows)
        pseudo = next(self._propagate(dataset))
        labels, weights = pseudo.labels[start:], pseudo.weights(self.confidence_weighting)[start:]
        in_graph = slice(start, start + len(labels))
        dataset.labels[in_graph] = torch.as_tensor(labels)
        dataset.weights[in_graph] = torch.as_tensor(weights)
        self.propagation_steps_.append(self.n_steps_)
        self.history.record("pseudo_label_confidence", float(pseudo.confidence[start:].mean()))
        self.module_.train()

    def _propagate(self, dataset: LabeledTensors) -> Iterator[PseudoLabels]:
        """Yield pseudo-labels for the rows in the graph, then for blocks of the rest."""
        n_labeled, n_rows = dataset.n_labeled, dataset.n_labeled + self._n_graph_rows
        rows = dataset.rows[:n_rows].to(self.device_)
        graph = EmbeddingGraph(self.module_, rows, self.n_neighbors, self.similarity_power)
        classes, labels = np.unique(dataset.labels[:n_labeled].cpu().numpy(), return_inverse=True)
        nodes = graph.node_of_row
        seeds = seed_scores(labels, nodes[:n_labeled], len(graph.nodes), self.balance_classes)
        scores = propagate(graph.edges, seeds, self.propagation_alpha)
        yield PseudoLabels.from_scores(scores[nodes], classes)
        for edges in graph.edges_from(dataset.rows[n_rows:]):
            yield PseudoLabels.from_scores(edges @ scores, classes)

    def pseudo_label(self, X: TableLike, y: np.ndarray | None) -> PseudoLabels:
        """Propagate the labels in `y` to every row of `X`, through the trained embedding.

        Rows past `max_graph_rows` take the scores of their nearest rows in the graph.

        Returns
        -------
        labels : ndarray of shape (n_rows,)
            -1 for a row that no label reached.
        confidence : ndarray of shape (n_rows,)
        """
        self.check_is_fitted()
        dataset, order = self._labeled_first(self._check_rows(X, min_rows=2), y)
        labels, confidence = map(np.concatenate, zip(*self._propagate(dataset), strict=True))
        labels[: dataset.n_labeled] = dataset.labels[: dataset.n_labeled].cpu().numpy()
        confidence[: dataset.n_labeled] = 1
        back = order.argsort()
        return PseudoLabels(labels[back], confidence[back])

    def batch_loss(self, batch: LabeledTensors, training: bool) -> Tensor:
        inputs, n_rows = self.module_.inputs, len(batch)
        clean = inputs(batch.rows)
        hidden = independent_masks(2 * n_rows, inputs.n_columns, self.mask_probability, clean)
        views = corrupted_inputs(inputs, batch.rows, hidden, self.corruption, self.noise_scale)
        stages = self.module_.stages()
        layer = self.mixup_layer
        if isinstance(layer, str):
            layer = int(torch.randint(len(stages), ()))
        for position, stage in enumerate(stages):
            views = stage(views)
            if position == layer and self.mixup_alpha:
                views = torch.cat([views[:n_rows], self._mixed(views[n_rows:], batch)])

        projections = self.heads_["projection"](views).view(2, n_rows, -1)
        loss = self._contrastive_loss(projections, batch, slice(batch.n_labeled))
        if self.propagation_steps_:
            pseudo = self._contrastive_loss(projections, batch, slice(batch.n_labeled, None))
            loss = loss + self.pseudo_label_weight * pseudo
        if self.reconstruction_weight:
            decoded = self.heads_["decoder"](views[:n_rows])
            error = self.heads_["reconstruction"](decoded, clean, batch.rows)
            loss = loss + self.reconstruction_weight * error
        return loss

    def _mixed(self, hidden: Tensor, batch: LabeledTensors) -> Tensor:
        """Return a layer's outputs, (n, width), each mixed with those of a partner row."""
        # Labelled and pseudo-labelled rows are kept apart, so that no true label is diluted.
        groups = 2 * batch.labels if self.mixup_within_class else torch.zeros_like(batch.labels)
        groups[batch.n_labeled :] += 1
        partners = partners_within_class(groups)
        return mix(hidden, partners, mixing_shares(hidden, self.mixup_alpha))

    def _contrastive_loss(self, projections: Tensor, batch: LabeledTensors, part: slice) -> Tensor:
        """Return the supervised contrastive loss of a part of the projections, (2, n, width)."""
        return supervised_contrastive(
            projections[:, part].flatten(0, 1),
            batch.labels[part].repeat(2),
            batch.weights[part].repeat(2),
            self.temperature,
            self.contrastive_denominator,
        )


def _check_labels(rows: np.ndarray, y: np.ndarray | None) -> np.ndarray:
    """Return `y` as class numbers, or raise if it does not hold at least two classes."""
    if y is None:
        raise ValueError("ContrastiveMixupNet requires y to be passed, but the target y is None.")
    labels = column_or_1d(y)
    check_consistent_length(rows, labels)
    if labels.dtype.kind not in "iu" or labels.min() < UNLABELED:
        raise ValueError(
            "y must hold class numbers from 0, and -1 for an unlabelled row. "
            f"Got {labels[:5].tolist()}."
        )
    if len(classes := np.unique(labels[labels != UNLABELED])) < 2:
        raise ValueError(f"y must hold at least 2 classes, but has {classes.tolist()}.")
    return labels.astype(np.int64)
