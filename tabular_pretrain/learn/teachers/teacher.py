"""The base class of the teachers."""

from collections.abc import Callable

import numpy as np
from torch import nn

from ...model.word_effects import WordEffects
from ..training_set import FeatureRows, TrainingSet

# A fitted model. It maps n rows to raw scores of shape (n, width), as `Target.to_scores` gives.
ScoreFunction = Callable[[FeatureRows], np.ndarray]


class OutOfTime(Exception):
    """The deadline has passed before a teacher was fitted, so the ensemble goes without it."""


class Teacher:
    """One kind of model, fitted on each fold and on all the training rows.

    A subclass needs only `fit_model`. It overrides `fit` if its folds can share work.

    Attributes
    ----------
    model : ScoreFunction
        The final model, which `fit` sets.
    word_effects : WordEffects or None
        What `model` leaves out of its scores for rows that come without their words.
    has_jumps : bool
        Whether its answers jump at thresholds, as those of trees do.
    reads_frame : bool
        Whether it reads `FeatureRows.frame`, which synthetic rows have only if a teacher does.
    manages_threads : bool
        Whether it must run by itself, with the thread limits left as the user set them.
    is_required : bool
        Whether it is fitted even after the deadline.
    rows_per_job : int
        The fewest rows to ask `model` about at once, if each call has a large fixed cost.
    """

    model: ScoreFunction
    word_effects: WordEffects | None = None
    has_jumps = False
    reads_frame = False
    manages_threads = False
    is_required = False
    rows_per_job = 1

    def __init__(self, data: TrainingSet) -> None:
        self.data, self.target = data, data.target

    @property
    def is_suitable(self) -> bool:
        """Return whether it can learn this table and target at all."""
        return True

    @property
    def is_worthwhile(self) -> bool:
        """Return whether `teachers="auto"` takes it, given that it is suitable."""
        return True

    def fit_model(self, train: np.ndarray) -> ScoreFunction:
        """Fit one model on the rows `self.data.labeled[train]`, and return it.

        Their labels are `self.target[train]`, and their weights `self.data.weights[train]`. Pass
        `train` through `self.data.sample` first, so that `max_time` can limit the rows.
        """
        raise NotImplementedError

    def fit(self) -> np.ndarray:
        """Set `model`, and return the out-of-fold raw scores of `Folds.held_out`."""
        trains = [train for train, _ in self.data.folds.splits]
        if not trains or not np.array_equal(trains[-1], self.data.train):
            trains.append(self.data.train)
        models, scores = self.fit_models(trains)
        self.model = models[-1]
        return scores

    def fit_models(self, trains: list[np.ndarray]) -> tuple[list[ScoreFunction], np.ndarray]:
        """Fit a model on each set of rows, of which the first are those of the splits.

        Return the models, and the out-of-fold raw scores of the splits' models.
        """
        models = []
        for train in trains:
            self.check_time()
            models.append(self.fit_model(train))
        pairs = zip(models, self.data.folds.splits, strict=False)
        scores = [model(self.data.labeled[test]) for model, (_, test) in pairs]
        return models, np.vstack([self.target.soft_labels[:0], *scores])

    def check_time(self) -> None:
        """Raise `OutOfTime` if the deadline has passed, unless this teacher is required."""
        if self.data.deadline.has_passed and not self.is_required:
            raise OutOfTime

    def as_head(self) -> nn.Module:
        """Return `model` as a torch module that maps `FeatureRows.features` to raw scores.

        Only a teacher whose blend predicts without a student needs this.
        """
        raise NotImplementedError
