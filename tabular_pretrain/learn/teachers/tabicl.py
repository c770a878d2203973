"""The teacher that asks TabICL, a foundation model for tables (Qu et al., 2025).

TabICL is not trained on the labelled rows. It stores them as its context, and reads that context
again in each call of `predict`, which is where all its time goes.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib.util import find_spec
from time import monotonic
from typing import Any

import numpy as np
from sklearn.base import clone

from ...pretrain.layers.devices import seeded
from ...support.warning import warn_the_caller
from ..training_set import FeatureRows, TrainingSet
from .own import summarize_error, warn_of_ignored_weights
from .teacher import OutOfTime, ScoreFunction, Teacher

TABICL = "tabicl"
_N_PARTS = 5  # of the training rows, each of which one context leaves out
_N_ROWS_TO_TIME = 100
# Besides the held-out rows and one job of the transfer set, a fit asks about this many rows, to
# compare the labelled rows with the pool and to test the student.
_N_FURTHER_ROWS = 6500
# With a context of this many rows, attention costs as much as the rest of the published network.
_ROWS_THAT_DOUBLE_THE_COST = 2000


def is_tabicl(teacher: Any) -> bool:
    """Return whether an item of `teachers` is TabICL's name, or one of its estimators."""
    if isinstance(teacher, str):
        return teacher == TABICL
    package = sys.modules.get("tabicl")  # whoever holds an estimator has imported it
    kinds = (package.TabICLClassifier, package.TabICLRegressor) if package else ()
    return isinstance(teacher, kinds)


def check_tabicl(teacher: Any) -> None:
    """Raise if the package is missing, or the checkpoint that the user's estimator names."""
    if isinstance(teacher, str):
        if not find_spec("tabicl"):
            raise ImportError(
                "The teacher 'tabicl' needs the package tabicl: run `pip install tabicl`, or "
                "install this package with its extra `tabicl`."
            )
    # TabICL would answer a mistyped path by downloading its weights there.
    elif teacher.model_path is not None and not os.path.isfile(teacher.model_path):
        raise FileNotFoundError(
            f"The model_path of {type(teacher).__name__}, '{teacher.model_path}', is not a file. "
            "Name a checkpoint, or leave model_path out to have the published one downloaded."
        )


class TabICLTeacher(Teacher):
    """TabICL, on the encoded rows. Given the frame, it would silently drop any dates.

    `asked` is the item of `teachers` for which `is_tabicl` holds.
    """

    has_jumps = True
    manages_threads = True
    rows_per_job = 4096  # each job pays for reading all the contexts again

    def __init__(self, data: TrainingSet, asked: Any, name: str) -> None:
        super().__init__(data)
        self.name = name
        self.estimator = _published_model(data) if isinstance(asked, str) else clone(asked)
        if self.estimator.random_state is None:
            self.estimator.set_params(random_state=data.seed)

    def fit(self) -> np.ndarray:
        warn_of_ignored_weights(self.data, self.name)
        if self.data.deadline.max_time is not None:
            self._shrink_to_deadline()
        scores = [self.target.soft_labels[:0]]
        for train, test in self.data.folds.splits:
            self.check_time()
            scores.append(self.fit_model(train)(self.data.labeled[test]))
        self.model = self._model_that_never_looks_up()
        return np.vstack(scores)

    def fit_model(self, train: np.ndarray) -> ScoreFunction:
        return partial(self._scores, self._with_context(self.data.sample(train)))

    def _scores(self, estimator: Any, rows: FeatureRows) -> np.ndarray:
        with self._naming_failures():
            return self.target.to_scores(self.target.predict_soft_labels(estimator, rows.values))

    def check_time(self) -> None:
        if self.data.deadline.has_passed:
            self._give_up()

    def _give_up(self) -> None:
        """Leave the blend for lack of time, and say so, unless this teacher is required."""
        if not self.is_required:
            warn_the_caller(
                f"The teacher {self.name} was left out, since max_time is too short for it. Give "
                "the fit more time, or a GPU."
            )
            raise OutOfTime

    def _with_context(self, context: np.ndarray, **changes: Any) -> Any:
        """Return a copy of the estimator that holds these labelled rows."""
        estimator = clone(self.estimator).set_params(**changes)
        X, y = self.data.labeled.values[context], self.target.sklearn_labels[context]
        with self._naming_failures(), seeded(self.data.seed, "cpu"):  # it draws random numbers
            return estimator.fit(X, y)

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        """Turn any error in a block into one that names this teacher and the likely remedy."""
        try:
            yield
        except Exception as error:  # the hub, torch and TabICL each raise their own kinds
            kind = "classifier" if self.target.is_categorical else "regressor"
            raise ValueError(
                f"The teacher {self.name} failed ({summarize_error(error)}). It needs the "
                f"checkpoint of a {kind}. To use a local one, put "
                f"{type(self.estimator).__name__}(model_path=...) in teachers."
            ) from error

    def _model_that_never_looks_up(self) -> ScoreFunction:
        """Return a model that answers for each row from a context without that row's origin.

        With a labelled row in its context, TabICL may just repeat its label for that row and for
        those invented near it. The student would then learn the noise in the labels.
        """
        train = self.data.train
        part_of = np.random.default_rng(self.data.seed).permutation(len(train)) % _N_PARTS
        model_without = cache(lambda part: self.fit_model(train[part_of != part]))

        def predict(rows: FeatureRows) -> np.ndarray:
            parts = np.full(len(rows), -1)  # no part has this number, so the context is whole
            if rows.origins is not None:
                has_origin = rows.origins < len(train)
                parts[has_origin] = part_of[rows.origins[has_origin]]
            scores = np.empty((len(rows), self.target.width))
            for part in np.unique(parts):
                scores[parts == part] = model_without(part)(rows[parts == part])
            return scores

        return predict

    def _shrink_to_deadline(self) -> None:
        """Time TabICL on a few rows, and keep as many members of its ensemble as time allows."""
        data = self.data
        few = data.sample(data.train, _N_ROWS_TO_TIME)
        single = self._with_context(few, n_estimators=1, kv_cache=False)
        for _ in range(2):  # the first call warms the device up
            start = monotonic()
            self._scores(single, data.labeled[few])
        seconds_per_row = (monotonic() - start) / (2 * len(few))

        n_context = len(data.sample(data.train))
        n_calls = len(data.folds.splits) + 2 * (_N_PARTS + 1)
        n_asked = len(data.folds.held_out) + self.rows_per_job + _N_FURTHER_ROWS
        n_rows = (n_calls * n_context + n_asked) * (1 + n_context / _ROWS_THAT_DOUBLE_THE_COST)
        n_members = int(data.deadline.seconds_left / max(n_rows * seconds_per_row, 1e-9))
        if not n_members:
            self._give_up()
        self.estimator.set_params(n_estimators=min(max(n_members, 1), self.estimator.n_estimators))


def _published_model(data: TrainingSet) -> Any:
    """Return TabICL with its published weights, which its first `fit` downloads."""
    from tabicl import TabICLClassifier, TabICLRegressor

    cls = TabICLClassifier if data.target.is_categorical else TabICLRegressor
    return cls(device=data.device, random_state=data.seed)
