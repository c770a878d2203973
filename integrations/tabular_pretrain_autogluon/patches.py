"""The three methods of AutoGluon that are wrapped, since no model or callback can reach them."""

import functools
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from autogluon.common.utils.validation_structure import ValidationStructure
from autogluon.features.generators import BulkFeatureGenerator
from autogluon.tabular import TabularDataset, TabularPredictor
from autogluon.tabular.trainer.abstract_trainer import AbstractTabularTrainer

from .arguments import RAW_TEXT_SUFFIX
from .context import locals_of, reserved_names
from .folder import HAS_STRUCTURE, POOL_WAS_GIVEN, PredictorFolder
from .splits import is_structured
from .training_only import index_with_columns, names_in


def patch_data_validation(classes: tuple[type, ...], keys: Collection[str]) -> None:
    """Note what later fits must know, match the pool's columns, and hide the training-only ones.

    AutoGluon's own check names no column, and turns a pool's weights into a feature. The columns
    are matched by name only in a fit whose arguments hold one of our `classes`, or one of our
    models' `keys`.
    """
    validate = TabularPredictor._validate_fit_data

    def holds_ours(setting: object) -> bool:
        if isinstance(setting, BulkFeatureGenerator):
            return holds_ours(setting.generators)
        if isinstance(setting, Mapping):
            return any(key in setting for key in keys) or holds_ours(list(setting.items()))
        if isinstance(setting, list | tuple):
            return any(map(holds_ours, setting))
        return issubclass(setting if isinstance(setting, type) else type(setting), classes)

    @functools.wraps(validate)
    def wrapped(
        predictor: Any, train_data: Any, *, unlabeled_data: Any = None, **tables: Any
    ) -> Any:
        fit, tables = locals_of(TabularPredictor.fit), {"train_data": train_data, **tables}
        structure = ValidationStructure.from_input(
            fit.get("kwargs", {}).get("validation_structure")
        )
        if is_structured(structure):
            setattr(predictor._learner, HAS_STRUCTURE, True)
        if unlabeled_data is not None:
            setattr(predictor._learner, POOL_WAS_GIVEN, True)
            patch_stack_levels()
        settings = [fit.get(name) for name in ("hyperparameters", "callbacks", "kwargs")]
        if not holds_ours(settings):
            return validate(predictor, unlabeled_data=unlabeled_data, **tables)
        pool, hidden = _loaded(unlabeled_data), names_in(fit.get("hyperparameters"))
        groups = predictor._learner.groups
        reserved = (predictor.label, predictor.sample_weight, groups)
        groupings = [getattr(structure, name, None) for name in ("group_on", "group_time_on")]
        if hidden:
            tables = {name: _loaded(table) for name, table in tables.items()}
            # Dynamic stacking validates the tables again, after those columns have been dropped.
            if not locals_of(TabularPredictor._dynamic_stacking):
                _check_hidden(hidden, [tables["train_data"], pool], reserved)
            tables = {name: _without(table, hidden) for name, table in tables.items()}
        if not isinstance(pool, pd.DataFrame):
            return validate(predictor, unlabeled_data=pool, **tables)
        *labeled, _ = validate(predictor, **tables)
        features = [column for column in labeled[0] if column not in reserved]
        if missing := [column for column in features if column not in pool]:
            raise ValueError(f"unlabeled_data lacks the columns {missing} of train_data.")
        index = pool.index if pool.index.is_unique else pd.RangeIndex(len(pool))
        if hidden:
            given = [table for table in labeled if table is not None]
            index = index_with_columns(pool, hidden, given, features, [groups, *groupings])
        pool = (pool if list(pool) == features else pool[features]).copy(deep=False)
        pool.index = index
        return *labeled, pool

    TabularPredictor._validate_fit_data = wrapped


def _loaded(table: Any) -> Any:
    return TabularDataset(table) if isinstance(table, str) else table


def _without(table: Any, names: list[str]) -> Any:
    return table.drop(columns=names, errors="ignore") if isinstance(table, pd.DataFrame) else table


def _check_hidden(names: list[str], tables: list[Any], reserved: Collection[str | None]) -> None:
    """Refuse training-only columns that no table has, or that the predictor needs itself."""
    known = {name for table in tables for name in getattr(table, "columns", ())}
    if wrong := [name for name in names if name not in known or name in reserved]:
        raise ValueError(
            f"training_only_features holds {wrong}. Each must be a column of train_data or of "
            "unlabeled_data, other than the label, the weights and the groups."
        )


def patch_raw_text_names() -> None:
    """Keep the names of AutoGluon's copies of text columns unique.

    Our models make it copy `note` as `note_raw_text`, which crashes if that name is taken.
    """
    fit_stage = BulkFeatureGenerator._fit_transform_stage

    @functools.wraps(fit_stage)
    def wrapped(
        bulk: Any, X: pd.DataFrame, generators: list[Any], feature_metadata_in: Any, **kwargs: Any
    ) -> Any:
        texts = feature_metadata_in.get_features(required_special_types=["text"])
        for renamer in (each for generator in generators for each in generator._post_generators):
            if getattr(renamer, "_name_suffix", None) == RAW_TEXT_SUFFIX:
                taken = reserved_names(X)
                while any(name + renamer._name_suffix in taken for name in texts):
                    renamer._name_suffix += "_"
        return fit_stage(bulk, X, generators, feature_metadata_in, **kwargs)

    BulkFeatureGenerator._fit_transform_stage = wrapped


@functools.cache
def patch_stack_levels() -> None:
    """Keep a copy of the pool, and withhold it from a stack level whose bases cannot predict it.

    The `good` and `high` presets discard each fold's model, and would then crash on asking it
    about the pool. Each of our classes calls this too, since a sub-fit may run in another process.
    """
    fit_level = AbstractTabularTrainer.stack_new_level_core

    @functools.wraps(fit_level)
    def wrapped(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        if (pool := kwargs.get("X_unlabeled")) is not None:
            PredictorFolder(Path(trainer.path_root)).keep_pool(pool)
            bases = kwargs.get("base_model_names") or ()
            if not set(bases) <= set(trainer.get_model_names(can_infer=True)):
                kwargs["X_unlabeled"] = None
        return fit_level(trainer, *args, **kwargs)

    AbstractTabularTrainer.stack_new_level_core = wrapped
