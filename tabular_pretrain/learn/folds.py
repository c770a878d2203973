"""The one answer to which labelled rows may judge which model."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Self

import numpy as np

from ..model.targets.target import Target
from ..support.types import Splitter
from .copies import groups_of_copies
from .labels import LabeledInput
from .splits import Split, given_splits, held_out_by, random_splits

_N_FOLDS = 5  # each model sees most labels, at five times the cost
_ENOUGH_HELD_OUT = 1000  # to weigh a few teachers; each further fold costs as much as the first
_N_PARTS = 5  # each costs a blend


@dataclass(frozen=True)
class Folds:
    """Positions count the labelled rows that are trained on, and then those of X_val."""

    drawn: list[Split]
    target: Target
    weights: np.ndarray  # for each row, with a mean near 1
    n_train: int
    groups: np.ndarray | None = None  # for each row; no split of ours parts them
    are_copies: bool = False  # whether that is what the groups are
    redraw: tuple[int | str, int] | None = None  # cv and the seed, if we chose the splits

    @classmethod
    def of(cls, cv: Splitter | None, given: LabeledInput, target: Target, seed: int) -> Self:
        n_train, groups = len(given.y), given.groups
        if given.X_val is not None:
            split = np.arange(n_train), np.arange(n_train, len(target))
            return cls([split], target, given.weights, n_train)
        if cv is None:
            return cls([], target, given.weights, n_train)
        if isinstance(cv, str | Integral):
            return cls.random(cv, target, seed, groups, given.weights)  # type: ignore[arg-type]
        drawn = given_splits(cv, given.train.X, target.y, groups, given.is_used)
        return cls(drawn, target, given.weights, n_train, groups)

    @classmethod
    def random(
        cls,
        cv: int | str,
        target: Target,
        seed: int,
        groups: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> Self:
        """`cv` is a number of folds, or "auto"."""
        drawn = random_splits(target, groups, _N_FOLDS if isinstance(cv, str) else int(cv), seed)
        if isinstance(cv, str):
            n_held_out = np.cumsum([len(test) for _, test in drawn])
            drawn = drawn[: 1 + np.searchsorted(n_held_out, _ENOUGH_HELD_OUT)]
        weights = np.ones(len(target)) if weights is None else weights
        return cls(drawn, target, weights, len(target), groups, redraw=(cv, seed))

    def with_copies_together(self, labeled: np.ndarray, pool: np.ndarray) -> Self:
        """Of compact rows, in which a column that is not read cannot hide a copy."""
        if self.redraw is None or self.groups is not None:
            return self
        if (copies := groups_of_copies(labeled, pool)) is None:
            return self
        cv, seed = self.redraw
        return replace(self.random(cv, self.target, seed, copies, self.weights), are_copies=True)

    def _is_learnable(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        known = self.target[train]
        return self.target[test].is_learnable_from(known) & known.varies

    @cached_property
    def splits(self) -> list[Split]:
        """Those on which models are fitted, with the rows that can tell one model from another."""
        kept = [(train, test[self._is_learnable(train, test)]) for train, test in self.drawn]
        return [(train, test) for train, test in kept if len(test)]

    @cached_property
    def unlearnable(self) -> list[Split]:
        """The other held-out rows: of a class that their fold lacks, or beside labels all alike."""
        rest = [(train, test[~self._is_learnable(train, test)]) for train, test in self.drawn]
        return [(train, test) for train, test in rest if len(train) and len(test)]

    @cached_property
    def held_out(self) -> np.ndarray:
        return held_out_by(self.splits)

    @cached_property
    def numbers(self) -> np.ndarray:
        """For each of `held_out`, its split."""
        return np.repeat(np.arange(len(self.splits)), [len(test) for _, test in self.splits])

    @cached_property
    def parts(self) -> np.ndarray:
        """For each of `held_out`: what is tuned on the other parts has not seen it or its group."""
        _, firsts, places = np.unique(self.held_out, return_index=True, return_inverse=True)
        units = self.numbers[firsts][places]
        if len(np.unique(units)) < 2:
            keys = self.held_out if self.groups is None else self.groups[self.held_out]
            units = np.unique(keys, return_inverse=True)[1]
        return units % _N_PARTS

    @cached_property
    def _times_trained_on(self) -> np.ndarray:
        trained_on = np.concatenate([np.empty(0, int), *(train for train, _ in self.splits)])
        return np.bincount(trained_on, minlength=self.n_train)

    @property
    def always_trained_on(self) -> np.ndarray:
        """Rows that judge nothing, so that every fold may share what is tuned on them."""
        return np.flatnonzero(self._times_trained_on >= len(self.splits))

    @property
    def can_be_bagged(self) -> bool:
        """Whether most splits train on each row, so that their models can stand for one of all."""
        return len(self.splits) >= 3 and self._times_trained_on.min() >= 2 * len(self.splits) / 3

    @property
    def names_a_population(self) -> bool:
        """Whether the user has said, by weights or validation rows, which rows matter."""
        return bool(np.ptp(self.weights)) or len(self.weights) > self.n_train

    @property
    def blocks(self) -> np.ndarray | None:
        """What other folds of the training rows must keep together, so as to leak no more."""
        if self.groups is not None or self.redraw is not None or len(self.weights) > self.n_train:
            return self.groups
        blocks = np.full(self.n_train, -1)
        for number, (_, test) in enumerate(self.drawn):
            blocks[test] = number
        return blocks if np.ptp(blocks) else None
