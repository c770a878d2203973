"""Which cells are the same level of a category, and which levels get a code."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import pandas as pd

from .distinct import Cells
from .times import ISO, ISO_DATE, parse_dates

MAX_LEVELS = 100  # bounds the one-hot width of a column; the labelled rows get as many again
MISSING = ""  # as a level, the same as an empty cell
_MIN_ROWS_FOR_IDENTIFIER = 20  # in fewer, the levels of a category may all differ too
_DISTINCT_SHARE = 0.95  # of an identifier's rows, which leaves room for a few duplicates

NUMBER = re.compile(r"[+-]?(\d{1,40}(\.\d*)?|\.\d+)(e[+-]?\d\d?)?")
_WHOLE_MINUTE = re.compile(r"\d\d:\d\d:00")
# The second are what pandas reads as missing, and what it writes for that as text.
SYNONYMS = {"true": "1", "false": "0"} | dict.fromkeys(
    ["nan", "na", "n/a", "#n/a", "<na>", "nat", "none", "null"], MISSING
)


def loosely(level: str) -> str:
    return unicodedata.normalize("NFC", level).strip().casefold()


def by_value(level: str) -> str:
    """The same for all that a level becomes in a file, a database or another dtype."""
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


def hashes(keys: Iterable[str]) -> np.ndarray:
    """64 bits for each, which stay the same from release to release."""
    encoded = (key.encode(errors="replace") for key in keys)
    digests = b"".join(hashlib.blake2b(each, digest_size=8).digest() for each in encoded)
    return np.frombuffer(digests, "<i8")


def count_levels(column: pd.Series) -> Counter[str]:
    cells, counts = Cells.of(column), Counter[str]()
    counts[MISSING] = int((cells.positions < 0).sum())
    for text, count in zip(cells.texts, cells.counts, strict=True):
        counts[text] += count
    return +counts


def frequent_levels(counts: Counter[str]) -> list[str]:
    min_count = np.clip(counts.total() // 100, 1, 10)  # 10 rows to learn from, or 1% of few
    # Ties go by name, so that codes do not depend on the order of the rows.
    levels = (level for level, count in counts.items() if count >= min_count)
    return sorted(levels, key=lambda level: (-counts[level], level))[:MAX_LEVELS]


def is_identifier(positions: np.ndarray, fewest: int = _MIN_ROWS_FOR_IDENTIFIER) -> bool:
    """By the `positions` of `Cells`."""
    present = positions[positions >= 0]
    n_distinct = int(np.count_nonzero(np.bincount(present)))
    return len(present) >= fewest and n_distinct > _DISTINCT_SHARE * len(present)


def levels_to_keep(labeled: pd.Series) -> list[str]:
    """Those that a fit without the pool would code."""
    return (
        [] if is_identifier(Cells.of(labeled).positions) else frequent_levels(count_levels(labeled))
    )


def as_levels(cells: Cells, n_labeled: int) -> pd.Categorical:
    """The same cells, with one spelling where only their type or their table made two."""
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
