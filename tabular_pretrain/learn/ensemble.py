"""Fitted teachers and their blend: from labelled rows to scores for many more rows."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, Self

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..model.evaluation import FoldScores
from ..model.targets.target import Target
from ..model.word_effects import WordEffects
from ..support.deadline import Deadline
from ..support.slicing import row_blocks
from ..support.threads import side_by_side
from .blending import Blend, fit_blend, fit_blend_for_pool
from .pool_weights import held_out_weights
from .rows import FeatureRows
from .scaling import on_best_scale
from .teachers.choice import make_teachers
from .teachers.teacher import Teacher
from .training_set import TrainingSet

_ROWS_PER_JOB, _ROWS_PER_JOB_WITH_A_DEADLINE = 2048, 512  # the clock is read between jobs
_MOST_OF_A_FAIR_SHARE = 1.5  # of the time, since the earlier teachers are worth more
# Shares of the time that is left, as the stages take it in a fit without a deadline.
_SCALE_SHARE, _TEACHERS_SHARE = 0.1, 0.5
_SECONDS_FOR_A_STUDENT = 0.5  # to build it and take a few steps


@dataclass(frozen=True)
class Ensemble:
    data: TrainingSet
    teachers: dict[str, Teacher]
    held_out_scores: list[np.ndarray]  # of each teacher
    held_out_weights: np.ndarray
    blend: Blend

    @classmethod
    def fit(
        cls, teachers: dict[str, Teacher], data: TrainingSet, deadline: Deadline, verbose: int = 0
    ) -> Self:
        """As many of them as there is time for, and at least one."""
        fitted: dict[str, Teacher] = {}
        scores = []
        for name in tqdm(teachers, desc="teachers", unit="model", disable=not verbose):
            teacher = teachers[name]
            if fitted and deadline.has_passed and teacher.is_managed:
                break
            share = min(1.0, _MOST_OF_A_FAIR_SHARE / (len(teachers) - len(fitted)))
            with data.limited_threads() if teacher.is_managed else nullcontext():
                scores.append(teacher.fit(deadline.share(share)))
            fitted[name] = teacher
        with data.limited_threads():
            weights = held_out_weights(
                data,
                np.mean(scores, axis=0),
                lambda rows: np.mean([each.model(rows) for each in fitted.values()], axis=0),
            )
            return cls(data, fitted, scores, weights, _blend_of(data, scores, weights, slice(None)))

    @cached_property
    def target(self) -> Target:
        """With the link that suits the blend."""
        scores, held_out = self.blend(self.held_out_scores), self.data.folds.held_out
        return self.data.target.calibrated(held_out, scores, self.held_out_weights)

    @property
    def shares(self) -> pd.Series:
        return pd.Series(self.blend.shares, list(self.teachers), name="weight")

    @property
    def share_with_jumps(self) -> float:
        return float(self.blend.shares @ [each.has_jumps for each in self.teachers.values()])

    @property
    def loss(self) -> float:
        return self.loss_of(self.blend(self.held_out_scores))

    def loss_of(self, scores: np.ndarray) -> float:
        """For the held-out rows."""
        losses = self.data.target[self.data.folds.held_out].losses(scores)
        return float(np.average(losses, weights=self.held_out_weights)) if len(losses) else 0.0

    def cross_fitted(self) -> FoldScores:
        """Each held-out row by a blend that was tuned on others."""
        scores, parts = self.blend(self.held_out_scores), self.data.folds.parts
        with self.data.limited_threads():
            for part in np.unique(parts):
                is_own = parts == part
                blend = _blend_of(self.data, self.held_out_scores, self.held_out_weights, ~is_own)
                scores[is_own] = blend([each[is_own] for each in self.held_out_scores])
        return FoldScores(scores, self.held_out_weights)

    @property
    def word_effects(self) -> WordEffects | None:
        """What `label` leaves out for rows without words. Only one teacher reads them."""
        for teacher, factor in zip(self.teachers.values(), self.blend.factors, strict=True):
            if teacher.word_effects and factor:
                return teacher.word_effects.times(factor)
        return None

    def scores(self, rows: FeatureRows) -> np.ndarray:
        zeros = np.zeros((len(rows), self.data.target.width))
        pairs = zip(self.teachers.values(), self.blend.factors, strict=True)
        return self.blend([each.model(rows) if factor else zeros for each, factor in pairs])

    def label(self, rows: FeatureRows, deadline: Deadline) -> np.ndarray:
        """The blend's means, for as many of the first rows as time allows."""

        def label(positions: slice) -> np.ndarray:
            is_late = positions.start and deadline.has_passed
            return np.empty(0) if is_late else self.scores(rows[positions])

        size = _ROWS_PER_JOB if deadline.max_time is None else _ROWS_PER_JOB_WITH_A_DEADLINE
        jobs = [partial(label, positions) for positions in row_blocks(len(rows), size)]
        n_jobs = min(each.n_jobs for each in self.teachers.values())
        are_managed = all(each.is_managed for each in self.teachers.values())
        with self.data.limited_threads() if are_managed else nullcontext():
            blocks = side_by_side(jobs, n_jobs)
        return self.data.target.means_of(np.vstack([*takewhile(len, blocks)])).astype(np.float32)


def teach(
    asked: str | Sequence[Any], data: TrainingSet, deadline: Deadline, verbose: int
) -> Ensemble:
    """Of the parameter `teachers`, on the scale that suits the target best."""
    data = on_best_scale(data, deadline.share(_SCALE_SHARE, _SECONDS_FOR_A_STUDENT))
    teaching = deadline.share(_TEACHERS_SHARE, _SECONDS_FOR_A_STUDENT)
    return Ensemble.fit(make_teachers(asked, data), data, teaching, verbose)


def _blend_of(
    data: TrainingSet, scores: list[np.ndarray], weights: np.ndarray, used: np.ndarray | slice
) -> Blend:
    """Tuned on the `used` ones of the held-out rows."""
    held_out, prior = data.folds.held_out, data.prior
    is_as_given = np.array_equal(weights, data.weights[held_out])
    fit = fit_blend if is_as_given or not len(weights[used]) else fit_blend_for_pool
    return fit([each[used] for each in scores], data.target[held_out[used]], weights[used], prior)
