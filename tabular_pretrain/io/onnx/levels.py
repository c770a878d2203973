"""`LevelCoder` and `LevelCounter` in a graph: tables of what they make of each spelling."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import onnx
import pandas as pd

from ...tables.cells.levels import MISSING
from ...tables.columns.categories import LevelCoder, LevelCounter
from ...tables.front_end import FrontEnd
from .graph import Graph
from .spellings import any_of, literal, loose_spellings, rare_spellings


class Lookup(NamedTuple):
    """A cell's row of `slots`: by its name, or else the sum of the patterns that it matches.

    ONNX can neither strip nor fold a text, only ask whether it matches. So each pattern gives one
    bit of the row's number, and row 0 is for an unseen level.
    """

    by_name: dict[str, int]
    patterns: dict[int, list[str]]
    slots: np.ndarray

    @classmethod
    def of(cls, levels: list[str], encode: Callable[[list[str]], np.ndarray]) -> Self:
        loose, blanks = loose_spellings(levels), " " * (max(map(len, levels)) + 1)
        unseen = f"{max(loose, key=len)} unseen"
        # After all those blanks, no spelling is a level's own.
        outcomes = encode([unseen, *(blanks + text for text in loose), *levels])
        numbers: dict[bytes, int] = {}
        rows = np.array([numbers.setdefault(each.tobytes(), len(numbers)) for each in outcomes])
        distinct = outcomes[np.unique(rows, return_index=True)[1]]
        of_loose, of_levels = np.split(rows[1:], [len(loose)])

        literals, n_bits = np.array(list(map(literal, loose)), object), len(distinct).bit_length()
        patterns = {2**bit: list(literals[of_loose & 2**bit > 0]) for bit in range(n_bits)}
        patterns[2**n_bits] = rare_spellings(levels)
        by_bits = np.resize(distinct, (2**n_bits, distinct.shape[1]))
        slots = np.vstack([by_bits, by_bits, distinct])
        slots[2**n_bits] = np.nan  # a rare spelling, which may or may not be an unseen level
        return cls(
            dict(zip(levels, (2 * len(by_bits) + of_levels).tolist(), strict=True)),
            {worth: any_of(each) for worth, each in patterns.items() if each},
            slots,
        )


def lookup_of(
    front_end: FrontEnd, name: str, table: pd.DataFrame | None, marks_gaps: bool
) -> Lookup:
    """Its slots are the column's count, if it has one, and its code."""
    coder = next(step for step in front_end.steps if isinstance(step, LevelCoder))
    vocabulary = coder.vocabularies_[list(coder.forms).index(name)]
    counters = [x for x in front_end.steps if isinstance(x, LevelCounter) and name in x.forms]

    def encode(texts: list[str]) -> np.ndarray:
        column = pd.Series(texts, name=name, dtype=object)
        counts = [counter.encode_column(name, column, []) for counter in counters]
        return np.array([*counts, vocabulary.encode(column, [], marks_gaps)], np.float32).T

    counted = [level for counter in counters for level in _counted(counter, name, table)]
    return Lookup.of(list(dict.fromkeys([MISSING, *vocabulary.codes, *counted])), encode)


def _counted(counter: LevelCounter, name: str, table: pd.DataFrame | None) -> list[str]:
    levels, n_lacking = counter.counted_levels(name, None if table is None else table.get(name))
    if n_lacking:
        raise ValueError(
            f"The graph needs the levels of column {name!r} that the fit counted, but of "
            f"{n_lacking} the model holds only hashes. Pass the rows of the fit, as in "
            "to_onnx(path, levels_from=pandas.concat([X, X_unlabeled]))."
        )
    return levels


def level_slots(graph: Graph, lookups: dict[str, Lookup]) -> str:
    """Float32 (n, width): each column's slots in turn. They share nodes, since each takes time."""
    named, bits = [], list[str]()
    shape = len(lookups), max(len(each.patterns) for each in lookups.values())
    places, worths = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    for column, (name, lookup) in enumerate(lookups.items()):
        pairs = {"keys_strings": [*lookup.by_name], "values_int64s": [*lookup.by_name.values()]}
        named.append(graph("LabelEncoder", name, domain="ai.onnx.ml", default_int64=0, **pairs))
        for bit, (worth, patterns) in enumerate(lookup.patterns.items()):
            places[column, bit], worths[column, bit] = len(bits), worth
            bits.append(graph.any(graph("RegexFullMatch", name, pattern=x) for x in patterns))
    rows = graph("Concat", *named, axis=1)
    if bits:
        matches = graph("Cast", graph("Concat", *bits, axis=1), to=onnx.TensorProto.INT64)
        terms = graph("Mul", graph("Gather", matches, places, axis=1), worths)
        rows = graph("Max", rows, graph("ReduceSum", terms, np.array([2], np.int64), keepdims=0))

    tables = [(n, table) for n, each in enumerate(lookups.values()) for table in each.slots.T]
    columns = np.array([column for column, _ in tables], np.int64)
    starts = np.cumsum([0, *(len(table) for _, table in tables[:-1])], dtype=np.int64)
    positions = graph("Add", graph("Gather", rows, columns, axis=1), starts)
    return graph("Gather", np.concatenate([table for _, table in tables]), positions)
