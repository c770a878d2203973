"""What every teacher is given."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..model.imputer import Imputer
from ..model.targets.target import Target
from ..support.threads import at_most_threads, usable_threads
from .folds import Folds
from .rows import FeatureRows

_MIN_ROWS_FOR_THREADS = 5000  # below, the pools of numpy and torch only get in each other's way


@dataclass(frozen=True)
class TrainingSet:
    rows: FeatureRows  # those with a label: first the ones to train on, then any of X_val
    target: Target
    folds: Folds
    pool: FeatureRows  # shuffled
    seed: int
    pool_frame: pd.DataFrame | None = None  # `pool` as the user gave it
    filler: Imputer | None = None  # which has put guesses in the gaps of `rows` and `pool`

    @property
    def weights(self) -> np.ndarray:
        return self.folds.weights

    @property
    def everything(self) -> np.ndarray:
        """The positions that a final model is trained on."""
        return np.arange(self.folds.n_train)

    @property
    def prior(self) -> np.ndarray:
        """The mean of the labels that are trained on, (width,)."""
        train = self.everything
        return np.average(self.target.means[train], axis=0, weights=self.weights[train])

    @property
    def n_columns(self) -> int:
        """Of `Rows.plain`."""
        return self.rows[:1].plain.shape[1]

    @property
    def n_jobs(self) -> int:
        """How many folds to fit side by side. A large one uses the threads itself."""
        return usable_threads() if self.folds.n_train < _MIN_ROWS_FOR_THREADS else 1

    def limited_threads(self) -> AbstractContextManager[object]:
        return at_most_threads(1 if self.folds.n_train < _MIN_ROWS_FOR_THREADS else None)

    def sample(self, positions: np.ndarray, n_rows: int) -> np.ndarray:
        """At most `n_rows` of the positions, and beyond that one row of each missed class."""
        if len(positions) <= n_rows:
            return positions
        shuffled = np.random.default_rng(self.seed).permutation(positions)
        return np.union1d(shuffled[:n_rows], shuffled[self.target[shuffled].essential_rows()])
