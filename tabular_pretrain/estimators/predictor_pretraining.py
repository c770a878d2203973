"""A predictor's first stage: its transformer, and the rows as that one reads them."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from ..learn.folds import Folds
from ..learn.labels import LabeledInput
from ..learn.plan import PRETRAINING_SHARE_OF_TIME
from ..learn.reading import CompactRows, HeldOutFeatures, training_set_of
from ..learn.teachers.choice import own_ones
from ..learn.training_set import TrainingSet
from ..pretrain.encoder import FittedEncoder
from ..pretrain.encoding import EncodedRows
from ..pretrain.nets.pretraining import BEFORE_LABELS
from ..support.deadline import Deadline
from ..support.parameters import check_parameters
from ..support.types import FilePath
from ..support.warning import warn_the_caller
from ..tables.frames import Schema
from ..tables.lost_columns import lost_columns
from ..tables.table import Table
from .mcl import MCLTransformer
from .mixup_transformer import ContrastiveMixupTransformer
from .transformer import PretrainingTransformer

_HANDED_DOWN = (
    "categorical_features",
    "device",
    "memory",
    "precision",
    "random_state",
    "text_encoder",
    "text_features",
    "verbose",
)
_WIDE = 128  # columns; such a table takes every step that it may, so only larger ones teach more


def make_transformer(predictor: BaseEstimator, n_columns: int) -> PretrainingTransformer:
    """The frozen one, or else a clone that has taken the predictor's settings."""
    is_frozen = isinstance(predictor.transformer, FrozenEstimator)
    template = predictor.transformer.estimator if is_frozen else predictor.transformer
    if template is None:
        template = MCLTransformer(batch_size=96 if n_columns < _WIDE else 128, **BEFORE_LABELS)
    if not isinstance(template, PretrainingTransformer):
        raise ValueError(
            f"The 'transformer' parameter of {type(predictor).__name__} must be one of this "
            f"library's transformers, a FrozenEstimator of one, or None. Got {template!r}."
        )
    if not is_frozen and is_regressor(predictor) and get_tags(template).target_tags.required:
        raise ValueError(
            f"{type(template).__name__} needs classes. For a quantity, use MCLTransformer."
        )
    if not is_frozen:
        transformer, defaults = clone(template), type(template)().get_params()
        for name in filter(defaults.__contains__, _HANDED_DOWN):
            own = getattr(transformer, name)
            if (np.isscalar(own) and own == defaults[name]) or own is None:
                transformer.set_params(**{name: getattr(predictor, name)})
        if predictor.checkpoint is not None and transformer.checkpoint is None:
            transformer.set_params(checkpoint=os.path.join(predictor.checkpoint, "transformer"))
        check_parameters(transformer, transformer.get_params(deep=False))
        inert = {"fine_tune": False} if "fine_tune" in defaults else {}
        return transformer.set_params(passthrough="auto", **inert)
    check_is_fitted(template)
    if get_tags(template).target_tags.required:
        warn_the_caller(
            f"The frozen {type(template).__name__} has seen labels. If they include those of "
            "X, probabilities will be overconfident, and cross-validated scores too good. "
            "Pass it unfrozen, or freeze an MCLTransformer."
        )
    return template


def can_start_warm(kept: PretrainingTransformer, X: pd.DataFrame) -> bool:
    if lost := lost_columns(kept.fitted_encoder_.front_end, X):
        warn_the_caller(
            f"The columns {lost[:10]} now hold values that the encoder of the last fit cannot tell "
            "apart, or new gaps, so this fit pretrains again, in spite of warm_start."
        )
    return not lost


@dataclass(frozen=True)
class Pretraining:
    """The transformer of a fit, and how much of it is fitted already."""

    transformer: PretrainingTransformer
    keeps_tables: bool  # for the user's own teachers
    checkpoint: FilePath | None
    is_fitted: bool = False  # as a frozen one is, and that of the last fit
    is_warm: bool = False
    earlier: FittedEncoder | None = None  # whose label-free stage Contrastive Mixup keeps

    @classmethod
    def of(
        cls, predictor: BaseEstimator, kept: PretrainingTransformer | None, X: pd.DataFrame
    ) -> Self:
        """`kept` is the transformer of the last fit, for a warm start. X is the labelled rows."""
        transformer = make_transformer(predictor, X.shape[1])
        cold = cls(transformer, bool(own_ones(predictor.teachers)), predictor.checkpoint)
        if isinstance(predictor.transformer, FrozenEstimator):
            if lost := lost_columns(cold.transformer.fitted_encoder_.front_end, X):
                warn_the_caller(
                    f"The columns {lost[:10]} hold values in X that the frozen transformer cannot "
                    "tell apart, or gaps that it cannot flag, so the model cannot learn what those "
                    "say. Fit it on rows like these."
                )
            return replace(cold, is_fitted=True, is_warm=kept is not None)
        if kept is None or not can_start_warm(kept, X):
            return cold
        if isinstance(kept, ContrastiveMixupTransformer):  # it has memorised the earlier labels
            again = clone(kept).set_params(max_time=cold.transformer.max_time)
            return replace(cold, transformer=again, is_warm=True, earlier=kept.fitted_encoder_)
        return replace(cold, transformer=kept, is_fitted=True, is_warm=True)

    @staticmethod
    def schema_of(predictor: BaseEstimator, kept: PretrainingTransformer | None) -> Schema | None:
        """The columns that X must have, if an encoder is fitted already."""
        if isinstance(predictor.transformer, FrozenEstimator):
            kept = predictor.transformer.estimator
        return kept.fitted_encoder_.schema if isinstance(kept, PretrainingTransformer) else None

    def fit(
        self, given: LabeledInput, folds: Folds, n_pool_rows: int, seed: int, deadline: Deadline
    ) -> TrainingSet:
        """Fit the transformer, unless it is fitted, and return the rows as it reads them."""
        self._refuse_memorized_labels(given)
        train = replace(given.train, pool=given.train.pool.affordable(deadline))
        held_out_features: HeldOutFeatures | None = None
        if self.is_fitted:
            encoder = self.transformer.fitted_encoder_
            compact = CompactRows.by(encoder.front_end, train, n_pool_rows, deadline)
        else:
            rows = self._fit_transformer(train, deadline)
            encoder, compact = self.transformer.fitted_encoder_, CompactRows.of(rows, n_pool_rows)
            held_out_features = partial(self._held_out_features, rows)
        return training_set_of(
            compact,
            encoder,
            given,
            folds,
            seed,
            deadline,
            self.checkpoint,
            self.keeps_tables,
            held_out_features,
        )

    def _held_out_features(
        self, rows: EncodedRows, filled: np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray | None:
        return self.transformer.held_out_features(replace(rows, labeled=filled), groups)

    def _refuse_memorized_labels(self, given: LabeledInput) -> None:
        transformer = self.transformer
        uses_labels = get_tags(transformer).target_tags.required and not self.is_fitted
        if uses_labels and given.X_val is None and transformer.cv is None:
            raise ValueError(
                f"With cv=None, {type(transformer).__name__} memorises the labels by which the "
                "teachers are judged. Leave its cv on, or pass X_val and y_val."
            )

    def _fit_transformer(self, train: Table, deadline: Deadline) -> EncodedRows:
        transformer = self.transformer
        if (share := deadline.share(PRETRAINING_SHARE_OF_TIME).max_time) is not None:
            transformer.max_time = min(share, transformer.max_time or share)
        if isinstance(transformer, ContrastiveMixupTransformer):
            return transformer.fit_rows(train, earlier=self.earlier)
        return transformer.fit_rows(train)
