"""scikit-learn's tree ensembles, on the plain columns."""

import math
from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

from ..training_set import FeatureRows
from .teacher import ScoreFunction, Teacher

_N_TREES = 150  # shared among the folds; more no longer steady the blend
_MOST_FOREST_ROWS = 10_000  # fully grown trees take memory for each row
_LEAST_WEIGHT_OF_A_LEAF = 0.1  # where the mean row weighs 1
# A booster takes this many times fewer and larger steps. The mean over the folds smooths them, or
# else the student does.
_SPEEDUP_IN_A_FOLD = 2.5
_SPEEDUP_OF_THE_FINAL_MODEL = 1.7
# Beyond these, boosting would take most of a fit. It grows a tree for each class in each round,
# and each tree reads every column.
_MOST_BOOSTED_CLASSES = 7
_MOST_BOOSTED_COLUMNS = 500


def make_booster(n_rows: int, has_classes: bool, seed: int) -> Any:
    """Return gradient boosting that is sized for the rows. Its defaults overfit a few hundred."""
    return (HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor)(
        max_iter=int(np.clip(22 * n_rows**0.25, 60, 300)),
        learning_rate=0.06,
        max_leaf_nodes=int(np.clip(0.9 * n_rows**0.38, 4, 63)),
        min_samples_leaf=int(np.clip(0.4 * n_rows**0.5, 1, 20)),
        max_features=0.4,
        max_bins=int(np.clip(n_rows // 6, 32, 255)),
        l2_regularization=1.0,
        early_stopping=False,
        random_state=seed,
    )


class _TreeTeacher(Teacher):
    """A teacher of trees, whose final model is the mean of the folds' models where possible."""

    has_jumps = True

    def fit(self) -> np.ndarray:
        if not self.data.folds.can_be_bagged:
            return super().fit()
        models, scores = self.fit_models([train for train, _ in self.data.folds.splits])

        def mean_of_folds(rows: FeatureRows) -> np.ndarray:
            soft_labels = [self.target.to_soft_labels(model(rows)) for model in models]
            return self.target.to_scores(np.mean(soft_labels, axis=0), floor=0)

        self.model = mean_of_folds
        return scores

    def _seed_for(self, train: np.ndarray) -> int:
        """Return a seed that differs between the folds, so that their mean gains from it."""
        return (self.data.seed + int(train.sum())) % 2**31


class BoostingTeacher(_TreeTeacher):
    """Histogram gradient boosting."""

    @property
    def is_suitable(self) -> bool:
        n_classes, n_columns = self.target.width, self.data.n_plain_columns
        return n_classes <= _MOST_BOOSTED_CLASSES and n_columns <= _MOST_BOOSTED_COLUMNS

    def fit_model(self, train: np.ndarray) -> ScoreFunction:
        data, target = self.data, self.target
        is_final, train = len(train) == data.folds.n_train, data.sample(train)
        booster = make_booster(len(train), target.is_categorical, self._seed_for(train))
        speedup = _SPEEDUP_OF_THE_FINAL_MODEL if is_final else _SPEEDUP_IN_A_FOLD
        booster.max_iter = round(booster.max_iter / speedup)
        booster.learning_rate *= speedup
        weights = data.weights[train] if np.ptp(data.weights) else None  # they make binning slow
        booster.fit(data.labeled[train].plain, target.sklearn_labels[train], weights)
        return lambda rows: target.to_scores(target.predict_soft_labels(booster, rows.plain))


class ForestTeacher(_TreeTeacher):
    """Extremely randomised trees, which regress the soft labels."""

    def fit_model(self, train: np.ndarray) -> ScoreFunction:
        data, target, train = self.data, self.target, self.data.sample(train, _MOST_FOREST_ROWS)
        columns, soft_labels = data.labeled[train].plain, target.soft_labels[train]
        n_forests = len(data.folds.splits) if data.folds.can_be_bagged else 3
        share_of_columns = 3 / columns.shape[1] ** 0.5 if target.is_categorical else 1
        forest = ExtraTreesRegressor(
            max(_N_TREES // n_forests, 10),
            max_features=min(share_of_columns, 0.5),
            min_samples_leaf=math.ceil(soft_labels.size / 100_000),  # a leaf stores every class
            # A leaf of one row would give that row's label, however little it weighs.
            min_weight_fraction_leaf=_LEAST_WEIGHT_OF_A_LEAF / len(train),
            random_state=self._seed_for(train),
        )
        trees = forest.fit(columns, soft_labels.reshape(-1, *target.shape), data.weights[train])

        def predict(rows: FeatureRows) -> np.ndarray:
            # The forest's own `predict` takes longer to dispatch a tree than the tree takes.
            total: Any = sum(tree.predict(rows.plain, check_input=False) for tree in trees)
            return target.to_scores(total.reshape(len(rows), -1) / len(trees))

        return predict
