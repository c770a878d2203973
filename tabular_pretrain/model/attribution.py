"""What each column does to a model's output. A column's numbers always change together."""

from collections.abc import Callable, Iterator

import numpy as np

from ..support.slicing import row_blocks

PredictFunction = Callable[[np.ndarray], np.ndarray]  # (n, n_inputs) -> (n, width)

_MOST_ROWS, _MOST_CELLS = 1024, 2**22  # at once: what stays in the cache is quicker


def _blocks(n_rows: int, n_numbers: int) -> Iterator[slice]:
    return row_blocks(n_rows, int(np.clip(_MOST_CELLS // n_numbers, 1, _MOST_ROWS)))


def _differing(rows: np.ndarray, others: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """(n, n_columns)"""
    differs = np.zeros((len(rows), sources.max() + 1), bool)
    positions, numbers = np.nonzero(rows != others)
    differs[positions, sources[numbers]] = True
    return differs


def shapley_values(
    model: PredictFunction,
    rows: np.ndarray,
    outputs: np.ndarray,
    references: np.ndarray,
    sources: np.ndarray,
) -> np.ndarray:
    """(n, n_columns), for the output of each row that `outputs` numbers.

    Each reference turns into the row a column at a time, in a random order and in its reverse,
    which is exact unless three columns interact. The steps add up whatever the order.
    """
    rng, n_columns = np.random.default_rng(0), sources.max() + 1
    total = np.zeros((len(rows), n_columns))
    for reference, start in zip(references, model(references), strict=True):
        forward = rng.permutation(n_columns)
        for block in _blocks(*rows.shape):
            for order in (forward, forward[::-1]):
                total[block, order] += _steps(
                    model, rows[block], outputs[block], reference, start, order, sources
                )
    return total / (2 * len(references))


def _steps(
    model: PredictFunction,
    rows: np.ndarray,
    outputs: np.ndarray,
    reference: np.ndarray,
    start: np.ndarray,
    order: np.ndarray,
    sources: np.ndarray,
) -> np.ndarray:
    """How far the output moves from `start` as each column in turn takes the row's value."""
    turns = order.argsort()[sources]
    positions, turn = np.nonzero(_differing(rows, reference, sources)[:, order])
    reached = np.empty(len(positions))
    for block in _blocks(len(positions), len(sources)):
        mixed = np.where(turns <= turn[block, None], rows[positions[block]], reference)
        reached[block] = model(mixed)[np.arange(len(mixed)), outputs[positions[block]]]
    is_first = np.diff(positions, prepend=-1) > 0
    before = np.where(is_first, start[outputs[positions]], np.roll(reached, 1))
    steps = np.zeros((len(rows), len(order)))
    steps[positions, turn] = reached - before
    return steps


def sensitivities(model: PredictFunction, rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """(n_columns,): the mean distance that the outputs move if a column takes the next row's."""
    others, before = np.roll(rows, -1, axis=0), model(rows)
    positions, columns = np.nonzero(_differing(rows, others, sources))
    distances = np.empty(len(positions))
    for block in _blocks(len(positions), len(sources)):
        own = positions[block]
        mixed = np.where(sources == columns[block, None], others[own], rows[own])
        distances[block] = np.abs(model(mixed) - before[own]).sum(axis=1)
    return np.bincount(columns, distances, sources.max() + 1) / len(rows)
