"""Deciding which labelled rows may judge which model."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, PredefinedSplit, check_cv

from ..model.targets.target import Target
from ..support.types import Splitter
from ..tables.copies import find_copies
from ..tables.table import Table
from .labels import Labels

Split = tuple[np.ndarray, np.ndarray]  # the positions to train on, and those that are held out

N_FOLDS = 5
# This many held-out rows suffice to weigh a few teachers, so cv="auto" then fits no more folds.
_ENOUGH_HELD_OUT = 1000
_N_BLEND_FOLDS = 5  # each costs one fit of the blend


@dataclass(frozen=True)
class Folds:
    """The splits of the labelled rows. Positions count the training rows, and then X_val.

    Attributes
    ----------
    drawn : list of splits
        The splits as they were drawn or given. Models are fitted only on `splits`.
    weights : array
        The weight of each row. Their mean is near 1.
    n_train : int
        How many rows a final model is trained on. The others are those of X_val.
    groups : array or None
        The group of each row. The library's own splits keep each group on one side.
    are_copies : bool
        Whether the groups are sets of equal rows, which the library found by itself.
    are_given : bool
        Whether the user gave the splits, as `cv`.
    """

    drawn: list[Split]
    target: Target
    weights: np.ndarray
    n_train: int
    groups: np.ndarray | None = None
    are_copies: bool = False
    are_given: bool = False

    @cached_property
    def splits(self) -> list[Split]:
        """Return the splits with only those held-out rows that a model could get right."""
        kept = [(train, test[self._is_learnable(train, test)]) for train, test in self.drawn]
        return [(train, test) for train, test in kept if len(test)]

    @cached_property
    def unlearnable(self) -> list[Split]:
        """Return the splits with the other held-out rows, such as those of an unseen class."""
        rest = [(train, test[~self._is_learnable(train, test)]) for train, test in self.drawn]
        return [(train, test) for train, test in rest if len(train) and len(test)]

    @cached_property
    def held_out(self) -> np.ndarray:
        """Return the held-out rows of `splits`, in the order of all out-of-fold scores."""
        return held_out_rows(self.splits)

    @cached_property
    def split_numbers(self) -> np.ndarray:
        """Return the number of the split that holds out each of `held_out`."""
        return np.repeat(np.arange(len(self.splits)), [len(test) for _, test in self.splits])

    @cached_property
    def blend_folds(self) -> np.ndarray:
        """Return a fold for each of `held_out`, by which the blend itself is cross-validated.

        They follow the splits if there are several, and otherwise keep each group together.
        """
        _, firsts, places = np.unique(self.held_out, return_index=True, return_inverse=True)
        units = self.split_numbers[firsts][places]
        if len(np.unique(units)) < 2:
            keys = self.held_out if self.groups is None else self.groups[self.held_out]
            units = np.unique(keys, return_inverse=True)[1]
        return units % _N_BLEND_FOLDS

    @property
    def can_be_bagged(self) -> bool:
        """Return whether most splits train on each row, so that their mean can be the model."""
        return len(self.splits) >= 3 and self._times_trained_on.min() >= 2 * len(self.splits) / 3

    @property
    def has_weights_or_validation(self) -> bool:
        """Return whether the user has said which rows matter, by weights or validation rows."""
        return bool(np.ptp(self.weights)) or len(self.weights) > self.n_train

    @property
    def inner_groups(self) -> np.ndarray | None:
        """Return the groups that other folds of the training rows must keep together.

        The held-out parts of a user's own splits count as groups, since they may stand for some.
        """
        if self.groups is not None or not self.are_given:
            return self.groups
        groups = np.full(self.n_train, -1)
        for number, (_, test) in enumerate(self.drawn):
            groups[test] = number
        return groups if np.ptp(groups) else None

    @cached_property
    def _times_trained_on(self) -> np.ndarray:
        trained_on = np.concatenate([np.empty(0, int), *(train for train, _ in self.splits)])
        return np.bincount(trained_on, minlength=self.n_train)

    def _is_learnable(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        known = self.target[train]
        return self.target[test].is_learnable_from(known) & known.varies


def make_folds(table: Table, labels: Labels, cv: Splitter | None, seed: int) -> Folds:
    """Return the folds that `cv` asks for, or one split that holds out `X_val` if it is given."""
    target, weights, n_train = labels.target, labels.weights, len(table.X)
    if table.X_val is not None:
        split = np.arange(n_train), np.arange(n_train, len(target))
        return Folds([split], target, weights, n_train)
    if cv is None:
        return Folds([], target, weights, n_train)
    if not isinstance(cv, str | Integral):
        splits = given_splits(cv, table, labels)
        return Folds(splits, target, weights, n_train, table.groups, are_given=True)
    # A copy among the training rows would give away the label of a held-out row.
    groups = find_copies(table.X, table.pool) if table.groups is None else table.groups
    folds = random_folds(cv, target, seed, groups, weights)  # type: ignore[arg-type]
    return replace(folds, are_copies=groups is not table.groups)


def random_folds(
    cv: int | str,
    target: Target,
    seed: int,
    groups: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Folds:
    """Return `cv` random folds. "auto" is five, or as many as hold out enough rows."""
    drawn = random_splits(target, groups, N_FOLDS if isinstance(cv, str) else int(cv), seed)
    if isinstance(cv, str):
        n_held_out = np.cumsum([len(test) for _, test in drawn])
        drawn = drawn[: 1 + np.searchsorted(n_held_out, _ENOUGH_HELD_OUT)]
    weights = np.ones(len(target)) if weights is None else weights
    return Folds(drawn, target, weights, len(target), groups)


def random_splits(
    target: Target, groups: np.ndarray | None, n_folds: int, seed: int
) -> list[Split]:
    """Return splits of whole groups, or else stratified ones that allow a stratum of one row."""
    if groups is not None:
        if (n_groups := len(np.unique(groups))) < 2:
            raise ValueError(
                "groups has one value among the labelled rows, so none can be held out."
            )
        splitter = GroupKFold(min(n_folds, n_groups), shuffle=True, random_state=seed)
        return list(splitter.split(groups, groups=groups))
    shuffled = np.random.default_rng(seed).permutation(len(target))
    order = shuffled[target.strata(n_folds)[shuffled].argsort(kind="stable")]
    folds = order.argsort() % n_folds
    return [(np.flatnonzero(folds != n), np.flatnonzero(folds == n)) for n in np.unique(folds)]


def given_splits(cv: Any, table: Table, labels: Labels) -> list[Split]:
    """Return the splits of a user's splitter or list, as positions among the labelled rows.

    A splitter sees only those rows. A list counts every row of X as it was passed.
    """
    counts_every_row = isinstance(cv, PredefinedSplit) and len(cv.test_fold) != len(table.X)
    if hasattr(cv, "split") and not counts_every_row:
        return list(cv.split(table.X, labels.target.y, table.groups))
    position = np.where(labels.is_used, labels.is_used.cumsum() - 1, -1)
    try:
        pairs = [(position[train], position[test]) for train, test in check_cv(cv).split()]
    except IndexError as error:
        raise ValueError(f"cv names a row that X does not have: {error}") from None
    return [(train[train >= 0], test[test >= 0]) for train, test in pairs]


def held_out_rows(splits: list[Split]) -> np.ndarray:
    """Return the held-out positions of each split in turn."""
    return np.concatenate([np.empty(0, int), *(test for _, test in splits)])
