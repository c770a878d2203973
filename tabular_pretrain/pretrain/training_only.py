"""Learning to estimate the training-only columns from the others, on unlabelled rows.

This step follows `pretrain` and reads only its front end and input encoding. So one pretrained
encoder serves any choice of training-only columns.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

from ..support.deadline import Deadline
from ..support.slicing import shuffled
from ..support.warning import warn_the_caller
from ..tables.frames import Schema
from ..tables.front_end import FrontEnd, fit_front_end
from ..tables.parsing import ParsedTables
from ..tables.rows import Rows
from ..tables.training_only import Declared, TrainingOnlyRows
from .encoder import FittedEncoder
from .layers.estimates import Bag, BoostedTrees, Estimates
from .layers.inputs import InputEncoding
from .settings import PretrainingSettings

_MOST_BOOSTERS = 10  # for all the columns together, though each column gets at least one
_MOST_IN_A_BAG = 3  # a booster stops early by a few rows, so the mean of several is steadier
_FEWEST_ROWS = 50  # with fewer, a booster can neither split nor tell whether it has learned
# These limits are for each column. A character of text counts as a cell.
_MOST_ROWS = 20_000
_MOST_ROWS_FOR_A_TEXT_ENCODER = 5000
_MOST_CELLS = 4_000_000
_ROWS_IN_A_HURRY = 1000
_COST_OF_A_CELL = 5  # boosting on a cell takes this many times as long as reading it
# The ridge penalty, over the inputs' total variance. It suits inputs that explain about a third.
_PENALTY = 2.0


class Goal(NamedTuple):
    """One training-only column, as numbers to regress."""

    column: str
    rows: np.ndarray  # the positions among `Examples.values` at which it is known
    numbers: np.ndarray  # (len(rows), k)


@dataclass(frozen=True)
class Examples:
    """What the estimates are learned from.

    Attributes
    ----------
    positions : array of shape (n_rows,)
        Which of the `TrainingOnlyRows` these are.
    values : array of shape (n_rows, n_slots)
        Their other columns, encoded.
    inputs : InputEncoding
        The encoder's, on the CPU.
    """

    positions: np.ndarray
    values: np.ndarray
    goals: list[Goal]
    inputs: InputEncoding
    seed: int

    def among(self, is_kept: np.ndarray) -> Self:
        """Return the examples with the training-only columns known only in these rows."""
        goals = [Goal(name, rows[is_kept[rows]], y[is_kept[rows]]) for name, rows, y in self.goals]
        return replace(self, goals=goals)


def make_examples(
    known: TrainingOnlyRows,
    encoder: FittedEncoder,
    settings: PretrainingSettings,
    deadline: Deadline,
    impute: Callable[[Rows], Rows] | None = None,
) -> Examples:
    """Sample the rows in which each training-only column is known, and encode both sides."""
    front_end, inputs = encoder.front_end, copy.deepcopy(encoder.module.inputs).cpu()
    order = shuffled(len(known.rows))
    most = _n_rows_to_read(known.rows.iloc[order[:_FEWEST_ROWS]], front_end, deadline)
    samples = {name: order[has[order]][:most] for name, has in known.has_value().items()}
    positions = np.unique(np.concatenate(list(samples.values())))
    rows = front_end.encode(known.rows.iloc[positions], complaints=[])
    values = (impute(rows) if impute and len(rows) else rows).values

    _, declared = known.columns.declared(settings.categorical_features, settings.text_features)
    n_numbers, goals = max(_MOST_BOOSTERS // len(samples), 1), []
    for name, sample in samples.items():
        if len(sample) < _FEWEST_ROWS:
            warn_the_caller(
                f"The training-only column {name!r} is not used, since it is known in "
                f"{len(sample)} unlabelled rows and needs {_FEWEST_ROWS}. Pass it in X_unlabeled. "
                "Labelled rows, their copies and their groups do not count."
            )
            continue
        is_read, numbers = _as_numbers(known.cells[[name]].iloc[sample], declared)
        if len(numbers) >= _FEWEST_ROWS and numbers.any():
            own = positions.searchsorted(sample[is_read])
            goals.append(Goal(name, own, _reduced(numbers, n_numbers, values[own], inputs)))
    return Examples(positions, values, goals, inputs, encoder.net.seed_)


def fit_estimates(examples: Examples, deadline: Deadline) -> tuple[Estimates | None, Examples]:
    """Return the estimates, and the examples without the numbers that could not be estimated.

    If the other columns say nothing about any training-only one, there are no estimates.
    """
    bags: list[Bag] = []
    goals = []
    for name, rows, numbers in examples.goals:
        kept = []
        for number, y in enumerate(numbers.T):
            if bags and deadline.has_passed:
                break
            bag = _fit_bag(examples, rows, y, deadline)
            # A number is kept if the boosters beat a constant on the rows that they held out.
            if sum(each.validation_score_[-1] - each.validation_score_[0] for each in bag) > 0:
                bags.append(bag)
                kept.append(number)
        if kept:
            goals.append(Goal(name, rows, numbers[:, kept]))
    examples = replace(examples, goals=goals)
    return _with_linear_models(bags, examples) if bags else None, examples


def cross_fit_estimates(
    estimates: Estimates, examples: Examples, folds: np.ndarray, deadline: Deadline
) -> np.ndarray:
    """Return the estimates for `examples.values`, each by models that never saw its fold."""
    outputs = np.zeros((len(folds), len(estimates.names)), np.float32)
    for fold in np.unique(folds):
        others = examples.among(folds != fold)
        if min(len(goal.rows) for goal in others.goals) < _FEWEST_ROWS // 2:
            continue  # these rows get the mean estimate
        bags = [
            _fit_bag(others, rows, y, deadline)
            for _, rows, numbers in others.goals
            for y in numbers.T
        ]
        own = _with_linear_models(bags, others)
        own.center, own.scale = estimates.center, estimates.scale
        outputs[folds == fold] = own.of(examples.values[folds == fold])
    return outputs


def _n_rows_to_read(sample: pd.DataFrame, front_end: FrontEnd, deadline: Deadline) -> int:
    """Return how many rows to learn each column from, given the length of the texts in `sample`."""
    texts, reader = sample[list(front_end.layout.text_slots)], front_end.text_reader
    n_characters = sum(len(str(cell)) for cell in texts.to_numpy().flat) // max(len(sample), 1)
    n_cells = len(front_end.layout.names) + n_characters
    most = _MOST_ROWS_FOR_A_TEXT_ENCODER if reader and reader.embeddings else _MOST_ROWS
    most = min(most, max(_MOST_CELLS // n_cells, _ROWS_IN_A_HURRY))
    return deadline.affordable_rows(_COST_OF_A_CELL * n_cells, _ROWS_IN_A_HURRY, most)


def _as_numbers(column: pd.DataFrame, declared: Declared) -> tuple[np.ndarray, np.ndarray]:
    """Return which cells of one column can be read, and those as centred numbers.

    A front end of its own reads the column, and is then discarded. A category becomes one-hot, and
    a text its components. The numbers have a total variance of 1, unless they are constant.
    """
    nothing = np.zeros(len(column), bool), np.empty((0, 0))
    categories, texts = (
        [name for name in each if name in column] if isinstance(each, list) else each
        for each in declared
    )
    parsed = ParsedTables.of(column[:0], column, categories, texts, is_whole_table=False)
    if not any(reading.steps for each in parsed.readings.values() for reading in each):
        return nothing
    front_end, rows = fit_front_end(parsed.pool, parsed.readings, Schema.of(column))
    if not (is_read := ~rows.missing[:, 0]).any():
        return nothing
    values = rows.values[is_read]
    numbers = InputEncoding(values, front_end.layout, "standard")(torch.tensor(values)).numpy()
    numbers = numbers[:, np.ptp(numbers, axis=0) > 0]
    return is_read, numbers / (numbers.var(axis=0).sum() ** 0.5 or 1)


def _reduced(
    numbers: np.ndarray, n_most: int, values: np.ndarray, inputs: InputEncoding
) -> np.ndarray:
    """Return at most `n_most` combinations of the numbers, which a linear model predicts best."""
    if numbers.shape[1] == 1:
        return numbers
    units = inputs(torch.tensor(values)).numpy()
    fitted = (units - units.mean(axis=0)) @ _ridge_weights(units, numbers, inputs)
    _, directions = np.linalg.eigh(np.cov(fitted.T))
    combined = numbers @ directions[:, ::-1]
    return combined[:, combined.var(axis=0) > 1e-6][:, :n_most]  # one-hot levels add up to 1


def _fit_bag(examples: Examples, rows: np.ndarray, y: np.ndarray, deadline: Deadline) -> Bag:
    """Fit boosters that differ in the rows on which they stop early."""
    n_numbers, bag = sum(goal.numbers.shape[1] for goal in examples.goals), Bag()
    for number in range(np.clip(_MOST_BOOSTERS // n_numbers, 1, _MOST_IN_A_BAG)):
        booster = HistGradientBoostingRegressor(
            learning_rate=0.12,
            max_leaf_nodes=24,
            max_depth=8,
            max_features=0.5,
            max_bins=63,
            l2_regularization=10,
            early_stopping=True,
            n_iter_no_change=8,
            random_state=examples.seed + number,
        )
        bag.append(booster.fit(examples.values[rows], y))
        if deadline.has_passed:
            break
    return bag


def _ridge_weights(units: np.ndarray, numbers: np.ndarray, inputs: InputEncoding) -> np.ndarray:
    """Return the weights, (n_units, k), of a ridge regression of the numbers on the units."""
    ridge = Ridge(_PENALTY * float(inputs.variance) * inputs.n_units)
    return ridge.fit(units.astype(np.float64), numbers).coef_.reshape(-1, inputs.n_units).T


def _with_linear_models(bags: list[Bag], examples: Examples) -> Estimates:
    """Fit a linear model beside each bag, and return them all as one module."""
    inputs, weights, columns = examples.inputs, [], []
    for name, rows, numbers in examples.goals:
        units = inputs(torch.tensor(examples.values[rows])).numpy()
        weights.append(_ridge_weights(units, numbers, inputs))
        columns += [name] * numbers.shape[1]
    return Estimates(BoostedTrees(bags), inputs, np.hstack(weights), columns)
