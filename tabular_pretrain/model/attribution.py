"""Attributing a model's predictions to the user's columns.

A column may give the network several inputs, which always change together. Throughout, `rows` is an
array of shape (n, n_inputs), and `sources`, of shape (n_inputs,), gives the column of each input.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..support.slicing import row_blocks

PredictFunction = Callable[[np.ndarray], np.ndarray]  # (n, n_inputs) -> (n, width)

_MOST_ROWS_AT_ONCE = 1024  # a block that stays in the CPU's cache is quicker
_MOST_CELLS_AT_ONCE = 2**22  # bounds the memory for a wide table


def _blocks(n_rows: int, n_inputs: int) -> Iterator[slice]:
    return row_blocks(n_rows, int(np.clip(_MOST_CELLS_AT_ONCE // n_inputs, 1, _MOST_ROWS_AT_ONCE)))


def _differing(rows: np.ndarray, others: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Return in which columns, (n, n_columns), each row differs from its counterpart."""
    differs = np.zeros((len(rows), sources.max() + 1), bool)
    positions, inputs = np.nonzero(rows != others)
    differs[positions, sources[inputs]] = True
    return differs


def shapley_values(
    model: PredictFunction,
    rows: np.ndarray,
    outputs: np.ndarray,
    references: np.ndarray,
    sources: np.ndarray,
) -> np.ndarray:
    """Return the Shapley values, (n, n_columns), of each row's prediction at position `outputs`.

    Each of the `references` is turned into the row a column at a time, in a random order and in its
    reverse. That is exact unless three columns interact. In any case a row's values add up to its
    prediction less the references' mean prediction.
    """
    rng, n_columns = np.random.default_rng(0), sources.max() + 1
    total = np.zeros((len(rows), n_columns))
    for reference, start in zip(references, model(references), strict=True):
        forward = rng.permutation(n_columns)
        for block in _blocks(*rows.shape):
            for order in (forward, forward[::-1]):
                total[block, order] += _marginal_contributions(
                    model, rows[block], outputs[block], reference, start, order, sources
                )
    return total / (2 * len(references))


def _marginal_contributions(
    model: PredictFunction,
    rows: np.ndarray,
    outputs: np.ndarray,
    reference: np.ndarray,
    start: np.ndarray,
    order: np.ndarray,
    sources: np.ndarray,
) -> np.ndarray:
    """Return how far the prediction moves, (n, n_columns), as each column takes the row's value.

    The columns change in the given `order`, which is also that of the result. `start` is the
    prediction for the reference. A column that already has the row's value costs no prediction.
    """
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
    """Return how far the predictions move on average if a column takes the next row's value."""
    others, before = np.roll(rows, -1, axis=0), model(rows)
    positions, columns = np.nonzero(_differing(rows, others, sources))
    distances = np.empty(len(positions))
    for block in _blocks(len(positions), len(sources)):
        own = positions[block]
        mixed = np.where(sources == columns[block, None], others[own], rows[own])
        distances[block] = np.abs(model(mixed) - before[own]).sum(axis=1)
    return np.bincount(columns, distances, sources.max() + 1) / len(rows)
