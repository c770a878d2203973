"""Estimators inside AutoGluon's pickles, in the format that later releases can read."""

import io
from typing import Any

from sklearn.base import BaseEstimator

from tabular_pretrain import io as saving

from .arguments import RAW_TEXT_SUFFIX, columns_to_read

Packed = tuple[bytes, list[str]]  # the saved file, and the names of the user's types in it


def pack(estimator: BaseEstimator | None) -> Packed | None:
    """Return the estimator as the bytes that its `save` would write."""
    if estimator is None:
        return None
    file = io.BytesIO()
    types = saving.write(estimator, file)
    return file.getvalue(), types


def unpack(content: Packed | None) -> Any:
    """Return the estimator that was packed.

    The user's types in it are trusted, since whoever loads a pickle already trusts all of it.
    """
    if content is None:
        return None
    return saving.read(io.BytesIO(content[0]), content[1], "The AutoGluon model's estimator")


def upgrade_model_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return a model's pickled state with the columns that it reads, which 0.1 did not record."""
    state = dict(state)
    picks_by_type = state.pop("_picks_columns_by_type", False)
    if "_columns" not in state and state["features"] is not None:
        pick = columns_to_read if picks_by_type else _columns_by_name
        state["_columns"] = pick(state["features"], state["feature_metadata"])
    return state


def _columns_by_name(columns: list[str], metadata: Any) -> dict[str, str]:
    """Return the columns as the first releases chose them. This must never change."""
    suffix = RAW_TEXT_SUFFIX
    texts = {name: name.removesuffix(suffix) for name in columns if name.endswith(suffix)}
    derived = metadata.get_features(required_special_types=["text_special"]) if texts else []
    left_out = {*texts.values(), *derived}
    used = (name for name in columns if name not in left_out and not name.startswith("__nlp__"))
    return {name: texts.get(name, name) for name in used}
