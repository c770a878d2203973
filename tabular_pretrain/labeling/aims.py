"""What makes a row worth a label: lying in a gap, being a close call, or a costly error."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..support.deadline import Deadline
from ..targets.scale import one_hot, unit_of
from ..teachers import TEACHERS, GaussianProcessTeacher, Lesson
from ..teachers.ensemble import Faculty, choose_scale
from ..validation.folds import informative, random_splits
from .candidates import Candidates
from .design import Aim, Covariance

_N_CONSIDERED, _N_CLOSE_CALLS = 2500, 400
_NOISE_OF_COVER, _NOISE_OF_A_DOUBT = 0.1, 0.3
_REACH_OF_COVER, _REACH_OF_A_DOUBT = 0.35, 0.6  # where all rows have a variance of 1
_FAVOR_TO_RARE_CLASSES = 0.5
_LEAST_SAY = 0.1
_MOST_MARGIN_OF_A_LABEL = 0.7
_LIMITS_OF_A_STAKE = 0.2, 10.0  # where the mean row has 1
_N_FOLDS, _MANY_LABELS = 3, 1500
_QUICK_TEACHERS = ["linear", "gaussian_process", "boosting", "forest"]
_CLOUDS, _FEWEST_FOR_A_CLOUD = ["discriminant", "mixture"], 5


def cover(candidates: Candidates) -> Aim:
    """The rows that best stand for those which no labelled row is near. It needs no labels."""
    kernel, everyone = _matern(candidates.points, _REACH_OF_COVER), np.arange(len(candidates))
    return Aim(kernel, _NOISE_OF_COVER, candidates.counts, everyone, _N_CONSIDERED)


def close_calls(
    candidates: Candidates, classes: np.ndarray, teachers: str | Sequence[object], seed: int
) -> Aim:
    """Among the closest calls of the teachers' blend, those that best settle the others."""
    lesson = _lesson(candidates, classes, one_hot(classes, classes.max() + 1), seed)
    # A user's own teacher may take minutes, and a loaded model has only its name.
    names = [each for each in teachers if isinstance(each, str) and each in TEACHERS]
    if not names:  # the cloud of a class with few labels would swallow rows that are not its own
        names = _QUICK_TEACHERS + _CLOUDS * int(np.bincount(classes).min() >= _FEWEST_FOR_A_CLOUD)
    faculty = Faculty.fit(lesson, names, Deadline(None), 0)
    # Held-out close calls can make every teacher look useless, and a blend of none ranks nothing.
    factors = faculty.blend.factors + _LEAST_SAY / len(faculty.teachers)
    faculty = replace(faculty, blend=replace(faculty.blend, factors=factors))
    leaning = faculty.label(candidates.rows, Deadline(None))
    leaning /= np.bincount(classes) ** _FAVOR_TO_RARE_CLASSES
    process = faculty.teachers.get("gaussian_process")
    if not isinstance(process, GaussianProcessTeacher):
        process = _fitted_process(lesson)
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
    values = values / unit_of(values)
    lesson, deadline = _lesson(candidates, values, np.empty((0, 0)), seed), Deadline(None)
    scale = choose_scale(lesson, values, deadline)
    process = _fitted_process(replace(lesson, targets=scale.forward(values)))
    slopes = scale.slope(process.model(candidates.unlabeled))
    stakes = candidates.counts * (slopes / slopes.mean()).clip(*_LIMITS_OF_A_STAKE)
    everyone = np.arange(len(candidates))
    return Aim(_kernel_of(process, candidates), process.noise, stakes, everyone, _N_CONSIDERED)


def _fitted_process(lesson: Lesson) -> GaussianProcessTeacher:
    process = GaussianProcessTeacher(replace(lesson, splits=[]))
    process.fit(Deadline(None))
    return process


def _kernel_of(process: GaussianProcessTeacher, candidates: Candidates) -> Covariance:
    return lambda left, right: process.covariance(candidates.rows[left], candidates.rows[right])


def _lesson(candidates: Candidates, y: np.ndarray, targets: np.ndarray, seed: int) -> Lesson:
    splits = informative(random_splits(y, None, _N_FOLDS, seed), y)
    if len(y) > _MANY_LABELS:
        splits = splits[:1]
    return Lesson(
        candidates.labeled, targets, np.ones(len(y)), len(y), splits, candidates.unlabeled, seed
    )


def _matern(points: np.ndarray, reach: float) -> Covariance:
    def covariance(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        a, b = points[left], points[right]
        squares = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
        distances = np.sqrt(squares.clip(0)) / np.float32(reach)
        return (1 + distances) * np.exp(-distances)

    return covariance
