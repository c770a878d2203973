"""From labelled rows to scores for many more rows."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax, softmax
from tqdm.auto import tqdm

from ..support.deadline import Deadline
from ..support.threads import at_most_threads, side_by_side
from ..targets.scale import QuantityScale
from ..validation.representation import held_out_weights
from . import TEACHERS, Lesson, LinearTeacher, OwnTeacher, Teacher
from .blending import Blend, fit_blend, fit_blend_for_pool
from .own import names_of
from .rows import Rows
from .word_effects import WordEffects

_ROWS_PER_BLOCK, _ROWS_PER_BLOCK_IN_A_HURRY = 2048, 512
_N_PARTS, _LUCK_OF_A_ROW = 4, 8
_MIN_ROWS_FOR_THREADS = 5000


def _threads_for(lesson: Lesson) -> AbstractContextManager[object]:
    """On small problems the thread pools of numpy and torch only get in each other's way."""
    return at_most_threads(1 if lesson.n_train < _MIN_ROWS_FOR_THREADS else None)


def choose_scale(lesson: Lesson, y: np.ndarray, deadline: Deadline) -> QuantityScale:
    """The scale on which a linear model best predicts the held-out quantities themselves."""
    train, truth = slice(lesson.n_train), y[lesson.held_out]
    scales = QuantityScale.candidates(y[train], lesson.weights[train])
    weights, best = None, (np.inf, scales[0])
    for scale in scales if len(truth) and len(scales) > 1 else ():
        teacher = LinearTeacher(replace(lesson, targets=scale.forward(y)))
        with _threads_for(lesson):
            scores = teacher.fit(deadline.share(0.4))
            if weights is None:
                weights = held_out_weights(teacher.lesson, scores, teacher.model)
        smeared = scale.calibrated(scores, truth, weights)
        errors = np.abs(smeared.inverse(scores) - truth) / scales[0].spread
        loss = (weights @ errors) * (weights @ errors**2) ** 0.5
        # A few rows favor some scale by luck, and with both signs it would blow up at both ends.
        luck = _LUCK_OF_A_ROW / len(truth) if y.min() < 0 < y.max() else 0
        if loss >= best[0] * np.exp(-luck):
            break
        best = loss, scale
        if deadline.has_passed:
            break
    return best[1]


def _blend_of(
    lesson: Lesson, scores: list[np.ndarray], weights: np.ndarray, used: np.ndarray | slice
) -> Blend:
    """Tuned on the `used` ones of the held-out rows."""
    train = slice(lesson.n_train)
    prior = np.average(lesson.targets[train], axis=0, weights=lesson.weights[train])
    is_as_given = np.array_equal(weights, lesson.weights[lesson.held_out])
    fit = fit_blend if is_as_given else fit_blend_for_pool
    targets = lesson.targets[lesson.held_out]
    return fit([each[used] for each in scores], targets[used], weights[used], prior)


@dataclass(frozen=True)
class Faculty:
    """Fitted teachers, and their blend."""

    lesson: Lesson
    teachers: dict[str, Teacher]
    held_out_scores: list[np.ndarray]
    held_out_weights: np.ndarray
    blend: Blend

    @classmethod
    def fit(
        cls, lesson: Lesson, asked: Sequence[Any], deadline: Deadline, verbose: int
    ) -> "Faculty":
        """`asked` holds names and estimators. The estimators go first, so time never drops them."""
        if lesson.n_train < _MIN_ROWS_FOR_THREADS:
            lesson = replace(lesson, n_threads=torch.get_num_threads())
        names = [each for each in asked if isinstance(each, str)]
        own = [each for each in asked if not isinstance(each, str)]
        candidates: dict[str, Teacher] = {
            name: OwnTeacher(lesson, each, name)
            for name, each in zip(names_of(own), own, strict=True)
        }
        candidates |= {name: make(lesson) for name, make in TEACHERS.items() if name in names}
        suitable = {name: teacher for name, teacher in candidates.items() if teacher.is_suitable}
        if not suitable:
            raise ValueError(
                f"None of the teachers {names} suits this table and target. Add 'linear'."
            )
        teachers: dict[str, Teacher] = {}
        scores = []
        for name in tqdm(suitable, desc="teachers", unit="model", disable=not verbose):
            teacher = suitable[name]
            if teachers and deadline.has_passed and name in TEACHERS:
                break
            share = min(1.0, 1.5 / (len(suitable) - len(teachers)))
            with _threads_for(lesson) if name in TEACHERS else nullcontext():
                scores.append(teacher.fit(deadline.share(share)))
            teachers[name] = teacher
        with _threads_for(lesson):
            weights = held_out_weights(
                lesson,
                np.mean(scores, axis=0),
                lambda rows: np.mean([each.model(rows) for each in teachers.values()], axis=0),
            )
            blend = _blend_of(lesson, scores, weights, slice(None))
        return cls(lesson, teachers, scores, weights, blend)

    def loss_of(self, scores: np.ndarray) -> float:
        """For the held-out rows: log loss, or mean absolute error on the target's scale."""
        truth = self.lesson.targets[self.lesson.held_out]
        if not len(truth):
            return 0.0
        losses = -log_softmax(scores, axis=1) * truth if self.lesson.has_classes else scores - truth
        return float(np.average(np.abs(losses).sum(axis=1), weights=self.held_out_weights))

    def honest_scores(self) -> np.ndarray:
        """For the held-out rows, each by a blend that was tuned on the others."""
        scores = self.blend(self.held_out_scores)
        parts = np.unique(self.lesson.held_out, return_inverse=True)[1] % _N_PARTS
        with _threads_for(self.lesson):
            for part in np.unique(parts):
                blend = _blend_of(
                    self.lesson, self.held_out_scores, self.held_out_weights, parts != part
                )
                scores[parts == part] = blend(
                    [each[parts == part] for each in self.held_out_scores]
                )
        return scores

    @property
    def word_effects(self) -> WordEffects | None:
        """What `label` leaves out for rows without words. Only one teacher reads them."""
        pairs = zip(self.teachers.values(), self.blend.factors, strict=True)
        heard = (x.word_effects.times(factor) for x, factor in pairs if x.word_effects and factor)
        return next(heard, None)

    def label(self, rows: Rows, deadline: Deadline) -> np.ndarray:
        """Probabilities or scaled quantities, for as many of the first rows as time allows."""
        size = _ROWS_PER_BLOCK if deadline.max_time is None else _ROWS_PER_BLOCK_IN_A_HURRY
        pairs = list(zip(self.teachers.values(), self.blend.factors, strict=True))

        def label(start: int) -> np.ndarray:
            block = rows[start : start + size]
            unheard = np.zeros((len(block), self.lesson.targets.shape[1]))
            if start and deadline.has_passed:
                return unheard[:0]
            return self.blend([each.model(block) if on else unheard for each, on in pairs])

        jobs = [partial(label, start) for start in range(0, len(rows), size)]
        if rows.table is not None:  # a user's teacher has its own way with threads
            blocks = [job() for job in jobs]
        else:
            with _threads_for(self.lesson):
                blocks = side_by_side(jobs, self.lesson.n_threads)
        blocks = list(takewhile(len, blocks))
        scores = np.vstack(blocks)
        return (softmax(scores, axis=1) if self.lesson.has_classes else scores).astype(np.float32)
