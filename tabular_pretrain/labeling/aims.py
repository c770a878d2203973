"""What makes a row worth a label: lying in a gap, being a close call, or a costly error."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from ..learn.ensemble import fit_teachers, with_best_scale
from ..learn.folds import random_folds
from ..learn.teachers import TEACHERS
from ..learn.teachers.gaussian_process import GaussianProcessTeacher
from ..learn.training_set import TrainingSet
from ..model.targets.classes import Classes, one_hot
from ..model.targets.quantity import Quantity
from ..model.targets.target import Target
from ..support.deadline import Deadline
from .candidates import Candidates
from .design import Aim, Covariance

_N_CONSIDERED, _N_CLOSE_CALLS = 2500, 400  # a pick costs their square; later ones are not close
_NOISE_OF_COVER, _NOISE_OF_A_DOUBT = 0.1, 0.3  # a label in a doubtful place settles less
_REACH_OF_COVER, _REACH_OF_A_DOUBT = 0.35, 0.6  # where all rows have a variance of 1
_FAVOR_TO_RARE_CLASSES = 0.5  # as a power of their count, so that their borders are searched
_LEAST_TOTAL_FACTOR = 0.1  # of the teachers in the blend
_MOST_MARGIN_OF_A_LABEL = 0.7  # so that a labelled row still settles its neighbours
_LIMITS_OF_A_STAKE = 0.2, 10.0  # where the mean row has 1; or a long tail would take every pick
_N_FOLDS, _MANY_LABELS = 3, 1500  # with more labels, one of those folds weighs the teachers
QUICK_TEACHERS = ["linear", "gaussian_process", "boosting", "forest"]
_DENSITIES, _FEWEST_FOR_A_DENSITY = ["discriminant", "mixture"], 5


def cover(candidates: Candidates) -> Aim:
    """The rows that best stand for those which no labelled row is near. It needs no labels."""
    kernel, everyone = _matern(candidates.points, _REACH_OF_COVER), np.arange(len(candidates))
    return Aim(kernel, _NOISE_OF_COVER, candidates.counts, everyone, _N_CONSIDERED)


def close_calls(
    candidates: Candidates, classes: np.ndarray, teachers: str | Sequence[object], seed: int
) -> Aim:
    """Among the closest calls of the teachers' blend, those that best settle the others."""
    data = _training_set(candidates, Classes.numbered(classes), seed)
    # A user's own teacher may take minutes, and a loaded model has only its name.
    names = [each for each in teachers if isinstance(each, str) and each in TEACHERS]
    if not names:  # the density of a class with few labels would swallow rows that are not its own
        names = QUICK_TEACHERS + _DENSITIES * int(
            np.bincount(classes).min() >= _FEWEST_FOR_A_DENSITY
        )
    ensemble = fit_teachers(data, names)
    # Held-out close calls can make every teacher look useless, and a blend of none ranks nothing.
    factors = ensemble.blend.factors + _LEAST_TOTAL_FACTOR / len(ensemble.teachers)
    ensemble = replace(ensemble, blend=replace(ensemble.blend, factors=factors))
    leaning = ensemble.soft_labels(candidates.rows, Deadline(None))
    leaning /= np.bincount(classes) ** _FAVOR_TO_RARE_CLASSES
    process = ensemble.teachers.get("gaussian_process")
    if not isinstance(process, GaussianProcessTeacher):
        process = _fitted_process(data)
    kernel = _kernel_of(process, candidates)
    return _settling(
        candidates, leaning / leaning.sum(axis=1, keepdims=True), kernel, process.noise
    )


def own_doubts(candidates: Candidates, probabilities: np.ndarray) -> Aim:
    """The same from a fitted classifier's probabilities, with no labels to learn a kernel from."""
    kernel = _matern(candidates.points, _REACH_OF_A_DOUBT)
    return _settling(candidates, probabilities, kernel, _NOISE_OF_A_DOUBT)


def _settling(
    candidates: Candidates, probabilities: np.ndarray, kernel: Covariance, noise: float
) -> Aim:
    """`probabilities` are those of `candidates.rows`."""
    n_free = len(candidates)
    margins = np.diff(np.sort(probabilities)[:, -2:])[:, 0]
    # The teachers are surer of a row whose label they have seen than that label deserves.
    margins[n_free:] = margins[n_free:].clip(max=_MOST_MARGIN_OF_A_LABEL)
    questions = open_questions(probabilities, margins)

    def covariance(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return kernel(left, right) * (questions[left] @ questions[right].T)

    stakes = candidates.counts * (1 - margins[:n_free] + 1e-6) ** 2
    return Aim(covariance, noise, stakes, margins[:n_free].argsort(kind="stable"), _N_CLOSE_CALLS)


def open_questions(probabilities: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """(n, n_classes): the direction, among the classes' scores, that a row's label would measure.

    It runs between the two likeliest classes. Its square is 4p(1 - p) if there are only those
    two, as in Laplace's approximation, so a label that is nearly certain measures little.
    """
    second, first = (
        one_hot(each, probabilities.shape[1]) for each in probabilities.argsort().T[-2:]
    )
    return (first - second) * np.sqrt((1 - margins[:, None] ** 2).clip(0) / 2, dtype=np.float32)


def costly_errors(candidates: Candidates, values: np.ndarray, seed: int) -> Aim:
    """The rows that most cut the uncertainty of the quantity itself, whatever its scale."""
    data = with_best_scale(_training_set(candidates, Quantity.of(values), seed))
    process = _fitted_process(data)
    slopes = cast(Quantity, data.target).scale.slope(process.model(candidates.unlabeled))
    stakes = candidates.counts * (slopes / slopes.mean()).clip(*_LIMITS_OF_A_STAKE)
    everyone = np.arange(len(candidates))
    return Aim(_kernel_of(process, candidates), process.noise, stakes, everyone, _N_CONSIDERED)


def _fitted_process(data: TrainingSet) -> GaussianProcessTeacher:
    process = GaussianProcessTeacher(replace(data, folds=replace(data.folds, drawn=[])))
    process.fit()
    return process


def _kernel_of(process: GaussianProcessTeacher, candidates: Candidates) -> Covariance:
    return lambda left, right: process.covariance(candidates.rows[left], candidates.rows[right])


def _training_set(candidates: Candidates, target: Target, seed: int) -> TrainingSet:
    folds = random_folds(_N_FOLDS, target, seed)
    if len(target) > _MANY_LABELS:
        folds = replace(folds, drawn=folds.drawn[:1])
    return TrainingSet(candidates.labeled, candidates.unlabeled, target, folds, seed)


def _matern(points: np.ndarray, reach: float) -> Covariance:
    def covariance(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        a, b = points[left], points[right]
        squares = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
        distances = np.sqrt(squares.clip(0)) / np.float32(reach)
        return (1 + distances) * np.exp(-distances)

    return covariance
