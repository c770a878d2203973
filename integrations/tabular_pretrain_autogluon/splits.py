"""AutoGluon's groups and time order, as the `cv` of one of the library's fits.

Where related rows fall on both sides of a split, a model that memorises them looks accurate. So a
fit that holds out rows by itself must keep together the rows that AutoGluon keeps together.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from autogluon.tabular.learner import DefaultLearner
from autogluon.tabular.trainer.abstract_trainer import _detached_refit_single_full
from sklearn.model_selection import GroupKFold

from tabular_pretrain.learn.folds import N_FOLDS, Split

from .context import locals_of


def is_structured(structure: Any) -> bool:
    """Return whether a `validation_structure` names groups or a time, and not only strata."""
    names = ("group_on", "time_on", "group_time_on")
    return any(getattr(structure, name, None) is not None for name in names)


def splits_of_blocks(blocks: np.ndarray) -> list[Split]:
    """Return a few splits that hold out each row once, together with the rest of its block."""
    n_folds = min(N_FOLDS, len(np.unique(blocks)))
    return list(GroupKFold(n_folds).split(blocks, groups=blocks))


def blocks_and_groups() -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the block and the group of each training row, while a predictor makes its features.

    The rows of a block are held out together. A group is one subject, such as a customer, whose
    rows also count as one when a fit decides which levels are common. AutoGluon's own `groups`
    name its folds, which are often few, so they are only blocks.
    """
    call = locals_of(DefaultLearner.general_data_processing)
    X, structure = call["X"], call["validation_structure"]
    groups = None
    if is_structured(structure) and structure.time_on is None:
        columns = structure.group_time_on or structure.group_on
        groups = X.groupby(columns, observed=True, sort=False).ngroup().to_numpy()

    settings = locals_of(DefaultLearner._fit)["trainer_fit_kwargs"]["core_kwargs"]
    splits = (settings.get("ag_args_ensemble") or {}).get("custom_splits")
    if splits is None and is_structured(structure):
        splits = call["structure_splits"]
    if splits is not None:
        return _blocks_of_splits(splits, len(X)), groups
    if is_structured(structure):
        return structure.fold_ids(X, call["y"], N_FOLDS).to_numpy(), groups
    return None if call["groups"] is None else pd.factorize(call["groups"])[0], None


def _blocks_of_splits(splits: Sequence[Split], n_rows: int) -> np.ndarray:
    """Return a number for each row, which is the same for rows that no split parts."""
    is_held_out = np.zeros((n_rows, len(splits)), bool)
    for number, (train, test) in enumerate(splits):
        if len(train) + len(test) < n_rows:
            raise ValueError(
                "The predictor's folds withhold some labels from each model, as with "
                "temporal_forward_only, but fine-tuned columns learn from all the other folds. "
                "Pass MCLFeatureGenerator(fine_tune=False), and add MCLModel to the "
                "hyperparameters to learn from the labels."
            )
        is_held_out[test, number] = True
    return np.unique(is_held_out, axis=0, return_inverse=True)[1].ravel()


def splits_for_refit(has_structure: bool) -> list[Split] | None:
    """Return splits like those of the model that is being refitted, unless those were random.

    A refit is given the training rows, then any validation rows, and nothing about their groups.
    `has_structure` says whether the predictor's `validation_structure` chose its validation rows.
    """
    if not (call := locals_of(_detached_refit_single_full)):
        return None
    if (splits := call["model"].params.get("custom_splits")) is not None:
        return list(splits)[:N_FOLDS]
    if (groups := call["_self"]._groups) is not None:
        return splits_of_blocks(pd.factorize(groups)[0])
    if has_structure and call["X_val"] is not None:
        n_train = len(call["X"])
        return [(np.arange(n_train), n_train + np.arange(len(call["X_val"])))]
    return None
