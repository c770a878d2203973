"""Two faults in how AutoGluon treats `unlabeled_data`, which no model or callback can reach.

Each repair wraps one method, and acts only where that method would fail.
"""

import functools
from typing import Any

from autogluon.tabular import TabularPredictor
from autogluon.tabular.trainer.abstract_trainer import AbstractTabularTrainer


def name_columns_in_errors() -> None:
    """Reword the error of AutoGluon's own check, which names no column."""
    check = TabularPredictor._validate_single_fit_dataset

    @functools.wraps(check)
    def reworded(predictor: Any, train_data: Any, other_data: Any, name: str, **kwargs: Any) -> Any:
        try:
            return check(predictor, train_data, other_data, name, **kwargs)
        except ValueError as error:
            if name != "unlabeled_data":
                raise
            optional = (predictor.label, predictor.sample_weight, predictor._learner.groups)
            wanted = [column for column in train_data if column not in optional]
            given = [column for column in other_data if column not in optional]
            if missing := [column for column in wanted if column not in given]:
                fault = f"lacks the columns {missing} of train_data"
            elif extra := [column for column in given if column not in wanted]:
                fault = f"has the columns {extra}, which train_data lacks"
            else:
                fault = f"must have its columns in the order of train_data's: {wanted}"
            raise ValueError(f"unlabeled_data {fault}.") from error

    TabularPredictor._validate_single_fit_dataset = reworded


def stack_without_saved_folds() -> None:
    """Withhold the pool from a stack level whose base models cannot predict it.

    The `good` and `high` presets discard each fold's model, and would then ask it about the pool.
    """
    fit_level = AbstractTabularTrainer.stack_new_level_core

    @functools.wraps(fit_level)
    def guarded(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("X_unlabeled") is not None and (bases := kwargs.get("base_model_names")):
            able = trainer.get_model_names(can_infer=True)
            if not set(bases) <= set(able):
                kwargs["X_unlabeled"] = None
        return fit_level(trainer, *args, **kwargs)

    AbstractTabularTrainer.stack_new_level_core = guarded
