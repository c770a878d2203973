"""Categories in a graph, as tables of what `LevelCoder` and `LevelCounter` make of each text."""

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
    """The table of one category's slots, and the ways in which a cell finds its row.

    A cell that is spelled exactly as a level is looked up by name. ONNX can neither strip a text
    nor fold its case, but it can ask whether one matches a pattern. So for other cells, each
    pattern gives one bit of the row's number. Row 0 is for an unseen level.

    Attributes
    ----------
    by_name : dict
        The row of each level.
    patterns : dict
        For the value of each bit, the regular expressions that set it.
    slots : array of shape (n_rows, n_slots)
    """

    by_name: dict[str, int]
    patterns: dict[int, list[str]]
    slots: np.ndarray

    @classmethod
    def from_levels(cls, levels: list[str], encode: Callable[[list[str]], np.ndarray]) -> Self:
        """Build the table by asking `encode` for the slots of each spelling of the levels."""
        loose, blanks = loose_spellings(levels), " " * (max(map(len, levels)) + 1)
        unseen = f"{max(loose, key=len)} unseen"
        # With that many blanks in front, no spelling equals a level, so each is matched loosely.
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
        slots[2**n_bits] = np.nan  # a rare spelling may or may not be a level, so it is refused
        return cls(
            dict(zip(levels, (2 * len(by_bits) + of_levels).tolist(), strict=True)),
            {bit_value: any_of(each) for bit_value, each in patterns.items() if each},
            slots,
        )


def make_lookup(
    front_end: FrontEnd, name: str, table: pd.DataFrame | None, marks_missing: bool
) -> Lookup:
    """Return the table of a column. Its slots are its count, if it has one, and its code."""
    coder = next(step for step in front_end.steps if isinstance(step, LevelCoder))
    vocabulary = coder.vocabularies_[list(coder.forms).index(name)]
    counters = [x for x in front_end.steps if isinstance(x, LevelCounter) and name in x.forms]

    def encode(texts: list[str]) -> np.ndarray:
        column = pd.Series(texts, name=name, dtype=object)
        counts = [counter.encode_column(name, column, []) for counter in counters]
        return np.array([*counts, vocabulary.encode(column, [], marks_missing)], np.float32).T

    counted = [level for counter in counters for level in _counted_levels(counter, name, table)]
    return Lookup.from_levels(list(dict.fromkeys([MISSING, *vocabulary.codes, *counted])), encode)


def _counted_levels(counter: LevelCounter, name: str, table: pd.DataFrame | None) -> list[str]:
    """Return the levels that the fit counted, or refuse if some cannot be named."""
    levels, n_lacking = counter.counted_levels(name, None if table is None else table.get(name))
    if n_lacking:
        raise ValueError(
            f"The graph needs the levels of column {name!r} that the fit counted, but of "
            f"{n_lacking} this model of an earlier release holds only hashes. Pass the rows of the "
            "fit, as in to_onnx(path, levels_from=pandas.concat([X, X_unlabeled]))."
        )
    return levels


def level_slots(graph: Graph, lookups: dict[str, Lookup]) -> str:
    """Add the nodes that look up the categories, which share them since each takes time.

    Return the name of a float32 tensor of shape (n, n_slots), with each column's slots in turn.
    """
    named, bits = [], list[str]()
    shape = len(lookups), max(len(each.patterns) for each in lookups.values())
    places, bit_values = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    for column, (name, lookup) in enumerate(lookups.items()):
        pairs = {"keys_strings": [*lookup.by_name], "values_int64s": [*lookup.by_name.values()]}
        named.append(graph("LabelEncoder", name, domain="ai.onnx.ml", default_int64=0, **pairs))
        for bit, (bit_value, patterns) in enumerate(lookup.patterns.items()):
            places[column, bit], bit_values[column, bit] = len(bits), bit_value
            bits.append(graph.any(graph("RegexFullMatch", name, pattern=x) for x in patterns))
    rows = graph("Concat", *named, axis=1)
    if bits:
        matches = graph("Cast", graph("Concat", *bits, axis=1), to=onnx.TensorProto.INT64)
        terms = graph("Mul", graph("Gather", matches, places, axis=1), bit_values)
        rows = graph("Max", rows, graph("ReduceSum", terms, np.array([2], np.int64), keepdims=0))

    tables = [(n, table) for n, each in enumerate(lookups.values()) for table in each.slots.T]
    columns = np.array([column for column, _ in tables], np.int64)
    starts = np.cumsum([0, *(len(table) for _, table in tables[:-1])], dtype=np.int64)
    positions = graph("Add", graph("Gather", rows, columns, axis=1), starts)
    return graph("Gather", np.concatenate([table for _, table in tables]), positions)
