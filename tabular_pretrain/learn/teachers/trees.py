"""scikit-learn's tree ensembles, on the plain columns."""

import math
from functools import partial
from time import monotonic
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

from ...support.deadline import Deadline
from ..rows import FeatureRows
from .teacher import Model, Teacher

_N_TREES = 150  # shared by the folds; more no longer steady the blend
_MAX_FOREST_ROWS = 10_000  # fully grown trees take memory by the row
# A booster's rounds are that many times fewer and larger. A bag, or else the student, smooths them.
_SPEEDUP_IN_A_FOLD, _SPEEDUP_OF_THE_FINAL = 2.5, 1.7
_MAX_BOOSTED_CLASSES, _MAX_BOOSTED_COLUMNS = 7, 500  # beyond, it would take most of a fit
_CELLS_PER_SECOND = 300_000  # on a slow core
_LEAST_WEIGHT_OF_A_LEAF = 0.1  # where the mean row has 1


def make_booster(n_rows: int, has_classes: bool, seed: int) -> Any:
    """Gradient boosting whose size suits the number of rows; its defaults overfit a few hundred."""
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


def _grow(model: BaseEstimator, size: str, deadline: Deadline, *data: np.ndarray) -> Any:
    """Fit an ensemble with as many of its members as there is time for."""
    wanted, n_first = model.get_params()[size], 5
    if deadline.max_time is None:
        return model.fit(*data)
    start = monotonic()
    model.set_params(**{size: n_first}, warm_start=True).fit(*data)
    per_second = 0.8 * n_first / max(monotonic() - start, 1e-6)
    if n_more := deadline.affordable(per_second, 0, wanted - n_first):
        model.set_params(**{size: n_first + n_more}).fit(*data)
    return model


class _TreeTeacher(Teacher):
    """Where the folds allow it, the mean of their small ensembles is the final one."""

    has_jumps = True

    @property
    def is_bagged(self) -> bool:
        return self.data.folds.can_be_bagged

    def fit(self, deadline: Deadline) -> np.ndarray:
        if not self.is_bagged:
            return super().fit(deadline)
        models, scores = self.fit_models([train for train, _ in self.data.folds.splits], deadline)

        def mean(rows: FeatureRows) -> np.ndarray:
            means = [self.target.means_of(model(rows)) for model in models]
            return self.target.scores_of(np.mean(means, axis=0), floor=0)

        self.model = mean
        return scores

    def _seed_for(self, train: np.ndarray) -> int:
        """Another for each member of a bag."""
        return (self.data.seed + int(train.sum())) % 2**31

    def _sample(self, train: np.ndarray, deadline: Deadline, most: int) -> np.ndarray:
        per_second = _CELLS_PER_SECOND / self.data.n_columns
        return self.data.sample(train, deadline.affordable(per_second, 400, most))


class BoostingTeacher(_TreeTeacher):
    @property
    def is_suitable(self) -> bool:
        """It grows a tree for each class in each round, and each tree reads every column."""
        n_classes, n_columns = self.target.width, self.data.n_columns
        return n_classes <= _MAX_BOOSTED_CLASSES and n_columns <= _MAX_BOOSTED_COLUMNS

    def fit_model(self, train: np.ndarray, deadline: Deadline) -> Model:
        is_final = len(train) == self.data.folds.n_train
        data, train = self.data, self._sample(train, deadline, len(train))
        booster = make_booster(len(train), self.target.is_categorical, self._seed_for(train))
        speedup = _SPEEDUP_OF_THE_FINAL if is_final else _SPEEDUP_IN_A_FOLD
        booster.max_iter = round(booster.max_iter / speedup)
        booster.learning_rate *= speedup
        given = [data.rows[train].plain, self.target.for_estimators[train]]
        if np.ptp(data.weights):  # binning with weights is far slower
            given.append(data.weights[train])
        return partial(self._predict, _grow(booster, "max_iter", deadline, *given))

    def _predict(self, booster: BaseEstimator, rows: FeatureRows) -> np.ndarray:
        return self.target.scores_of(self.target.means_by(booster, rows.plain))


class ForestTeacher(_TreeTeacher):
    def fit_model(self, train: np.ndarray, deadline: Deadline) -> Model:
        data, train = self.data, self._sample(train, deadline, _MAX_FOREST_ROWS)
        columns, targets = data.rows[train].plain, self.target.means[train]
        n_trees = _N_TREES // max(len(data.folds.splits) if self.is_bagged else 0, 3)
        share_of_columns = 3 / columns.shape[1] ** 0.5 if self.target.is_categorical else 1
        forest = ExtraTreesRegressor(
            max(n_trees, 10),
            max_features=min(share_of_columns, 0.5),
            min_samples_leaf=math.ceil(targets.size / 100_000),  # a leaf stores every class
            # A leaf of one row would give its label, however little that weighs.
            min_weight_fraction_leaf=_LEAST_WEIGHT_OF_A_LEAF / len(train),
            random_state=self._seed_for(train),
        )
        y = targets.reshape(-1, *self.target.shape)
        forest = _grow(forest, "n_estimators", deadline, columns, y, data.weights[train])
        return partial(self._predict, forest.estimators_)

    def _predict(self, trees: list[Any], rows: FeatureRows) -> np.ndarray:
        """The forest's own `predict` spends longer on dispatching a tree than the tree takes."""
        total: Any = sum(tree.predict(rows.plain, check_input=False) for tree in trees)
        return self.target.scores_of(total.reshape(len(rows), -1) / len(trees))
