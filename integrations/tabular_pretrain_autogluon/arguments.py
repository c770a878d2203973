"""Turning AutoGluon's hyperparameters, columns and labels into the arguments of an estimator."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd
from autogluon.common.features.feature_metadata import FeatureMetadata

from tabular_pretrain.support.parameters import HELD_OUT_RULES, check_parameters

RAW_TEXT_SUFFIX = "_raw_text"  # ends the name of AutoGluon's copy of a text column
# Classes are passed on as words, since many numbers with few rows each look like a quantity.
CLASS_PREFIX = "class "
# These are no hyperparameters, because AutoGluon's resources or the model itself decide them.
_RESERVED = {
    "checkpoint",
    "device",
    "passthrough",
    "pretrained",
    "pretraining_steps",
    "training_only_features",
    "transformer",
}


def make_stages(
    classes: Mapping[str, type], hyperparameters: Mapping[str, Any], estimator_name: str
) -> dict[str, Any]:
    """Return an estimator for each stage of a fit, with the hyperparameters set.

    A bare name sets that parameter of every stage that has it, and `stage__name` that of one stage.
    """
    stages = {name: cls() for name, cls in classes.items()}
    names = {name: set(stage.get_params()) - _RESERVED for name, stage in stages.items()}
    for key in sorted(hyperparameters, key=lambda key: "__" in key):
        prefix, _, parameter = key.rpartition("__")
        matches = [name for name in stages if prefix in ("", name) and parameter in names[name]]
        if not matches and key != "class_weight":  # one dict may serve every problem type
            raise ValueError(
                f"{estimator_name} has no hyperparameter {key!r}. It takes "
                f"{sorted(set().union(*names.values()))}, each bare or after one of "
                f"{[f'{name}__' for name in stages]}."
            )
        for name in matches:
            stages[name].set_params(**{parameter: hyperparameters[key]})
    for stage in stages.values():
        check_parameters(stage, stage.get_params(deep=False), HELD_OUT_RULES)
    return stages


def columns_to_read(columns: Sequence[str], metadata: FeatureMetadata) -> dict[str, str]:
    """Return the columns that a model reads, each with the name that the user knows it by.

    A text is read as it was written, so AutoGluon's codes and counts of it are left out. They are
    found by their types, since a user's own column may have any name.
    """
    special = metadata.type_group_map_special
    texts, codes = special.get("text", []), special.get("text_as_category", [])
    left_out = set(special.get("text_ngram", []))
    sources = {name: re.sub(f"{RAW_TEXT_SUFFIX}_*$", "", name) for name in texts}
    if texts:
        left_out |= {*special.get("text_special", []), *set(codes).intersection(sources.values())}
    names = {name: name for name in columns if name not in left_out}
    for name, source in sources.items():
        if name in names and source not in names.values():
            names[name] = source
    return names


def class_names(codes: pd.Series) -> pd.Series:
    """Return the estimator's name for each of AutoGluon's numbers for the classes."""
    return CLASS_PREFIX + codes.astype(int).astype(str)


def rename_class_weight(weights: Mapping[Hashable, float], label_cleaner: Any) -> dict[str, float]:
    """Return a `class_weight` that names the user's classes as one that names the estimator's.

    `label_cleaner` is the predictor's. A class that it has dropped as too rare is ignored.
    """
    known = list(label_cleaner.ordered_class_labels)
    if unknown := [name for name in weights if name not in known]:
        raise ValueError(f"class_weight names {unknown}, but the classes are {known[:10]}.")
    kept = [name for name in weights if name in label_cleaner.inv_map]
    codes = label_cleaner.transform(pd.Series(kept))
    return dict(zip(class_names(codes), (weights[name] for name in kept), strict=True))
