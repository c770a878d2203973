"""What makes a row worth a label: being far from any, a close call, a costly error or a find."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from ..learn.budget import make_budget
from ..learn.ensemble import Ensemble, fit_teachers, with_best_scale
from ..learn.folds import random_folds
from ..learn.settings import Settings
from ..learn.teachers import TEACHERS, suitable_teachers
from ..learn.teachers.gaussian_process import GaussianProcessTeacher
from ..learn.training_set import FeatureRows, TrainingSet, make_training_set
from ..model.targets.classes import Classes, one_hot
from ..model.targets.quantity import Quantity
from ..model.targets.target import Target
from ..pretrain.encoding import EncodedTable
from ..pretrain.settings import PretrainingSettings
from ..support.deadline import Deadline
from ..tables.table import Table
from .candidates import CALLER, Candidates
from .design import Aim, Covariance

_N_CONSIDERED = 2500  # candidates for one pick, which costs their square
_N_CLOSE_CALLS = 400  # later ones are no longer close
_NOISE_OF_COVER = 0.1  # the variance of a label, where that of the process is 1
_NOISE_OF_A_CLOSE_CALL = 0.3  # a label near a border between classes settles less
_LENGTH_SCALE_OF_COVER = 0.35  # short, so that a small cluster gets a label of its own
_LENGTH_SCALE_OF_A_CLOSE_CALL = 0.6  # longer, since a border is smooth
_FAVOR_TO_RARE_CLASSES = 0.5  # as a power of their count, so that their borders are searched
_LEAST_TOTAL_FACTOR = 0.1  # of the teachers in the blend, so that it always ranks the rows
_MOST_MARGIN_OF_A_LABEL = 0.7  # so that a labelled row still settles its neighbours
# The limits of a row's stake, where the mean is 1. Without them a long tail would take every pick.
_LIMITS_OF_A_STAKE = 0.2, 10.0
_N_FOLDS = 3  # they only weigh the teachers, and a round should be quick
_MANY_LABELS = 1500  # with more, one fold is enough for that
QUICK_TEACHERS = ["linear", "gaussian_process", "boosting", "forest"]
_DENSITY_TEACHERS = ["discriminant", "mixture"]
# The density of a class with fewer labels would swallow rows that are not its own.
_FEWEST_LABELS_FOR_A_DENSITY = 5
_FEWEST_OTHERS = 50  # rows to tell a class from; fewer would not show what is usual
_MOST_CLOSE_CALLS_IN_A_SEARCH = 0.4  # as a share of a batch, if its rows are all certain


@dataclass(frozen=True)
class Search:
    """An aim for the rows of one class, given its probability for each candidate."""

    chances: np.ndarray
    close_calls: Aim

    @classmethod
    def of(cls, candidates: Candidates, chances: np.ndarray) -> Self:
        """Make a search from the probability of the class for each of `candidates.rows`."""
        both = np.column_stack([1 - chances, chances])
        return cls(chances[: len(candidates)], close_calls_of_model(candidates, both))

    def pick(self, is_free: np.ndarray, known: np.ndarray, n_rows: int) -> np.ndarray:
        """Return the likeliest free rows, and some close calls if those are nearly certain.

        A certain row teaches nothing, so a model of such rows alone would never learn where the
        class ends.
        """
        likeliest = np.argsort(np.where(is_free, -self.chances, np.inf), kind="stable")[:n_rows]
        certainty = (2 * self.chances[likeliest] - 1).clip(0)
        if not (n_close := round(_MOST_CLOSE_CALLS_IN_A_SEARCH * float(certainty.sum()))):
            return likeliest
        picked, is_left = likeliest[:-n_close], is_free.copy()
        is_left[picked] = False
        return np.r_[picked, self.close_calls.pick(is_left, np.r_[known, picked], n_close)]


def cover(candidates: Candidates) -> Aim:
    """Aim for the rows that best stand for those far from any labelled row. No label is read."""
    kernel = _matern(candidates.points, _LENGTH_SCALE_OF_COVER)
    everyone = np.arange(len(candidates))
    return Aim(kernel, _NOISE_OF_COVER, candidates.counts, everyone, _N_CONSIDERED)


def close_calls(
    candidates: Candidates, classes: np.ndarray, teachers: str | Sequence[object], seed: int
) -> Aim:
    """Fit teachers on the labelled rows' class numbers, and aim for their blend's close calls.

    `teachers` is the estimator's parameter of that name.
    """
    has_enough = np.bincount(classes).min() >= _FEWEST_LABELS_FOR_A_DENSITY
    names = _built_in(teachers) or QUICK_TEACHERS + (_DENSITY_TEACHERS if has_enough else [])
    data, rows = _training_set(candidates, Classes.numbered(classes), seed)
    ensemble = _blend_that_ranks(data, names)
    probabilities = ensemble.soft_labels(rows, Deadline(None))
    probabilities /= np.bincount(classes) ** _FAVOR_TO_RARE_CLASSES
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    process = ensemble.teachers.get("gaussian_process")
    if not isinstance(process, GaussianProcessTeacher):
        process = _fitted_process(data)
    return _settle_close_calls(candidates, probabilities, _kernel_of(process, rows), process.noise)


def close_calls_of_model(candidates: Candidates, probabilities: np.ndarray) -> Aim:
    """Aim for a fitted classifier's close calls, when no labels are given to learn a kernel from.

    `probabilities` are those of `candidates.rows`, of shape (n_rows, n_classes).
    """
    kernel = _matern(candidates.points, _LENGTH_SCALE_OF_A_CLOSE_CALL)
    return _settle_close_calls(candidates, probabilities, kernel, _NOISE_OF_A_CLOSE_CALL)


def likely_members(
    candidates: Candidates, is_member: np.ndarray, teachers: str | Sequence[object], seed: int
) -> Search:
    """Fit teachers to tell one class from all others, and search where their blend expects it.

    `is_member` says which labelled rows are of that class, and at least one must be.
    """
    # The class is rare, so random candidates can stand in for labels of the others.
    n_presumed = np.clip(_FEWEST_OTHERS - (~is_member).sum(), 0, len(candidates) // 2)
    target = Classes.numbered(np.r_[np.zeros(n_presumed, int), is_member])
    data, rows = _training_set(candidates, target, seed)
    ensemble = _blend_that_ranks(data, _built_in(teachers) or QUICK_TEACHERS)
    return Search.of(candidates, ensemble.soft_labels(rows, Deadline(None))[:, 1])


def costly_errors(candidates: Candidates, values: np.ndarray, seed: int) -> Aim:
    """Aim for the rows that most cut the uncertainty of a quantity, in its own unit."""
    data, rows = _training_set(candidates, Quantity.of(values), seed)
    data = with_best_scale(data)
    process = _fitted_process(data)
    # On a logarithmic scale, the same error costs more where the quantity is large.
    slopes = cast(Quantity, data.target).scale.slope(process.model(rows[: len(candidates)]))
    stakes = candidates.counts * (slopes / slopes.mean()).clip(*_LIMITS_OF_A_STAKE)
    everyone = np.arange(len(candidates))
    return Aim(_kernel_of(process, rows), process.noise, stakes, everyone, _N_CONSIDERED)


def open_questions(probabilities: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """Return the direction among the classes' scores that each row's label would measure.

    The result has the shape of `probabilities`. The direction runs between the two likeliest
    classes. Its square is 4p(1 - p) if there are only those two, as in Laplace's approximation, so
    a label that is nearly certain measures little.
    """
    second, first = (
        one_hot(each, probabilities.shape[1]) for each in probabilities.argsort().T[-2:]
    )
    return (first - second) * np.sqrt((1 - margins[:, None] ** 2).clip(0) / 2, dtype=np.float32)


def _settle_close_calls(
    candidates: Candidates, probabilities: np.ndarray, kernel: Covariance, noise: float
) -> Aim:
    """Aim for those among the closest calls whose labels would best settle the others."""
    n_free = len(candidates)
    margins = np.diff(np.sort(probabilities)[:, -2:])[:, 0]
    # The teachers are more confident of a row whose label they have seen than that label deserves.
    margins[n_free:] = margins[n_free:].clip(max=_MOST_MARGIN_OF_A_LABEL)
    questions = open_questions(probabilities, margins)

    def covariance(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return kernel(left, right) * (questions[left] @ questions[right].T)

    stakes = candidates.counts * (1 - margins[:n_free] + 1e-6) ** 2
    return Aim(covariance, noise, stakes, margins[:n_free].argsort(kind="stable"), _N_CLOSE_CALLS)


def _training_set(
    candidates: Candidates, target: Target, seed: int
) -> tuple[TrainingSet, FeatureRows]:
    """Run the steps of `learn` that come before its teachers, with the candidates as the pool.

    `target` labels the last of `candidates.rows`. Return what the teachers learn from, and all of
    those rows imputed in the same way.
    """
    rows = candidates.rows
    labeled, pool = rows[-len(target) :], rows[: -len(target)]
    encoder, is_labeled = rows.encoder, np.ones(len(labeled), bool)
    table = Table(CALLER, encoder.schema, labeled.frame, None, pool.frame, is_labeled)
    encoded = EncodedTable(table, encoder.front_end, labeled, pool, rows.values)
    pretraining = PretrainingSettings(encoder.net, start=encoder)
    settings = Settings(
        pretraining=pretraining, cv=_N_FOLDS, teachers="auto", student=None, seed=seed
    )
    folds = random_folds(_N_FOLDS, target, seed)
    if len(target) > _MANY_LABELS:
        folds = replace(folds, drawn=folds.drawn[:1])
    data = make_training_set(encoder, encoded, folds, settings, make_budget(table, settings))
    if data.imputer is not None and rows.missing.any():
        rows = FeatureRows.from_rows(data.imputer.impute(rows), encoder).precomputed()
    return data, rows


def _built_in(teachers: str | Sequence[object]) -> list[str]:
    """Return the built-in teachers that the estimator's parameter names."""
    # A user's own teacher may take minutes, and a loaded model has only its name.
    asked = [] if "auto" in teachers else teachers
    return [each for each in asked if isinstance(each, str) and each in TEACHERS]


