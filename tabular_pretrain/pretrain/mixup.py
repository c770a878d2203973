"""Contrastive Mixup's two stages, and features of labelled rows that have not seen their labels."""

import math
from typing import cast

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..support.deadline import Deadline
from ..support.slicing import sample_rows
from ..tables.labels import class_codes
from .encoder import FittedEncoder
from .encoding import EncodedTable
from .fitting import fit_net
from .layers.encoder import RowEncoder
from .layers.features import Features, TwoStageFeatures
from .layers.propagation import UNLABELED, PseudoLabels
from .nets.contrastive_mixup import ContrastiveMixupNet
from .nets.mcl import MCLNet
from .nets.pretraining import BEFORE_LABELS
from .settings import PretrainingSettings

WHY_MIXUP_IS_LATE = (
    "Every row of the pool is read and given a pseudo-label, and every labelled row is in each "
    "graph, which cannot be cut short. Pass a sample of the pool, or use PretrainedClassifier, "
    "which samples by itself."
)
_FIRST_STAGE_SHARE_OF_TIME = 0.3  # about what it takes in a fit without a deadline
_PAIRS_PER_CELL = 40  # a graph compares this many pairs of rows in the time allowed for one cell
_FEWEST_GRAPH_ROWS = 100
_N_ROWS_TO_ALIGN = 4000  # of the pool, on which one net's embedding is mapped to another's
_RIDGE = 1e-2  # for that map, as a share of the mean variance
_SHARED_WITH_FIRST_STAGE = (
    "batch_size",
    "device",
    "hidden_layer_sizes",
    "layout",
    "numeric_encoding",
    "precision",
    "random_state",
    "verbose",
)


def train_mixup(encoded: EncodedTable, settings: PretrainingSettings) -> FittedEncoder:
    """Pretrain by MCL, unless `settings.start` is given, and then train on the classes."""
    assert settings.mixup is not None
    net, values = cast(ContrastiveMixupNet, settings.net), encoded.pretraining_values
    class_names, classes = class_codes(encoded.table.y)
    module, label_free = _first_stage(encoded, settings)

    net.encoder = module
    if net.max_time is not None:
        # What the first stage leaves is shared by this net and that of each fold.
        share = 1 - _FIRST_STAGE_SHARE_OF_TIME if settings.start is None else 1
        net.max_time = share * net.max_time / (1 + (settings.mixup.cv or 0))
        # Building a graph costs the square of its rows, and cannot be cut short.
        n_pairs = Deadline(net.max_time).affordable_rows(1 / _PAIRS_PER_CELL, 0, 10**12)
        net.max_graph_rows = min(net._n_graph_rows, math.isqrt(n_pairs) + _FEWEST_GRAPH_ROWS)
    X, y = with_unlabeled(encoded.labeled.values, classes, encoded.pool.values)
    net = fit_net(net, X, y, None, settings.memory, settings.checkpoint, "mixup")

    features: Features | TwoStageFeatures
    if label_free is None:
        features = net.make_features(values, settings.passthrough)
    else:
        features = TwoStageFeatures(module, label_free, net.make_features(values, False))
    guessed = net.pseudo_label(X, y) if len(encoded.pool) else PseudoLabels(y, np.ones(len(y)))
    labels, confidence = (each[len(classes) :] for each in guessed)
    pseudo_labels = pd.DataFrame(
        {"pseudo_label": pd.Categorical.from_codes(labels, class_names), "confidence": confidence},
        encoded.table.pool.index,
    )
    return FittedEncoder(
        encoded.front_end, net, features, encoded.n_pretraining_rows, pseudo_labels=pseudo_labels
    )


