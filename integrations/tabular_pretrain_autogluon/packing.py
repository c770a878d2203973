"""Estimators inside AutoGluon's pickles, in the format that later releases can read."""

import io
from typing import Any

from sklearn.base import BaseEstimator

from tabular_pretrain import io as saving

Packed = tuple[bytes, list[str]]  # the saved file, and the user's types in it


def packed(estimator: BaseEstimator) -> Packed | None:
    if estimator is None:
        return None
    file = io.BytesIO()
    types = saving.write(estimator, file)
    return file.getvalue(), types


def unpacked(content: Packed | None) -> Any:
    """The types are trusted, since whoever loads a pickle already trusts all of it."""
    if content is None:
        return None
    return saving.read(io.BytesIO(content[0]), content[1], "The AutoGluon model's estimator")
