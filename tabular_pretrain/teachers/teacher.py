"""What a teacher is given, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..support.deadline import Deadline
from ..support.threads import side_by_side
from ..validation.folds import Split
from .rows import Rows
from .word_effects import WordEffects

Model = Callable[[Rows], np.ndarray]  # scores (n, width): log-probabilities, or a scaled quantity


class GivenQuantity(NamedTuple):
    """A regressor's target in the user's own unit."""

    values: np.ndarray
    scaled: Callable[[np.ndarray], np.ndarray]  # (n,) -> (n, 1), like `Lesson.targets`


@dataclass(frozen=True)
class Lesson:
    rows: Rows  # those with a label: first the ones to train on, then any of X_val
    targets: np.ndarray  # (n, n_classes) one-hot, or (n, 1) for a scaled quantity
    weights: np.ndarray  # (n,) with a mean near 1
    n_train: int
    splits: list[Split]
    pool: Rows  # shuffled
    seed: int
    classes: np.ndarray | None = None  # the user's names for them
    quantity: GivenQuantity | None = None
    n_threads: int = 1  # for folds side by side

    @property
    def has_classes(self) -> bool:
        return self.targets.shape[1] > 1

    @cached_property
    def y(self) -> np.ndarray:
        return self.targets.argmax(axis=1) if self.has_classes else self.targets[:, 0]

    @cached_property
    def held_out(self) -> np.ndarray:
        return np.concatenate([np.empty(0, int), *(test for _, test in self.splits)])

    def sample(self, positions: np.ndarray, n_rows: int) -> np.ndarray:
        """At most `n_rows` of the positions, and beyond that one row of each missed class."""
        if len(positions) <= n_rows:
            return positions
        shuffled = np.random.default_rng(self.seed).permutation(positions)
        firsts = np.unique(self.y[shuffled], return_index=True)[1] if self.has_classes else [0]
        return np.union1d(shuffled[:n_rows], shuffled[firsts])

    def log_of(self, probabilities: np.ndarray, floor: float = 0.02) -> np.ndarray:
        """The floor, shared by the classes, keeps one teacher from ruling a class out."""
        return np.log(probabilities + floor / self.targets.shape[1])


class Teacher:
    """A subclass gives `fit_model`, or all of `fit` if its folds can share work."""

    model: Model
    word_effects: WordEffects | None = None  # what `model` leaves out for rows without words

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, self.n_threads = lesson, lesson.n_threads

    @property
    def is_suitable(self) -> bool:
        return True

    def fit_model(self, train: np.ndarray, deadline: Deadline) -> Model:
        raise NotImplementedError

    def fit(self, deadline: Deadline) -> np.ndarray:
        """Set `model`, and return each split's scores for its held-out rows, stacked."""
        lesson, everything = self.lesson, np.arange(self.lesson.n_train)
        trains = [train for train, _ in lesson.splits]
        if not trains or not np.array_equal(trains[-1], everything):
            trains.append(everything)
        models, scores = self.fit_models(trains, deadline)
        self.model = models[-1]
        return scores

    def fit_models(
        self, trains: list[np.ndarray], deadline: Deadline
    ) -> tuple[list[Model], np.ndarray]:
        """A model of each set of rows, and the held-out scores of those that are the splits'."""
        lesson = self.lesson

        def fit_one(number: int) -> Model:
            n_turns_left = -(-(len(trains) - number) // self.n_threads)
            return self.fit_model(trains[number], deadline.share(1 / n_turns_left))

        models = side_by_side([partial(fit_one, n) for n in range(len(trains))], self.n_threads)
        pairs = zip(models, lesson.splits, strict=False)
        scores = [model(lesson.rows[test]) for model, (_, test) in pairs]
        return models, np.vstack([lesson.targets[:0], *scores])
