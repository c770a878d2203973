"""The versions of the rules that read cells. A step reads by the version that it was fitted with.

A migration cannot replace these, because they act on the rows that a model gets after it is loaded.
What an older version makes of a cell must never change. Each builds on today's readers, so a change
to those needs a new version here. docs/format.md says how the versions differ.
"""

import hashlib
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from . import durations
from .amounts import Amount, as_unit, split_amount
from .levels import by_value, loosely

_MAGNITUDES = {
    **dict.fromkeys(["k", "K", "thousand"], 1e3),
    **dict.fromkeys(["M", "mn", "million"], 1e6),
    **dict.fromkeys(["B", "G", "bn", "billion"], 1e9),
    **dict.fromkeys(["T", "trillion"], 1e12),
}
_SEPARATOR_IN_DIGITS = re.compile(r"(?<=\d)[\s'\u2019]+(?=\d)")
_SPELLED = re.compile(
    r"-?P-?[\dDTHMS.]+|(\d+(\.\d+)? ?(h|hours?|m|min|minutes?|s|sec|seconds?) ?)+"
)


def _amount_of_version_1(cell: object, has_magnitudes: bool) -> Amount:
    """Read an amount by version 1, in which "50k" is 50 and 5'11 is 511."""
    joined = _SEPARATOR_IN_DIGITS.sub("", cell) if isinstance(cell, str) else cell
    return _amount_of_version_2(joined, has_magnitudes)._replace(magnitude=1.0)


def _amount_of_version_2(cell: object, has_magnitudes: bool) -> Amount:
    """Read an amount by version 2.

    There "12B" is twelve billion in any column, "Million" is a unit, and "<5" is not a number.
    """
    digits, symbols, word = split_amount(cell)
    if word == "m" and (has_magnitudes or symbols):
        word = "M"
    if word in _MAGNITUDES:
        return Amount(digits, _MAGNITUDES[word], symbols)
    return Amount(digits, 1.0, symbols + as_unit(word))


def _seconds_of_version_2(text: str, form: str) -> float:
    """Read a duration by versions 1 and 2, in which "P3M" is three minutes."""
    if not _SPELLED.fullmatch(text):
        return durations.seconds_in(text, form)
    try:
        return pd.Timedelta(text).total_seconds()
    except ValueError:
        return np.nan


class ReadingRules(NamedTuple):
    """How the versions differ, beyond what a step has saved. The defaults are today's."""

    amount_of: Callable[[object, bool], Amount] = Amount.from_cell
    seconds_in: Callable[[str, str], float] = durations.seconds_in
    # The key under which a level is counted.
    level_key: Callable[[str], str] = by_value
    # What a cell raises that casts doubt on the fit's decimal mark. None is a warning.
    mark_error: type[Exception] | None = ValueError
    # Whether the fit kept words and levels from fewer than five rows.
    keeps_rare_text: bool = False


_VERSION_3 = ReadingRules(mark_error=None, keeps_rare_text=True)
_VERSION_2 = _VERSION_3._replace(amount_of=_amount_of_version_2, seconds_in=_seconds_of_version_2)
_VERSION_1 = _VERSION_2._replace(amount_of=_amount_of_version_1, level_key=loosely)
VERSIONS = {1: _VERSION_1, 2: _VERSION_2, 3: _VERSION_3, 4: ReadingRules()}
# Today's version. Add one when a cell that could be read is read as another value.
READING_RULES = max(VERSIONS)


def find_levels(keys: Iterable[str], stored: np.ndarray) -> np.ndarray:
    """Return the position of each key among the `stored` levels, or -1.

    Versions 1 to 3 stored hashes in place of the levels, and a hash cannot be turned back.
    """
    wanted = np.array(list(keys), object) if stored.dtype == object else _hashes(keys)
    index = pd.Index(stored, dtype=stored.dtype)
    return np.asarray(index.get_indexer(pd.Index(wanted, dtype=stored.dtype)))


def _hashes(keys: Iterable[str]) -> np.ndarray:
    encoded = (key.encode(errors="replace") for key in keys)
    digests = b"".join(hashlib.blake2b(each, digest_size=8).digest() for each in encoded)
    return np.frombuffer(digests, "<i8")
