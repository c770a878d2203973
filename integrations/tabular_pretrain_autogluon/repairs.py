"""Faults in how AutoGluon treats `unlabeled_data`, which no model or callback can reach.

Each repair wraps one method, and leaves a fit without a pool as it was.
"""

import functools
from typing import Any

import pandas as pd
from autogluon.tabular import TabularDataset, TabularPredictor
from autogluon.tabular.trainer.abstract_trainer import AbstractTabularTrainer

from .kept_pool import POOL_WAS_GIVEN


def match_pool_columns_by_name() -> None:
    """AutoGluon's own check names no column, and turns a pool's weights into a feature."""
    validate = TabularPredictor._validate_fit_data

    @functools.wraps(validate)
    def matched(predictor: Any, *args: Any, unlabeled_data: Any = None, **kwargs: Any) -> Any:
        pool = TabularDataset(unlabeled_data) if isinstance(unlabeled_data, str) else unlabeled_data
        if not isinstance(pool, pd.DataFrame):
            return validate(predictor, *args, unlabeled_data=pool, **kwargs)
        train, tuning, test, _ = validate(predictor, *args, **kwargs)
        others = (predictor.label, predictor.sample_weight, predictor._learner.groups)
        features = [column for column in train if column not in others]
        if missing := [column for column in features if column not in pool]:
            raise ValueError(f"unlabeled_data lacks the columns {missing} of train_data.")
        if list(pool) != features:
            pool = pool[features]
        return train, tuning, test, pool if pool.index.is_unique else pool.reset_index(drop=True)

    TabularPredictor._validate_fit_data = matched


def watch_pool_in_stack_levels() -> None:
    """Note that there was a pool, and withhold it from a level whose bases cannot predict it.

    The `good` and `high` presets discard each fold's model, and would then ask it about the pool.
    """
    fit_level = AbstractTabularTrainer.stack_new_level_core

    @functools.wraps(fit_level)
    def watched(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("X_unlabeled") is not None:
            setattr(trainer, POOL_WAS_GIVEN, True)
            bases = kwargs.get("base_model_names") or ()
            if not set(bases) <= set(trainer.get_model_names(can_infer=True)):
                kwargs["X_unlabeled"] = None
        return fit_level(trainer, *args, **kwargs)

    AbstractTabularTrainer.stack_new_level_core = watched
