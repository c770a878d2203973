"""What a teacher gives."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...model.word_effects import WordEffects
from ...support.deadline import Deadline
from ...support.threads import side_by_side
from ..rows import FeatureRows
from ..training_set import TrainingSet

Model = Callable[[FeatureRows], np.ndarray]  # gives scores, (n, width)


class Teacher:
    """A subclass gives `fit_model`, or all of `fit` if its folds can share work."""

    model: Model
    word_effects: WordEffects | None = None  # what `model` leaves out for rows without words
    has_jumps = False  # at thresholds, as trees do
    is_managed = True  # whether the ensemble may drop it for time, and sets its threads

    def __init__(self, data: TrainingSet) -> None:
        self.data, self.target = data, data.target
        self.n_jobs = data.n_jobs if self.is_managed else 1

    @property
    def is_suitable(self) -> bool:
        return True

    @property
    def is_worthwhile(self) -> bool:
        """Whether `teachers="auto"` takes it, if it is suitable."""
        return True

    def fit_model(self, train: np.ndarray, deadline: Deadline) -> Model:
        raise NotImplementedError

    def fit(self, deadline: Deadline) -> np.ndarray:
        """Set `model`, and return the scores of `Folds.held_out`."""
        trains = [train for train, _ in self.data.folds.splits]
        if not trains or not np.array_equal(trains[-1], self.data.everything):
            trains.append(self.data.everything)
        models, scores = self.fit_models(trains, deadline)
        self.model = models[-1]
        return scores

    def fit_models(
        self, trains: list[np.ndarray], deadline: Deadline
    ) -> tuple[list[Model], np.ndarray]:
        """A model of each set of rows, and the held-out scores of those that are the splits'."""

        def fit_one(number: int) -> Model:
            n_turns_left = -(-(len(trains) - number) // self.n_jobs)
            return self.fit_model(trains[number], deadline.share(1 / n_turns_left))

        models = side_by_side([partial(fit_one, n) for n in range(len(trains))], self.n_jobs)
        pairs = zip(models, self.data.folds.splits, strict=False)
        scores = [model(self.data.rows[test]) for model, (_, test) in pairs]
        return models, np.vstack([self.target.means[:0], *scores])
