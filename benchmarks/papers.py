"""The papers' experiments: their settings, and the figures that they report."""

import copy
import math
from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from torch import nn

from tabular_pretrain import (
    AMCLTransformer,
    ContrastiveMixupClassifier,
    ContrastiveMixupTransformer,
    DAETransformer,
    MCLTransformer,
    PretrainedClassifier,
    PretrainedRegressor,
    VIMETransformer,
)
from tabular_pretrain.learn.teachers.mixup import MixupPredictorNet
from tabular_pretrain.pretrain.layers.encoder import MLP
from tabular_pretrain.pretrain.layers.inference import in_blocks

from .scoring import (
    learned_features,
    plain_features,
    predictor_scores,
    with_head,
    with_tuned_linear_head,
)


def _plain(task):
    is_image = task.X.shape[1] == 784
    return plain_features(task, MinMaxScaler() if is_image else None)


def linear(task):
    return with_tuned_linear_head(task, *_plain(task))


def boosting(task):
    cls = HistGradientBoostingRegressor if task.is_regression else HistGradientBoostingClassifier
    head = cls(learning_rate=0.05, max_leaf_nodes=8, min_samples_leaf=8, max_bins=32)
    return with_head(head.set_params(random_state=task.seed), task, *_plain(task))


def mlp(task):
    settings = {"hidden_layer_sizes": (100, 100), "alpha": 1.0, "random_state": task.seed}
    if task.is_regression:
        head = TransformedTargetRegressor(MLPRegressor(**settings), transformer=StandardScaler())
    else:
        head = MLPClassifier(**settings)
    return with_head(head, task, *_plain(task))


def embedding(cls, task, **parameters):
    return with_tuned_linear_head(task, *learned_features(task, cls(**parameters)))


PURE = {"passthrough": False, "numeric_encoding": "standard", "max_steps": 1000}
THESIS = PURE | {"mask_probability": 0.5, "corruption": "zero", "reconstruction_weight": 0}
THESIS_AMCL = THESIS | {"straight_through": False, "mask_shrinkage": 0, "mask_learning_rate": 0.008}


def thesis_mcl(**changes):
    return partial(embedding, MCLTransformer, **THESIS | changes)


