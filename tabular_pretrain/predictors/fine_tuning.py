"""The fit that `PretrainedClassifier` and `PretrainedRegressor` share."""

import os
import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._deadline import Deadline
from .._parameters import HELD_OUT_RULES, check_parameters
from ..nets.student import StudentNet
from ..preprocessing.front_end import apply_front_end
from ..transformers import MCLTransformer
from ..transformers.base import PretrainingTransformer
from ..transformers.caching import fit_net
from ..transformers.checkpoints import claim_folder, draw_seed
from .base import Predictor
from .distillation import Faculty
from .folds import Split, as_fold_numbers, informative, make_splits
from .labeled_input import LabeledInput
from .rows import Rows, Views
from .teachers import TEACHERS, Lesson
from .transfer import transfer_rows

_HANDED_DOWN = ("categorical_features", "device", "memory", "precision", "random_state", "verbose")
_POOL_CELLS_PER_SECOND = 100_000  # of `max_time`: about a tenth of what the front end can read
_MAX_TRANSFER_ROWS, _MAX_TRANSFER_CELLS = 30_000, 15_000_000
_MAX_ROWS_TO_KEEP_FEATURES = 10_000
_FEWEST_USEFUL_STEPS, _SECONDS_FOR_A_STUDENT = 20, 0.5
PRETRAINING_SHARE_OF_TIME = 0.35


def affordable_pool(pool: pd.DataFrame, deadline: Deadline, most: int) -> pd.DataFrame:
    """As much of the pool as there is time to read."""
    n_rows = deadline.affordable(_POOL_CELLS_PER_SECOND / pool.shape[1], 2000, most)
    if n_rows >= len(pool):
        return pool
    return pool.iloc[np.random.default_rng(0).choice(len(pool), n_rows, replace=False)]


