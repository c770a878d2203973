"""Which cells are the same level of a category, and which levels get a code."""

import re
import unicodedata
from collections import Counter, defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd

from .distinct import Cells
from .rarity import common_keys
from .times import ISO, ISO_DATE, parse_dates

# This bounds the one-hot width of a column. The labelled rows may add as many levels again.
MAX_LEVELS = 100
# The level of a missing cell, which is the same as that of an empty one.
MISSING = ""
# In fewer rows than this, the levels of a real category may all differ too.
_MIN_ROWS_FOR_IDENTIFIER = 20
# An identifier differs in this share of its rows, which leaves room for a few duplicates.
_DISTINCT_SHARE = 0.95
# A level of up to this many characters may be a code, in which case matters.
_LONGEST_CODE = 2

NUMBER = re.compile(r"[+-]?(\d{1,40}(\.\d*)?|\.\d+)(e[+-]?\d\d?)?")
_WHOLE_MINUTE = re.compile(r"\d\d:\d\d:00")
# What booleans and missing values turn into on a trip through a file.
SYNONYMS = {"true": "1", "false": "0"} | dict.fromkeys(
    ["nan", "na", "n/a", "#n/a", "<na>", "nat", "none", "null"], MISSING
)


def loosely(level: str) -> str:
    """Return a level without regard to its case, surrounding spaces and Unicode form."""
    return unicodedata.normalize("NFC", level).strip().casefold()


def by_value(level: str) -> str:
    """Return a key that is the same for all that a level becomes in a file or another dtype.

    For example, "01", "1.0" and "True" all give "1".
    """
    text = loosely(level)
    if not text[-1:].isdigit() and not text.endswith((".", "z")):
        return SYNONYMS.get(text, text)
    if NUMBER.fullmatch(text):
        if (number := Decimal(text)) == number.to_integral_value():
            return str(int(number))
        return str(np.float32(min(max(float(number), -1e38), 1e38)))  # within float32's range
    if ISO_DATE.fullmatch(text.upper()):
        time = parse_dates([text.upper()], ISO)[0]
        return text if np.isnat(time) else str(time)
    return text[:5] if _WHOLE_MINUTE.fullmatch(text) else text


def levels_of(cells: Cells) -> list[str]:
    """Return the level of each distinct value, in its main spelling."""
    texts = cells.texts
    spellings = main_spellings(count_levels(texts, cells.positions))
    return [spellings[text] for text in texts]


def count_levels(levels: list[str], positions: np.ndarray) -> Counter[str]:
    """Count the rows of each level, including `MISSING`, given the level of each distinct value."""
    counts = Counter[str]()
    n_rows = np.bincount(positions + 1, minlength=len(levels) + 1).tolist()
    for level, count in zip([MISSING, *levels], n_rows, strict=True):
        counts[level] += count
    return +counts


def common_levels(levels: list[str], positions: np.ndarray, row_ids: np.ndarray | None) -> set[str]:
    """Return the levels that a model may hold. `MISSING` reveals nothing, and is always one."""
    return common_keys(levels, positions, row_ids) | {MISSING}


def main_spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each spelling to the commonest one that differs only in spaces, Unicode form or case.

    Case is kept where it may be part of a code, as in "a" and "A", or in "mWh" and "MWh".
    """
    groups, spellings = defaultdict(list), dict[str, str]()
    for level in counts:
        groups[loosely(level)].append(level)
    for key, group in groups.items():
        cases = {unicodedata.normalize("NFC", level).strip() for level in group}
        is_word = len(key) > _LONGEST_CODE and all(
            case in (case.lower(), case.upper(), case.title(), case.capitalize()) for case in cases
        )
        main = min(group, key=lambda level: (-counts[level], level)) if key else MISSING
        spellings |= {level: main if len(cases) == 1 or is_word else level for level in group}
    return spellings


def frequent_levels(counts: Counter[str], common: set[str]) -> list[str]:
    """Return the `common` levels that are frequent enough for a code, most frequent first."""
    # A code needs 10 rows to be learned from, or 1% of a small table.
    min_count = np.clip(counts.total() // 100, 1, 10)
    levels = (level for level, count in counts.items() if count >= min_count and level in common)
    # Ties go by name, so that codes do not depend on the order of the rows.
    return sorted(levels, key=lambda level: (-counts[level], level))[:MAX_LEVELS]


def is_identifier(positions: np.ndarray, fewest: int = _MIN_ROWS_FOR_IDENTIFIER) -> bool:
    """Return whether nearly all rows differ, given `Cells.positions` of `fewest` rows or more."""
    present = positions[positions >= 0]
    n_distinct = int(np.count_nonzero(np.bincount(present)))
    return len(present) >= fewest and n_distinct > _DISTINCT_SHARE * len(present)


def frequent_labeled_levels(levels: list[str], labeled: np.ndarray, common: set[str]) -> list[str]:
    """Return the levels that are frequent among the labelled rows, given those rows' positions."""
    return [] if is_identifier(labeled) else frequent_levels(count_levels(levels, labeled), common)


def as_categorical(cells: Cells, n_labeled: int) -> pd.Categorical:
    """Return the cells as a categorical, whose first `n_labeled` rows are the labelled ones.

    Spellings are merged where only their type or their table made them differ, as with 1234 in X
    and "01234" in the pool.
    """
    texts = cells.texts
    is_labeled, is_in_pool = (
        np.bincount(part + 1, minlength=len(texts) + 1)[1:] > 0
        for part in np.split(cells.positions, [n_labeled])
    )
    groups = defaultdict(list)
    if (is_labeled & ~is_in_pool).any() or len(set(map(type, cells.values))) > 1:
        for position, text in enumerate(texts):
            groups[by_value(text)].append(position)
    for group in (group for group in groups.values() if len(group) > 1):
        written = [each for each in group if isinstance(cells.values[each], str)]
        in_pool = [each for each in group if is_in_pool[each]]
        if len(in_pool) == 1 and is_labeled[group].sum() == 1:
            written = in_pool  # the pool's spelling, which does not change from fold to fold
        for position in group if len(written) == 1 else ():
            texts[position] = texts[written[0]]
    codes, levels = pd.factorize(np.array(texts, object))
    return pd.Categorical.from_codes(cells.by_row(codes, -1), pd.Index(levels, dtype=object))