def with_unlabeled(
    labeled: np.ndarray, classes: np.ndarray, pool: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return X and y for a `ContrastiveMixupNet`: the labelled rows, and then the pool."""
    return np.r_[labeled, pool], np.r_[classes, np.full(len(pool), UNLABELED)]


def cross_fit(
    encoder: FittedEncoder,
    labeled: np.ndarray,
    classes: np.ndarray,
    pool: np.ndarray,
    held_out: list[np.ndarray],
    settings: PretrainingSettings,
) -> tuple[np.ndarray, list[ContrastiveMixupNet]]:
    """Train a net for each fold. Return the labelled rows' out-of-fold features, and the nets.

    `labeled` and `pool` are encoded rows, and `held_out` has the positions of each fold. Two nets
    do not share coordinates, so each fold's embedding is mapped to that of `encoder`.
    """
    features, kinds = encoder.features_of(labeled), encoder.features.kinds
    if not held_out:
        return features, []
    embedding = slice(-kinds.count(kinds[-1]), None)  # the last block, which has seen the labels
    anchors = np.r_[labeled, sample_rows(pool, _N_ROWS_TO_ALIGN)]
    final_embedding = encoder.features_of(anchors)[:, embedding].copy()
    nets: list[ContrastiveMixupNet] = []
    for number, test in enumerate(held_out):
        net, train_classes = clone(encoder.net), np.delete(classes, test)
        if len(np.unique(train_classes)) > 1:
            X, y = with_unlabeled(np.delete(labeled, test, axis=0), train_classes, pool)
            net = fit_net(net, X, y, None, settings.memory, settings.checkpoint, f"fold{number}")
        else:
            net.initialize(labeled)  # one class teaches nothing, so it stays as it was pretrained
        features[test, embedding] = align_embedding(
            net.transform(labeled[test]),
            source=net.transform(np.delete(anchors, test, axis=0)),
            target=np.delete(final_embedding, test, axis=0),
        )
        nets.append(net)
    return features, nets


def align_embedding(embedding: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Map an embedding from one net's coordinates to another's, by ridge regression.

    `source` and `target` are the two nets' embeddings of the same other rows.
    """
    center = source.mean(axis=0, dtype=np.float64)
    centered = source - center
    gram = centered.T @ centered
    gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().mean() + 1e-12
    mapping = np.linalg.solve(gram, centered.T @ target)
    return ((embedding - center) @ mapping + target.mean(axis=0)).astype(np.float32)


def _first_stage(
    encoded: EncodedTable, settings: PretrainingSettings
) -> tuple[RowEncoder, Features | None]:
    """Return an encoder that has seen no labels, and its features if the output includes them."""
    start, has_both = settings.start, settings.passthrough == "auto"
    if start is not None and isinstance(start.net, ContrastiveMixupNet):  # a warm start
        if not isinstance(start.features, TwoStageFeatures):
            raise ValueError(
                "warm_start needs the encoder as it was before it saw labels, which only a fit "
                "with passthrough='auto' keeps. Fit once with warm_start=False."
            )
        return start.features.pretrained, start.features.label_free if has_both else None
    net = _pretrain_by_mcl(encoded, settings) if start is None else start.net
    return net.module_, net.make_features(encoded.pretraining_values, "auto") if has_both else None


def _pretrain_by_mcl(encoded: EncodedTable, settings: PretrainingSettings) -> MCLNet:
    assert settings.mixup is not None
    mixup, values = cast(ContrastiveMixupNet, settings.net), encoded.pretraining_values
    shared = {name: getattr(mixup, name) for name in _SHARED_WITH_FIRST_STAGE}
    net = MCLNet(**shared, **BEFORE_LABELS, encoder=mixup.make_encoder())
    mixup._check_mixup_layer(net.initialize(values).module_)  # before any time is spent
    if not (n_steps := settings.mixup.pretraining_steps):
        return net
    net.max_steps = n_steps
    if n_steps == "auto" and not isinstance(mixup.max_steps, str):
        net.max_steps = min(3 * mixup.max_steps, net.n_steps_for(values, None))
    if mixup.max_time is not None:
        net.max_time = _FIRST_STAGE_SHARE_OF_TIME * mixup.max_time
    return fit_net(
        net, values, None, encoded.stream(), settings.memory, settings.checkpoint, "pretraining"
    )
