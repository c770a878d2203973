"""Fitting the teachers and blending them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..model.targets.target import Target
from ..model.training_only import TrainingOnlyScores
from ..model.word_effects import WordEffects
from ..support.deadline import Deadline
from ..support.slicing import row_blocks
from .blending import Blend, fit_blend, fit_blend_for_pool
from .pool_weights import held_out_weights
from .teachers import TRAINING_ONLY, make_teachers
from .teachers.linear import LinearTeacher, without_fit_warnings
from .teachers.teacher import OutOfTime, Teacher
from .training_set import FeatureRows, TrainingSet

_ROWS_PER_JOB = 2048
_ROWS_PER_JOB_WITH_A_DEADLINE = 512  # the clock is read only between jobs
_ROWS_TO_CHOOSE_A_SCALE = 1000  # enough to see a skew
_SCALE_SHARE_OF_TIME = 0.2


@dataclass(frozen=True)
class Ensemble:
    """The fitted teachers, and the weighted sum of their raw scores that predicts best.

    Attributes
    ----------
    data : TrainingSet
        What they learned from, with the target on the scale that was chosen for it.
    out_of_fold : list of arrays of shape (n_held_out, width)
        Each teacher's raw scores for `Folds.held_out`.
    held_out_weights : array of shape (n_held_out,)
        How much of the pool each of those rows stands for.
    """

    data: TrainingSet
    teachers: dict[str, Teacher]
    out_of_fold: list[np.ndarray]
    held_out_weights: np.ndarray
    blend: Blend

    @cached_property
    def held_out_scores(self) -> np.ndarray:
        """Return the blend's raw scores for `Folds.held_out`, on which it was tuned."""
        return self.blend(self.out_of_fold)

    @cached_property
    def target(self) -> Target:
        """Return the target with its link calibrated on the blend's out-of-fold scores."""
        held_out = self.data.folds.held_out
        return self.data.target.calibrated(held_out, self.held_out_scores, self.held_out_weights)

    @property
    def weights(self) -> pd.Series:
        """Return each teacher's share in the blend."""
        return pd.Series(self.blend.shares, list(self.teachers), name="weight")

    @property
    def has_jumps(self) -> bool:
        """Return whether the blend holds a teacher whose answers jump, as those of trees do."""
        return bool(self.blend.shares @ [each.has_jumps for each in self.teachers.values()])

    @property
    def word_effects(self) -> WordEffects | None:
        """Return the part of the blend's scores that comes from single words, if there is any."""
        for teacher, factor in zip(self.teachers.values(), self.blend.factors, strict=True):
            if teacher.word_effects and factor:  # only one teacher reads words
                return teacher.word_effects.times(factor)
        return None

    @property
    def training_only_scores(self) -> TrainingOnlyScores | None:
        """Return the part of the blend's scores that comes from training-only columns, if any."""
        factor = dict(zip(self.teachers, self.blend.factors, strict=True)).get(TRAINING_ONLY)
        if not factor:
            return None
        return TrainingOnlyScores(self.teachers[TRAINING_ONLY].as_head(), float(factor))

    @property
    def loss(self) -> float:
        """Return the blend's mean loss on the held-out rows."""
        return self.loss_of(self.held_out_scores)

    def loss_of(self, scores: np.ndarray) -> float:
        """Return the mean loss of these raw scores for the held-out rows."""
        losses = self.data.target[self.data.folds.held_out].losses(scores)
        return float(np.average(losses, weights=self.held_out_weights)) if len(losses) else 0.0

    def cross_fitted_scores(self) -> np.ndarray:
        """Return the raw scores of the held-out rows, each by a blend that was tuned on others."""
        return self._cross_fit(self.out_of_fold)

    def training_only_gain(self) -> float:
        """Return the held-out loss, divided by that without the training-only columns' teacher."""
        if TRAINING_ONLY not in self.teachers:
            return 1.0
        pairs = zip(self.teachers, self.out_of_fold, strict=True)
        others = [scores for name, scores in pairs if name != TRAINING_ONLY]
        without = self.loss_of(self._cross_fit(others))
        return self.loss_of(self.cross_fitted_scores()) / without if without else 1.0

    def _cross_fit(self, out_of_fold: list[np.ndarray]) -> np.ndarray:
        scores, blend_folds = np.zeros(out_of_fold[0].shape), self.data.folds.blend_folds
        with self.data.limited_threads():
            for fold in np.unique(blend_folds):
                is_own = blend_folds == fold
                blend = _fit_blend(self.data, out_of_fold, self.held_out_weights, ~is_own)
                scores[is_own] = blend([each[is_own] for each in out_of_fold])
        return scores

    def scores(self, rows: FeatureRows) -> np.ndarray:
        """Return the blend's raw scores. A teacher without weight is not asked."""
        zeros = np.zeros((len(rows), self.data.target.width))
        if not len(rows):
            return zeros
        pairs = zip(self.teachers.values(), self.blend.factors, strict=True)
        return self.blend([each.model(rows) if factor else zeros for each, factor in pairs])

    def soft_labels(self, rows: FeatureRows, deadline: Deadline) -> np.ndarray:
        """Return the blend's soft labels for as many of the first rows as time allows."""

        def score(block: slice) -> np.ndarray:
            return np.empty(0) if block.start and deadline.has_passed else self.scores(rows[block])

        size = _ROWS_PER_JOB if deadline.max_time is None else _ROWS_PER_JOB_WITH_A_DEADLINE
        size = max(size, *(each.rows_per_job for each in self.teachers.values()))
        jobs = [partial(score, block) for block in row_blocks(len(rows), size)]
        if any(each.manages_threads for each in self.teachers.values()):
            blocks = [job() for job in jobs]
        else:
            blocks = self.data.side_by_side(jobs)
        scores = np.vstack([*takewhile(len, blocks)])
        return self.data.target.to_soft_labels(scores).astype(np.float32)