def _blend_that_ranks(data: TrainingSet, names: list[str]) -> Ensemble:
    """Fit and blend the teachers, and leave each of them some weight."""
    ensemble = fit_teachers(data, suitable_teachers(names, data) or ["linear"])
    # Held-out close calls can make every teacher look useless, and a blend of none ranks nothing.
    factors = ensemble.blend.factors + _LEAST_TOTAL_FACTOR / len(ensemble.teachers)
    return replace(ensemble, blend=replace(ensemble.blend, factors=factors))


def _fitted_process(data: TrainingSet) -> GaussianProcessTeacher:
    """Return the Gaussian process teacher, fitted on all labels without cross-validation."""
    process = GaussianProcessTeacher(replace(data, folds=replace(data.folds, drawn=[])))
    process.fit()
    return process


def _kernel_of(process: GaussianProcessTeacher, rows: FeatureRows) -> Covariance:
    return lambda left, right: process.covariance(rows[left], rows[right])


def _matern(points: np.ndarray, length_scale: float) -> Covariance:
    """Return the Matérn 3/2 kernel on `points`."""

    def covariance(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        a, b = points[left], points[right]
        squares = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
        distances = np.sqrt(squares.clip(0)) / np.float32(length_scale)
        return (1 + distances) * np.exp(-distances)

    return covariance
