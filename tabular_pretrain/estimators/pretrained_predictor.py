"""The parameters and the `fit` that `PretrainedClassifier` and `PretrainedRegressor` share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self, cast

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ..learn.labels import GivenLabels, read_labeled_table
from ..learn.learn import learn
from ..learn.settings import Settings, StudentSettings
from ..learn.student_net import StudentNet
from ..learn.teachers import TEACHERS_RULE, check_teachers, own_teachers
from ..learn.teachers.own import names_of
from ..learn.teachers.tabicl import TABICL
from ..model.targets.target import Target
from ..model.training_only import AidedStudent
from ..pretrain.checkpoint_folder import claim_folder, draw_seed
from ..pretrain.encoder import FittedEncoder
from ..pretrain.nets.pretraining import BEFORE_LABELS
from ..pretrain.settings import PretrainingSettings
from ..support.deadline import Deadline
from ..support.parameters import HELD_OUT_RULES, check_parameters
from ..support.parts import State
from ..support.types import Cache, Columns, FilePath, Seed, Splitter, TableLike, Vector
from ..support.warning import warn_the_caller
from ..tables.lost_columns import lost_columns
from ..tables.table import Table
from ..tables.text_budget import WHY_AN_ENCODER_IS_LATE
from ..tables.unlabeled import PoolLike
from .mcl import MCLTransformer
from .mixup_transformer import ContrastiveMixupTransformer
from .predictor import Predictor, can_start_warm
from .transformer import PretrainingTransformer, frozen_encoder

# The transformer takes these from the predictor, unless it sets its own.
_HANDED_DOWN = (
    "categorical_features",
    "device",
    "memory",
    "precision",
    "random_state",
    "text_encoder",
    "text_features",
    "training_only_features",
    "verbose",
)
# From this many columns on, pretraining takes every step that it may, so only a larger batch
# teaches it more.
_WIDE = 128
_WHY_OWN_TEACHERS_ARE_LATE = (
    "Your own teachers cannot be cut short, nor can TabICL if it is the only one. Give them less "
    "to do, or fewer folds in cv."
)


@dataclass(kw_only=True, repr=False, eq=False)
class PretrainedPredictor(Predictor):
    """A predictor that distils teachers into a pretrained encoder.

    A subclass gives `_read_target`, which says what kind of target it learns, and `predict`.
    """

    own_rules: ClassVar = {"teachers": TEACHERS_RULE}

    transformer: PretrainingTransformer | FrozenEstimator | None = None
    teachers: str | Sequence[str | BaseEstimator] = "auto"
    cv: Splitter = "auto"
    categorical_features: Columns | None = None
    text_features: Columns | str | None = "auto"
    text_encoder: FilePath | BaseEstimator | None = None
    training_only_features: Columns | None = None
    learning_rate: float = StudentSettings.learning_rate
    batch_size: int = StudentSettings.batch_size
    max_steps: int | str = "auto"
    max_time: float | None = None
    warm_start: bool = False
    precision: str = "auto"
    device: str | torch.device = "auto"
    memory: Cache | None = None
    checkpoint: FilePath | None = None
    random_state: Seed = None
    verbose: int = 0

    def fit(
        self,
        X: TableLike,
        y: Vector,
        X_unlabeled: PoolLike | None = None,
        *,
        sample_weight: Vector | None = None,
        groups: Vector | None = None,
        X_val: TableLike | None = None,
        y_val: Vector | None = None,
        sample_weight_val: Vector | None = None,
    ) -> Self:
        """Pretrain the encoder, and then fine-tune it.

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
        check_teachers(self.teachers, is_classifier(self))
        deadline, name = Deadline(self.max_time), type(self).__name__
        last = self._last_encoder(X, X_unlabeled)
        fitted = frozen_encoder(self.transformer) or last
        table, labels = read_labeled_table(
            name,
            self._read_target,
            X,
            y,
            X_unlabeled,
            sample_weight=sample_weight,
            groups=groups,
            X_val=X_val,
            y_val=y_val,
            sample_weight_val=sample_weight_val,
            schema=fitted.schema if fitted else None,
            training_only_features=self._training_only_features,
        )
        claim_folder(self, table.X, table.pool, table.y, *table.training_only_frames)
        transformer, pretraining = self._choose_pretraining(table, last)
        settings = Settings(
            pretraining=pretraining,
            cv=self.cv,
            teachers=self.teachers,
            student=StudentSettings(
                learning_rate=self.learning_rate,
                batch_size=self.batch_size,
                max_steps=self.max_steps,
                is_warm=last is not None and pretraining.start is not None,
                precision=self.precision,
                device=self.device,
                checkpoint=self.checkpoint,
            ),
            seed=draw_seed(self),
            max_time=deadline.max_time,
            verbose=self.verbose,
        )
        self._keep(transformer, learn(table, labels, settings))
        if own_teachers(self.teachers) or TABICL in self.teachers:
            deadline.warn_if_missed(name, _WHY_OWN_TEACHERS_ARE_LATE)
        elif transformer.text_encoder is not None:
            deadline.warn_if_missed(name, WHY_AN_ENCODER_IS_LATE)
        return self

    @property
    def net_(self) -> StudentNet:
        student = self._fitted.student
        return cast(StudentNet, student.student if isinstance(student, AidedStudent) else student)

    @property
    def n_steps_(self) -> int:
        return self.net_.n_steps_

    @property
    def n_unlabeled_rows_(self) -> int:
        return self._fitted.n_pool_rows

    @property
    def teacher_weights_(self) -> pd.Series:
        return self._fitted.teacher_weights.copy()

    def to_state(self) -> State:
        """Record a user's teacher by its name, so that the file does not need its package."""
        state = super().to_state()
        if own_teachers(self.teachers):
            state["parameters"]["teachers"] = names_of(list(self.teachers))
        return state

    def _read_target(self, given: GivenLabels) -> Target:
        raise NotImplementedError

    @property
    def _training_only_features(self) -> Columns | None:
        """Return the predictor's own, or else those of a transformer that it will fit."""
        own = self.training_only_features
        if own is None and isinstance(self.transformer, PretrainingTransformer):
            return self.transformer.training_only_features
        return own

    def _choose_pretraining(
        self, table: Table, last: FittedEncoder | None
    ) -> tuple[PretrainingTransformer, PretrainingSettings]:
        """Return the future `transformer_`, and what is left of its fit for `learn` to do."""
        transformer = make_transformer(self, table.X.shape[1])
        if transformer._is_fitted:
            if lost := lost_columns(transformer._front_end, table.X):
                warn_the_caller(
                    f"The columns {lost[:10]} hold values in X that the frozen transformer cannot "
                    "tell apart, or missing ones that it cannot flag, so the model cannot learn "
                    "what those say. Fit it on rows like these."
                )
            return transformer, PretrainingSettings(
                transformer.net_,
                start=transformer._fitted,
                # These only say how to read any training-only columns.
                categorical_features=self.categorical_features,
                text_features=self.text_features,
            )
        if last is None or not can_start_warm(last, table.X):
            last = None
        elif isinstance(self.transformer_, ContrastiveMixupTransformer):
            # It has memorised the earlier labels, so only its first stage is kept.
            transformer = clone(self.transformer_)
        else:
            return self.transformer_, PretrainingSettings(last.net, start=last)

        settings = transformer._pretraining_settings(table)
        if settings.mixup is not None and settings.mixup.cv is None and table.X_val is None:
            raise ValueError(
                f"With cv=None, {type(transformer).__name__} memorises the labels by which the "
                "teachers are judged. Leave its cv on, or pass X_val and y_val."
            )
        return transformer, replace(settings, start=settings.start or last)