class FineTuningPredictor(Predictor):
    """Pretrain, fit teachers, and fine-tune on their blend. A subclass deals with the target."""

    def __init__(
        self,
        *,
        transformer: Any = None,
        teachers: Any = "auto",
        cv: Any = "auto",
        categorical_features: Any = None,
        learning_rate: float = 0.004,
        batch_size: int = 256,
        max_steps: int | str = "auto",
        max_time: float | None = None,
        precision: str = "auto",
        device: str | torch.device = "auto",
        memory: Any = None,
        checkpoint: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.transformer = transformer
        self.teachers = teachers
        self.cv = cv
        self.categorical_features = categorical_features
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.max_time = max_time
        self.precision = precision
        self.device = device
        self.memory = memory
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose

    def _read_target(self, given: LabeledInput) -> tuple[np.ndarray, dict[str, Any]]:
        """Return class numbers or floats for `given.labels`, and attributes to keep."""
        raise NotImplementedError

    def _teach(
        self, lesson: Lesson, y: np.ndarray, fitted: dict[str, Any], deadline: Deadline
    ) -> Faculty:
        """Give `lesson` its targets, and fit the teachers. May add to `fitted`."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        X_unlabeled: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Any:
        """Pretrain the encoder, then fine-tune it.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The rows as they are: text, dates and missing values are fine.
        y : array of shape (n_samples,)
            A row whose label is missing joins the pool.
        X_unlabeled : DataFrame, array, UnlabeledRows or None
            The pool, with the columns of X.
        sample_weight : array of shape (n_samples,), or None
            Only their ratios matter. A labelled row of weight 0 is left out.
        groups : array of shape (n_samples,), or None
            The rows of a group are held out together.
        X_val, y_val, sample_weight_val : like X, y and sample_weight, or None
            Rows to hold out in place of the folds of `cv`. They weigh the teachers and calibrate
            the result, but nothing is trained on them.

        Returns
        -------
        self
        """
        check_parameters(self, self.get_params(deep=False), HELD_OUT_RULES)
        deadline = Deadline(self.max_time)
        self._check_one_target(y)
        transformer = self._make_transformer()
        is_frozen = isinstance(self.transformer, FrozenEstimator)
        given = LabeledInput.read(
            (X, y, sample_weight),
            (X_val, y_val, sample_weight_val),
            X_unlabeled,
            groups,
            type(self).__name__,
            transformer._schema if is_frozen else None,
        )
        values, fitted = self._read_target(given)
        claim_folder(self, given.train.X, given.train.pool, given.y)
        seed = draw_seed(self)
        n_train = len(given.train.X)
        if given.X_val is None:
            splits = make_splits(self.cv, given.train.X, values, given.groups, given.is_used, seed)
        else:
            splits = [(np.arange(n_train), np.arange(n_train, len(values)))]

        if given.X_val is None and get_tags(transformer).target_tags.required and not is_frozen:
            given = self._for_cross_fitting(transformer, given, splits)
        labeled, pool = self._pretrain(transformer, is_frozen, given, seed, deadline)
        splits = informative(splits, values)
        lesson = Lesson(labeled, np.empty((0, 0)), given.weights, n_train, splits, pool, seed)
        faculty = self._teach(lesson, values, fitted, deadline.share(0.5, _SECONDS_FOR_A_STUDENT))
        net = self._fine_tune(transformer, faculty, deadline)
        if net.n_steps_ < min(_FEWEST_USEFUL_STEPS, int(net.max_steps)):
            warnings.warn(
                f"max_time={self.max_time:.3g} left time for only {net.n_steps_} steps of "
                "fine-tuning, so the model has learned little. Give it more.",
                ConvergenceWarning,
                stacklevel=2,
            )

        # All at once, so that an interrupted fit leaves the old one whole.
        self.transformer_, self.net_, self.n_steps_ = transformer, net, net.n_steps_
        self.n_unlabeled_rows_ = len(pool)
        for name, value in fitted.items():
            setattr(self, name, value)
        shares = faculty.blend.weights / (faculty.blend.weights.sum() or 1)
        self.teacher_weights_ = pd.Series(shares, list(faculty.teachers), name="weight")
        return self

    def _make_transformer(self) -> Any:
        is_frozen = isinstance(self.transformer, FrozenEstimator)
        template = self.transformer.estimator if is_frozen else self.transformer
        if template is None:
            template = MCLTransformer()
        if not isinstance(template, PretrainingTransformer):
            raise ValueError(
                f"The 'transformer' parameter of {type(self).__name__} must be one of this "
                f"library's transformers, a FrozenEstimator of one, or None. Got {template!r}."
            )
        if not is_frozen and is_regressor(self) and get_tags(template).target_tags.required:
            raise ValueError(
                f"{type(template).__name__} needs classes. For a quantity, use MCLTransformer."
            )
        if not is_frozen:
            transformer, defaults = clone(template), type(template)().get_params()
            for name in _HANDED_DOWN:
                own = getattr(transformer, name)
                if (np.isscalar(own) and own == defaults[name]) or own is None:
                    transformer.set_params(**{name: getattr(self, name)})
            if self.checkpoint is not None and transformer.checkpoint is None:
                transformer.set_params(checkpoint=os.path.join(self.checkpoint, "transformer"))
            return transformer.set_params(passthrough="auto")
        check_is_fitted(template)
        if get_tags(template).target_tags.required:
            warnings.warn(
                f"The frozen {type(template).__name__} has seen labels. If they include those of "
                "X, probabilities will be overconfident, and cross-validated scores too good. "
                "Pass it unfrozen, or freeze an MCLTransformer.",
                stacklevel=3,
            )
        return template

    def _for_cross_fitting(
        self, transformer: Any, given: LabeledInput, splits: list[Split]
    ) -> LabeledInput:
        """An encoder that learns from labels must hold out rows as the teachers do."""
        if transformer.cv is None:
            raise ValueError(
                f"With cv=None, {type(transformer).__name__} memorises the labels by which the "
                "teachers are judged. Leave its cv on, or pass X_val and y_val."
            )
        groups = given.groups
        if groups is None and not isinstance(self.cv, str | Integral):
            groups = as_fold_numbers(splits, len(given.y))
        return replace(given, train=replace(given.train, groups=groups))

    def _pretrain(
        self, transformer: Any, is_frozen: bool, given: LabeledInput, seed: int, deadline: Deadline
    ) -> tuple[Rows, Rows]:
        """Fit the transformer, unless frozen. Return the labelled rows and a sample of the pool."""
        train = given.train
        if len(part := affordable_pool(train.pool, deadline, len(train.pool))) < len(train.pool):
            train = replace(train, pool=part, on_disk=None, n_rows_on_disk=0)
        order, n_columns = np.random.default_rng(0).permutation(len(train.pool)), train.X.shape[1]
        features = None
        if not is_frozen:
            if (share := deadline.share(PRETRAINING_SHARE_OF_TIME).max_time) is not None:
                transformer.max_time = min(share, transformer.max_time or share)
            features = transformer._fit_input(train)

        def compact(frame: pd.DataFrame) -> np.ndarray:
            if not len(frame):
                return np.empty((0, len(transformer.layout_.names)), np.float32)
            return apply_front_end(transformer.preprocessor_, frame)

        rows = compact(train.X)
        pool = compact(train.pool.iloc[order[: self._n_transfer_rows(len(rows), n_columns)]])
        views = Views(transformer, np.r_[rows, pool])
        if given.X_val is not None:
            rows = np.r_[rows, compact(given.X_val)]
        if features is not None:
            features = np.r_[features, views.features_of(rows[len(features) :])]
        elif len(rows) <= _MAX_ROWS_TO_KEEP_FEATURES:
            features = views.features_of(rows)
        return Rows(rows, views, features), Rows(pool, views)

    def _n_steps(self, n_labeled: int) -> int:
        if not isinstance(self.max_steps, str):
            return int(self.max_steps)
        return int(np.clip(1200 * (n_labeled / 400) ** 0.35, 400, 6000))

    def _n_transfer_rows(self, n_labeled: int, n_columns: int) -> int:
        n_shown = self._n_steps(n_labeled) * self.batch_size
        wanted = max(_MAX_TRANSFER_ROWS, 2 * n_labeled)
        return max(min(wanted, n_shown // 4, _MAX_TRANSFER_CELLS // n_columns), 100)

    def _fit_faculty(self, lesson: Lesson, deadline: Deadline) -> Faculty:
        names = list(TEACHERS if isinstance(self.teachers, str) else self.teachers)
        if self.teachers == "auto" and len(lesson.pool) < lesson.n_train:
            names.remove("propagation")  # labels need unlabelled rows to spread through
        return Faculty.fit(lesson, names, deadline, self.verbose)

    def _fine_tune(self, transformer: Any, faculty: Faculty, deadline: Deadline) -> StudentNet:
        lesson, layout = faculty.lesson, transformer.layout_
        n_rows = self._n_transfer_rows(lesson.n_train, len(layout.columns))
        n_rows = deadline.affordable(_POOL_CELLS_PER_SECOND * 5 / len(layout.columns), 1000, n_rows)
        labeled = lesson.rows[: lesson.n_train]
        rows = transfer_rows(labeled, lesson.pool, layout, n_rows, lesson.seed)
        targets = faculty.label(rows, deadline.share(0.3))
        net = StudentNet(
            encoder=transformer.net_.module_,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size,
            max_steps=self._n_steps(lesson.n_train),
            max_time=deadline.share(0.95).max_time,
            precision=self.precision,
            device=self.device,
            random_state=lesson.seed,
            verbose=self.verbose,
        )
        return fit_net(
            net, rows[: len(targets)], targets, None, None, self.checkpoint, "fine_tuning"
        )

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        rows = self.transformer_._compact_rows(X, type(self).__name__)
        return self.net_.decision_function(rows).astype(np.float64)
