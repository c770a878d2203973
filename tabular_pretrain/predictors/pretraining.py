"""A predictor's first stage: its transformer, and the rows as that one reads them."""

import os
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from ..encoder.encoded_rows import EncodedRows
from ..encoder.fitted import FittedEncoder
from ..nets.pretraining import BRISK
from ..pools.fit_input import FitInput
from ..preprocessing.frames import Schema, stack
from ..support.deadline import Deadline
from ..support.parameters import check_parameters
from ..support.types import Folds
from ..support.warning import warn_the_caller
from ..teachers.rows import Rows, Views
from ..transformers import ContrastiveMixupTransformer, MCLTransformer
from ..transformers.pretraining import PretrainingTransformer
from ..validation.folds import Split, as_fold_numbers
from ..validation.labeled_input import LabeledInput

PRETRAINING_SHARE_OF_TIME = 0.35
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
_MAX_ROWS_TO_KEEP_FEATURES = 10_000


def make_transformer(predictor: BaseEstimator) -> PretrainingTransformer:
    """The frozen one, or else a clone that has taken the predictor's settings."""
    is_frozen = isinstance(predictor.transformer, FrozenEstimator)
    template = predictor.transformer.estimator if is_frozen else predictor.transformer
    if template is None:
        template = MCLTransformer(batch_size=128, **BRISK)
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
        return transformer.set_params(passthrough="auto")
    check_is_fitted(template)
    if get_tags(template).target_tags.required:
        warn_the_caller(
            f"The frozen {type(template).__name__} has seen labels. If they include those of "
            "X, probabilities will be overconfident, and cross-validated scores too good. "
            "Pass it unfrozen, or freeze an MCLTransformer."
        )
    return template


@dataclass(frozen=True)
class Start:
    """The transformer of a fit, and how much of it is fitted already."""

    transformer: PretrainingTransformer
    is_frozen: bool
    is_warm: bool = False
    earlier: FittedEncoder | None = None  # whose label-free stage Contrastive Mixup keeps

    @classmethod
    def of(cls, predictor: BaseEstimator, kept: PretrainingTransformer | None) -> Self:
        """`kept` is the transformer of the last fit, for a warm start."""
        transformer = make_transformer(predictor)
        if isinstance(predictor.transformer, FrozenEstimator):
            return cls(transformer, True, kept is not None)
        if kept is None:
            return cls(transformer, False)
        if isinstance(kept, ContrastiveMixupTransformer):  # it has memorised the earlier labels
            again = clone(kept).set_params(max_time=transformer.max_time)
            return cls(again, False, True, kept.fitted_encoder_)
        return cls(kept, True, True)

    @property
    def schema(self) -> Schema | None:
        encoder = self.transformer.fitted_encoder_ if self.is_frozen else self.earlier
        return encoder.schema if encoder else None

    @property
    def learns_from_labels(self) -> bool:
        return get_tags(self.transformer).target_tags.required and not self.is_frozen

    def fit_rows(self, given: FitInput) -> EncodedRows:
        if isinstance(self.transformer, ContrastiveMixupTransformer) and self.earlier:
            return self.transformer.fit_rows(given, earlier=self.earlier)
        return self.transformer.fit_rows(given)


def for_cross_fitting(
    transformer: PretrainingTransformer, given: LabeledInput, cv: Folds, splits: list[Split]
) -> LabeledInput:
    """An encoder that learns from labels must hold out rows as the teachers do."""
    if transformer.cv is None:
        raise ValueError(
            f"With cv=None, {type(transformer).__name__} memorises the labels by which the "
            "teachers are judged. Leave its cv on, or pass X_val and y_val."
        )
    groups = given.groups
    if groups is None and not isinstance(cv, str | Integral):
        groups = as_fold_numbers(splits, len(given.y))
    return replace(given, train=replace(given.train, groups=groups))


def pretrain(
    start: Start,
    given: LabeledInput,
    n_pool_rows: int,
    deadline: Deadline,
    with_tables: bool,
) -> tuple[Rows, Rows]:
    """Fit the transformer, unless frozen. Return the labelled rows and a sample of the pool."""
    transformer = start.transformer
    train = replace(given.train, pool=given.train.pool.affordable(deadline))
    features = None
    if start.is_frozen:
        front_end = transformer.fitted_encoder_.front_end
        frame = train.pool.frame.iloc[_sample(len(train.pool), n_pool_rows)]
        rows = front_end.encode(train.X)
        pool = front_end.encode_in_time(frame, deadline.share(0.2))
    else:
        if (share := deadline.share(PRETRAINING_SHARE_OF_TIME).max_time) is not None:
            transformer.max_time = min(share, transformer.max_time or share)
        encoded = start.fit_rows(train)
        features = transformer.held_out_features(train, encoded)
        sample = _sample(len(encoded.pool), n_pool_rows)
        rows, pool = encoded.labeled.copy(), encoded.pool[sample]
        frame = encoded.given.pool.frame.iloc[sample]
    views, labeled = Views(transformer.fitted_encoder_, np.r_[rows, pool]), train.X
    if given.X_val is not None:
        rows = np.r_[rows, transformer.fitted_encoder_.front_end.encode(given.X_val)]
        labeled = stack([labeled, given.X_val]) if views.text_reader or with_tables else labeled
    if features is not None:
        features = np.r_[features, views.features_of(rows[len(features) :])]
    elif len(rows) <= _MAX_ROWS_TO_KEEP_FEATURES:
        features = views.features_of(rows)
    frame = frame.iloc[: len(pool)]
    known = Rows(rows, views, features, labeled, labeled if with_tables else None)
    unknown = Rows(pool, views, None, frame, frame if with_tables else None)
    return known if features is None else known.with_words(), unknown


def _sample(n_rows: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(n_rows)[:most]
