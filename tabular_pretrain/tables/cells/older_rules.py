"""The former rules for reading cells, by which models of earlier releases still read new rows.

This file is frozen: what its functions return must never change.
"""

import hashlib
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from . import durations
from .amounts import Amount, as_unit, split_amount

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


def amount_of_version_1(cell: object, has_magnitudes: bool) -> Amount:
    """Read an amount by version 1, in which "50k" is 50 and 5'11 is 511."""
    joined = _SEPARATOR_IN_DIGITS.sub("", cell) if isinstance(cell, str) else cell
    return amount_of_version_2(joined, has_magnitudes)._replace(magnitude=1.0)


def amount_of_version_2(cell: object, has_magnitudes: bool) -> Amount:
    """Read an amount by version 2.

    There "12B" is twelve billion in any column, "Million" is a unit, and "<5" is not a number.
    """
    digits, symbols, word = split_amount(cell)
    if word == "m" and (has_magnitudes or symbols):
        word = "M"
    if word in _MAGNITUDES:
        return Amount(digits, _MAGNITUDES[word], symbols)
    return Amount(digits, 1.0, symbols + as_unit(word))


AMOUNT_READERS = {1: amount_of_version_1, 2: amount_of_version_2}


def hashes(keys: Iterable[str]) -> np.ndarray:
    """Return the 64-bit hashes under which versions 1 to 3 stored levels."""
    encoded = (key.encode(errors="replace") for key in keys)
    digests = b"".join(hashlib.blake2b(each, digest_size=8).digest() for each in encoded)
    return np.frombuffer(digests, "<i8")


def find_levels(keys: Iterable[str], stored: np.ndarray) -> np.ndarray:
    """Return the position of each key among `stored` names or older hashes, or -1."""
    wanted = np.array(list(keys), object) if stored.dtype == object else hashes(keys)
    return np.asarray(
        pd.Index(stored, dtype=stored.dtype).get_indexer(pd.Index(wanted, dtype=stored.dtype))
    )


def seconds_in(text: str, form: str) -> float:
    """Read a duration by versions 1 and 2, in which "P3M" is three minutes."""
    if not _SPELLED.fullmatch(text):
        return durations.seconds_in(text, form)
    try:
        return pd.Timedelta(text).total_seconds()
    except ValueError:
        return np.nan