def n_steps_in(n_passes, task):
    """Return the steps of so many passes over the labelled rows, which are half of each batch."""
    return n_passes * math.ceil(len(task.y) / (MIXUP_RECIPE["batch_size"] // 2))


def mixup(task, n_passes=50, **changes):
    parameters = MIXUP_RECIPE | {"max_steps": n_steps_in(n_passes, task)} | changes
    return predictor_scores(ContrastiveMixupClassifier, task, **parameters)


def mixup_by_hand(task, fine_tune, n_pool_rows=None):
    """Train the recipe's predictor in ways that `ContrastiveMixupClassifier` does not offer."""
    parameters = MIXUP_RECIPE | {"max_steps": n_steps_in(50, task), "random_state": task.seed}
    transformer = ContrastiveMixupTransformer(**parameters).fit(task.X, task.y, task.pool)
    encoder, guessed = transformer._fitted, transformer.pseudo_labels_.cat.codes.to_numpy()
    used = np.flatnonzero(guessed >= 0)[:n_pool_rows]
    classes = np.r_[transformer.classes_.searchsorted(task.y), guessed[used]]
    weights = np.r_[np.ones(len(task.y)), transformer.pseudo_label_confidence_.iloc[used]]
    predictor = MixupPredictorNet(
        n_classes=len(transformer.classes_),
        n_labeled=len(task.y),
        mixup_alpha=transformer.mixup_alpha,
        hidden_layer_sizes=(100, 100),
        **{name: parameters[name] for name in ("batch_size", "max_steps", "random_state")},
    )
    frames = pd.concat([task.X, task.pool.iloc[used]]), task.X_test
    rows, test_rows = (encoder.front_end.encode(each).values for each in frames)
    if fine_tune:  # the predictor's layers go on top of the encoder's, and all are trained
        whole = copy.deepcopy(encoder.module)
        whole.encoder.extend(MLP.from_sizes(whole.n_outputs, predictor.hidden_layer_sizes))
        whole.n_outputs = predictor.hidden_layer_sizes[-1]
        predictor.set_params(encoder=whole, learning_rate=transformer.learning_rate)
    else:
        rows, test_rows = encoder.features_of(rows), encoder.features_of(test_rows)
    predictor.fit(rows, np.c_[classes, weights])
    network = nn.Sequential(predictor.module_, predictor.heads_["classes"]).eval()
    predicted = transformer.classes_[in_blocks(network, test_rows, predictor.device_).argmax(1)]
    return {"error": np.mean(predicted != task.y_test)}


def default_predictor(task):
    return predictor_scores(
        PretrainedRegressor if task.is_regression else PretrainedClassifier, task
    )


NONE = np.nan

# Bishop (2021), tables 3.1, 3.2 and 4.1. Method: (ours, the thesis's figure on each table).
THESIS_TABLES = ("mnist", "adult", "wine_quality_white")
THESIS_ROWS = {
    "Linear model": (linear, (84.0, 87.0, 0.0836)),
    "Boosting": (boosting, (78.0, 84.0, 0.0888)),
    "MLP": (mlp, (83.4, 86.6, 0.0845)),
    "DAE": (partial(embedding, DAETransformer, **PURE, corruption="zero"), (86.4, 87.6, 0.0809)),
    "VIME": (partial(embedding, VIMETransformer, **PURE), (86.0, 87.2, 0.0816)),
    "Noise": (thesis_mcl(corruption="gaussian", mask_probability=1), (85.4, 85.8, 0.0817)),
    "CutMix": (thesis_mcl(corruption="cutmix"), (86.0, 85.6, 0.0811)),
    "MCL": (thesis_mcl(), (89.6, 88.4, 0.0782)),
    "MCL, complementary": (thesis_mcl(masking="complementary"), (89.2, 80.0, 0.0855)),
    "MCL, latent": (thesis_mcl(masking="latent"), (NONE,) * 3),
    "AMCL": (partial(embedding, AMCLTransformer, **THESIS_AMCL), (89.6, 89.2, 0.0775)),
    "MCL at our defaults": (partial(embedding, MCLTransformer), (NONE,) * 3),
    "Our default predictor": (default_predictor, (NONE,) * 3),
}

# Its figure 3.3, on adult.
SWEEP_ROWS = {
    f"p = {probability}": (thesis_mcl(mask_probability=probability), (NONE,))
    for probability in (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
}

# Darabi et al. (2021), with the settings of the authors' MNIST configuration.
MIXUP_RECIPE = PURE | {
    "batch_size": 256,
    "max_graph_rows": 10_000,
    "pretraining_steps": 0,
    "mask_probability": 0,
    "cv": None,
    "mixup_layer": 0,
    "reconstruction_weight": 0.25,
    "n_neighbors": 3,
    "propagation_alpha": 0.99,
    "balance_classes": True,
    "warm_up_fraction": 0.6,
    "n_propagations": 4,
}
MIXUP_TABLES = ("mnist", "adult")
MIXUP_ROWS = {
    "Logistic regression": (linear, (90.12, 82.41)),
    "MLP": (mlp, (93.69, 83.19)),
    "Paper's recipe": (mixup, (97.58, 85.42)),
    "... no pseudo-labels": (partial(mixup, pseudo_label_weight=0), (95.82, 85.16)),
    "... mixing across classes": (partial(mixup, mixup_within_class=False), (96.60, 84.33)),
    "Our defaults": (partial(predictor_scores, ContrastiveMixupClassifier), (NONE, NONE)),
}

# Changes to that recipe, which show why it falls short of the paper's figures.
CHANGES = {
    "Fine-tuned encoder": partial(mixup_by_hand, fine_tune=True, n_pool_rows=5000),
    "Whole pool": partial(mixup_by_hand, fine_tune=False),
    "Fine-tuned encoder and whole pool": partial(mixup_by_hand, fine_tune=True),
    "5 passes": partial(mixup, n_passes=5),
}
CHANGE_ROWS = {name: (method, (NONE, NONE)) for name, method in CHANGES.items()}