def fit_teachers(data: TrainingSet, asked: str | Sequence[Any]) -> Ensemble:
    """Cross-validate the teachers that are asked for, and find their best blend.

    `asked` is as in `Settings.teachers`. A teacher that is not finished by `data.deadline` is left
    out, unless it is the first or the user's own.
    """
    data = with_best_scale(data)
    candidates = make_teachers(asked, data)
    fitted = _fit_in_time(candidates, data)
    teachers, out_of_fold = {name: candidates[name] for name in fitted}, list(fitted.values())
    with data.limited_threads():
        weights = held_out_weights(
            data,
            np.mean(out_of_fold, axis=0),
            lambda rows: np.mean([each.model(rows) for each in teachers.values()], axis=0),
        )
        blend = _fit_blend(data, out_of_fold, weights, slice(None))
    return Ensemble(data, teachers, out_of_fold, weights, blend)


def _fit_in_time(teachers: dict[str, Teacher], data: TrainingSet) -> dict[str, np.ndarray]:
    """Fit the teachers side by side, and return the out-of-fold scores of those that finish."""
    next(iter(teachers.values())).is_required = True
    alone = [name for name, each in teachers.items() if each.manages_threads]
    scores: dict[str, np.ndarray] = {}

    def fit(name: str) -> None:
        with suppress(OutOfTime):
            teachers[name].check_time()
            scores[name] = teachers[name].fit()
        bar.update()

    with tqdm(total=len(teachers), desc="teachers", unit="model", disable=not data.verbose) as bar:
        for name in alone:
            fit(name)
        with without_fit_warnings():  # threads share the filters, so they are set beforehand
            data.side_by_side([partial(fit, name) for name in teachers if name not in alone])
    return {name: scores[name] for name in teachers if name in scores}


def with_best_scale(data: TrainingSet) -> TrainingSet:
    """Return the data with its target on the scale on which a linear model predicts it best.

    A skewed quantity is often learned better as its logarithm. Classes have only one scale.
    """
    held_out, deadline = data.folds.held_out, data.deadline.share(_SCALE_SHARE_OF_TIME)
    targets = data.target.candidate_scales(data.folds.n_train, data.weights)
    quick = replace(data, max_rows=min(data.max_rows, _ROWS_TO_CHOOSE_A_SCALE), deadline=deadline)
    weights, least_cost, best = None, np.inf, targets[0]
    for target in targets if len(held_out) and len(targets) > 1 else ():
        teacher = LinearTeacher(replace(quick, target=target))
        with data.limited_threads():
            scores = teacher.fit()
            if weights is None:
                weights = held_out_weights(teacher.data, scores, teacher.model)
        if (cost := target[held_out].cost(scores, weights)) >= least_cost:
            break
        least_cost, best = cost, target
        if data.deadline.has_passed:
            break
    return replace(data, target=best)


def _fit_blend(
    data: TrainingSet, scores: list[np.ndarray], weights: np.ndarray, used: np.ndarray | slice
) -> Blend:
    """Return a blend that is tuned on the held-out rows which `used` selects."""
    held_out, prior = data.folds.held_out, data.prior
    is_as_given = np.array_equal(weights, data.weights[held_out])
    fit = fit_blend if is_as_given or not len(weights[used]) else fit_blend_for_pool
    return fit([each[used] for each in scores], data.target[held_out[used]], weights[used], prior)
