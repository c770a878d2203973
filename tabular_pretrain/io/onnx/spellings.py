"""The spellings by which a cell finds a level, as regular expressions in RE2's syntax."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache

import numpy as np

from ...tables.cells.levels import NUMBER, SYNONYMS, by_value, loosely
from ...tables.cells.times import ISO_DATE

_BLANKS = r"[\s\v\x1c-\x1f\x85\pZ]*"  # what `str.strip` removes
_LAST_LIGATURE = 0xFB17  # the last character that folds to several
_LONGEST_PATTERN = 8000  # on much more, RE2 runs out of memory and logs that for every cell


def loose_spellings(levels: Collection[str]) -> list[str]:
    """Return each stripped, case-folded text that may match a level, but `rare_spellings`."""
    values = list(map(by_value, levels))
    others = [form for x in values for form in (x, f"{x}.0", f"{x}:00", x.partition("T")[0])]
    return sorted(set(map(loosely, [*levels, *others, *SYNONYMS, *SYNONYMS.values()])))


def rare_spellings(levels: Iterable[str]) -> list[str]:
    """Return patterns for the endless other ways to write levels that are numbers or times."""
    patterns = set()
    for value in map(by_value, levels):
        if ISO_DATE.fullmatch(value):
            patterns.add(r"(?:\d{4}-\d\d-\d\d[ t]|\d{8}t).*")
        elif NUMBER.fullmatch(value):
            patterns |= {r"[+-]?[\d.]+e[+-]?\d\d?", r".*[^\P{Nd}0-9].*"}
            digits = value.lstrip("-")
            if not digits.isdigit():
                digits = np.format_float_positional(np.float32(digits))
                patterns.add(r"[+-]?[\d.]{8,}")  # which may round to the same float32
            whole, _, fraction = digits.partition(".")
            sign = "[+-]?" if value == "0" else "-" if value.startswith("-") else r"\+?"
            whole = "0*" + whole.lstrip("0") if whole != "0" or fraction else "[0.]*0"
            patterns.add(sign + whole + (rf"\.{fraction}0*" if fraction else r"(?:\.0*)?"))
    return sorted(patterns)


def any_of(patterns: list[str]) -> list[str]:
    """Join the patterns so that they match in any case and between any blanks.

    The result is one expression, or several if one would be too long.
    """
    numbers = np.cumsum(list(map(len, patterns))) // _LONGEST_PATTERN
    groups = np.split(np.array(patterns, object), np.flatnonzero(np.diff(numbers)) + 1)
    return [f"(?i){_BLANKS}(?:{'|'.join(group)}){_BLANKS}" for group in groups]


def literal(loose: str) -> str:
    """Return a pattern for every text that folds to this one.

    RE2 knows neither that ß folds to ss, nor that an accent can be written in two ways.
    """
    letters, unfolded = _unfoldings()
    parts = []
    for part in letters.findall(loose):
        forms = [part, *unfolded.get(part, ())]
        forms += [unicodedata.normalize("NFD", form) for form in forms]
        escaped = list(dict.fromkeys(map(_escaped, forms)))
        parts.append(escaped[0] if len(escaped) == 1 else f"(?:{'|'.join(escaped)})")
    return "".join(parts)


def _escaped(text: str) -> str:
    return "".join(x if x.isascii() and x.isalnum() else rf"\x{{{ord(x):x}}}" for x in text)


@cache
def _unfoldings() -> tuple[re.Pattern[str], dict[str, list[str]]]:
    """Return a pattern that cuts a text into letters, and the characters that fold to several."""
    unfolded = defaultdict(list)
    for character in map(chr, range(_LAST_LIGATURE + 1)):
        if len(folded := character.casefold()) > 1:
            unfolded[folded].append(character)
    longest_first = sorted(unfolded, key=len, reverse=True)
    return re.compile("|".join([*longest_first, "."]), re.DOTALL), dict(unfolded)
