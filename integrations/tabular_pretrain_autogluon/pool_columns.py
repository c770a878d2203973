"""Matching the columns of `unlabeled_data` by name, in a fit that has a part of ours.

AutoGluon's own check names no column, and turns a pool's weights into a feature. It runs before
any model or callback, so that method has to be wrapped on import.
"""

import functools
from collections.abc import Mapping
from typing import Any

import pandas as pd
from autogluon.features.generators import BulkFeatureGenerator
from autogluon.tabular import TabularDataset, TabularPredictor

from .callers import locals_of
from .features import MCLFeatureGenerator
from .kept_pool import POOL_WAS_GIVEN, KeepPoolCallback
from .portfolio import MODELS
from .pretraining_model import PretrainingModel
from .stack_levels import spare_discarded_folds

_PARTS = (PretrainingModel, MCLFeatureGenerator, KeepPoolCallback)


def match_pool_columns_by_name() -> None:
    validate = TabularPredictor._validate_fit_data

    @functools.wraps(validate)
    def matched(predictor: Any, *args: Any, unlabeled_data: Any = None, **kwargs: Any) -> Any:
        if unlabeled_data is not None:
            setattr(predictor._learner, POOL_WAS_GIVEN, True)  # so that `fit_extra` can miss it
        if not (isinstance(unlabeled_data, str | pd.DataFrame) and _is_fit_with_ours()):
            return validate(predictor, *args, unlabeled_data=unlabeled_data, **kwargs)
        spare_discarded_folds()
        pool = TabularDataset(unlabeled_data) if isinstance(unlabeled_data, str) else unlabeled_data
        train, tuning, test, _ = validate(predictor, *args, **kwargs)
        others = (predictor.label, predictor.sample_weight, predictor._learner.groups)
        features = [column for column in train if column not in others]
        if missing := [column for column in features if column not in pool]:
            raise ValueError(f"unlabeled_data lacks the columns {missing} of train_data.")
        if list(pool) != features:
            pool = pool[features]
        return train, tuning, test, pool if pool.index.is_unique else pool.reset_index(drop=True)

    TabularPredictor._validate_fit_data = matched


def _is_fit_with_ours() -> bool:
    fit = locals_of(TabularPredictor.fit)
    return _has_ours([fit.get(name) for name in ("hyperparameters", "callbacks", "kwargs")])


def _has_ours(setting: object) -> bool:
    if isinstance(setting, BulkFeatureGenerator):
        return _has_ours(setting.generators)
    if isinstance(setting, Mapping):
        return not MODELS.keys().isdisjoint(setting) or _has_ours(list(setting.items()))
    if isinstance(setting, list | tuple):
        return any(map(_has_ours, setting))
    return issubclass(setting if isinstance(setting, type) else type(setting), _PARTS)
