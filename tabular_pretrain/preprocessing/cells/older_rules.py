"""How steps that were fitted under versions 1 and 2 of the rules read a cell. Frozen."""

import re
import unicodedata
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from . import durations
from .amounts import Amount
from .distinct import as_text

_MAGNITUDES = {
    **dict.fromkeys(["k", "K", "thousand"], 1e3),
    **dict.fromkeys(["M", "mn", "million"], 1e6),
    **dict.fromkeys(["B", "G", "bn", "billion"], 1e9),
    **dict.fromkeys(["T", "trillion"], 1e12),
}
_PLAIN = re.compile(r"[+-]?[\d.,]+(e[+-]?\d+)?")
_SYMBOL = re.compile(  # the range: currency signs
    r"^[A-Z]{3}(?= )|(?<!\d)(?!(?<=\d )[KMB]\W)[A-Z]{1,2}[$£¥\u20a0-\u20c0]|[%$£¥\u20a0-\u20c0]"
)
_SUFFIX = re.compile(r"(?<=\d)\+? ?(°?[^\W\d_]{1,12}(?:/[^\W\d_]+|(?<=[mt])[23])?)?\+?$")
_GROUPING = re.compile(r"(?<!\d)[\s'\u2019]|[\s'\u2019](?!\d)|[\s'\u2019](?=\d{3}(?!\d))")
_GAP_IN_DIGITS = re.compile(r"(?<=\d)[\s'\u2019]+(?=\d)")
_MILLI_OR_MEGA = re.compile(r"[mM](\w|[A-Z][a-z])")
_NEGATIVE = re.compile(r"\((.+)\)|\u2212(.+)|(.+)-")
_SPELLED = re.compile(
    r"-?P-?[\dDTHMS.]+|(\d+(\.\d+)? ?(h|hours?|m|min|minutes?|s|sec|seconds?) ?)+"
)


def amount_of_version_1(cell: object, has_magnitudes: bool) -> Amount:
    """Here "50k" is 50, and 5'11 is 511."""
    joined = _GAP_IN_DIGITS.sub("", cell) if isinstance(cell, str) else cell
    return amount_of_version_2(joined, has_magnitudes)._replace(magnitude=1.0)


def amount_of_version_2(cell: object, has_magnitudes: bool) -> Amount:
    """Here "12B" is twelve billion in any column, and "<5" is no number."""
    if isinstance(cell, Real | Decimal | np.bool_):
        return Amount(float(cell))
    if len(text := as_text(cell)) > 1000:
        return Amount("")
    if _PLAIN.fullmatch(text):
        return Amount(text)
    text = unicodedata.normalize("NFKC", text).strip()
    symbols, text, word = "".join(_SYMBOL.findall(text)), _SYMBOL.sub("", text).strip(), ""
    if suffix := _SUFFIX.search(text):
        text, word = text[: suffix.start()], suffix[1] or ""
    digits = _GROUPING.sub("", text).lower()
    if negative := _NEGATIVE.fullmatch(digits):
        digits = "-" + "".join(negative.groups(""))
    digits = {"true": "1", "false": "0"}.get(digits, digits)
    if word == "m" and (has_magnitudes or symbols):
        word = "M"
    if word in _MAGNITUDES:
        return Amount(digits, _MAGNITUDES[word], symbols)
    # "KG" is "kg" and "years" is "year"; but "MW" is not "mW".
    word = word if _MILLI_OR_MEGA.fullmatch(word) else word.lower()
    return Amount(digits, 1.0, symbols + (word.removesuffix("s") if len(word) > 2 else word))


AMOUNT_READERS = {1: amount_of_version_1, 2: amount_of_version_2}


def seconds_in(text: str, form: str) -> float:
    """Here "P3M" is three minutes."""
    if not _SPELLED.fullmatch(text):
        return durations.seconds_in(text, form)
    try:
        return pd.Timedelta(text).total_seconds()
    except ValueError:
        return np.nan