def make_transformer(predictor: PretrainedPredictor, n_columns: int) -> PretrainingTransformer:
    """Return the predictor's frozen transformer, or else a clone that has taken its settings."""
    given = predictor.transformer
    template = given.estimator if isinstance(given, FrozenEstimator) else given
    if template is None:
        batch_size = 96 if n_columns < _WIDE else 128
        template = MCLTransformer(hidden_layer_sizes="auto", batch_size=batch_size, **BEFORE_LABELS)
    if not isinstance(template, PretrainingTransformer):
        raise ValueError(
            f"The 'transformer' parameter of {type(predictor).__name__} must be one of this "
            f"library's transformers, a FrozenEstimator of one, or None. Got {template!r}."
        )
    has_labeled_encoder = isinstance(template, ContrastiveMixupTransformer)
    if isinstance(given, FrozenEstimator):
        check_is_fitted(template)
        if has_labeled_encoder:
            warn_the_caller(
                f"The frozen {type(template).__name__} has seen labels. If they include those of "
                "X, probabilities will be overconfident, and cross-validated scores too good. "
                "Pass it unfrozen, or freeze an MCLTransformer."
            )
        return template
    if has_labeled_encoder and is_regressor(predictor):
        raise ValueError(
            f"{type(template).__name__} needs classes. For a quantity, use MCLTransformer."
        )
    transformer, defaults = clone(template), type(template)().get_params()
    for name in filter(defaults.__contains__, _HANDED_DOWN):
        own = getattr(transformer, name)
        if (np.isscalar(own) and own == defaults[name]) or own is None:
            transformer.set_params(**{name: getattr(predictor, name)})
    if predictor.checkpoint is not None and transformer.checkpoint is None:
        transformer.set_params(checkpoint=os.path.join(predictor.checkpoint, "transformer"))
    check_parameters(transformer, transformer.get_params(deep=False))
    not_fine_tuned = {"fine_tune": False} if "fine_tune" in defaults else {}
    return transformer.set_params(passthrough="auto", **not_fine_tuned)
