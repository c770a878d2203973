"""Telling the columns that AutoGluon derives from a user's own, whatever their names."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
from autogluon.common.features.feature_metadata import FeatureMetadata
from autogluon.features.generators import BulkFeatureGenerator
from autogluon.tabular.learner import DefaultLearner

from .callers import locals_of

_RAW_TEXT = "_raw_text"  # ends the name of AutoGluon's copy of a text column


def reserved_names(X: pd.DataFrame) -> set[str]:
    """Those of X, and of the columns that AutoGluon holds back and later puts beside them."""
    learner = locals_of(DefaultLearner._fit).get("self")
    held_back = [learner.label, learner.sample_weight, learner.groups] if learner else []
    return {*X, *filter(None, held_back)}


def keep_raw_text_names_unique() -> None:
    """Our models make AutoGluon copy `note` as `note_raw_text`, which crashes if that is taken."""
    fit_stage = BulkFeatureGenerator._fit_transform_stage

    @functools.wraps(fit_stage)
    def with_free_suffix(
        bulk: Any, X: pd.DataFrame, generators: list[Any], feature_metadata_in: Any, **kwargs: Any
    ) -> Any:
        texts = feature_metadata_in.get_features(required_special_types=["text"])
        for renamer in (each for generator in generators for each in generator._post_generators):
            if getattr(renamer, "_name_suffix", None) == _RAW_TEXT:
                taken = reserved_names(X)
                while any(name + renamer._name_suffix in taken for name in texts):
                    renamer._name_suffix += "_"
        return fit_stage(bulk, X, generators, feature_metadata_in, **kwargs)

    BulkFeatureGenerator._fit_transform_stage = with_free_suffix


def columns_by_type(columns: Sequence[str], metadata: FeatureMetadata) -> dict[str, str]:
    """The columns to read, and their new names: text as written, not its codes and counts."""
    special = metadata.type_group_map_special
    texts, codes = special.get("text", []), special.get("text_as_category", [])
    left_out = set(special.get("text_ngram", []))
    sources = {name: re.sub(f"{_RAW_TEXT}_*$", "", name) for name in texts}
    if texts:
        left_out |= {*special.get("text_special", []), *set(codes).intersection(sources.values())}
    names = {name: name for name in columns if name not in left_out}
    for name, source in sources.items():
        if name in names and source not in names.values():
            names[name] = source
    return names


def columns_by_name(columns: Sequence[str], metadata: FeatureMetadata) -> dict[str, str]:
    """The rule that models from earlier releases were fitted with, so it must not change."""
    texts = {name: name.removesuffix(_RAW_TEXT) for name in columns if name.endswith(_RAW_TEXT)}
    derived = metadata.get_features(required_special_types=["text_special"]) if texts else []
    left_out = {*texts.values(), *derived}
    used = (name for name in columns if name not in left_out and not name.startswith("__nlp__"))
    return {name: texts.get(name, name) for name in used}
