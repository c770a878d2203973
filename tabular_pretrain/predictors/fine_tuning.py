"""The fit that `PretrainedClassifier` and `PretrainedRegressor` share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator

from ..encoder.fitted import FittedEncoder
from ..encoder.text_budget import WHY_AN_ENCODER_IS_LATE
from ..explaining.typical_rows import TypicalRows
from ..model_selection import PoolLike
from ..pools.pool import CELLS_PER_SECOND
from ..preprocessing.drift.check import Batch
from ..saving.parts import Key, State
from ..serving.model import ServedModel
from ..student.net import StudentNet
from ..student.plan import Plan
from ..student.transfer import transfer_rows
from ..support.deadline import Deadline
from ..support.parameters import HELD_OUT_RULES, check_parameters
from ..support.types import Cache, Columns, FilePath, Folds, Seed, Table, Vector
from ..support.warning import warn_the_caller
from ..teachers import TEACHERS, Lesson
from ..teachers.ensemble import Faculty
from ..teachers.own import check_kinds, names_of
from ..teachers.word_effects import WordEffects
from ..training.folder_claim import claim_folder, draw_seed
from ..training.run import fit_net
from ..transformers.pretraining import PretrainingTransformer
from ..validation.folds import informative, make_splits
from ..validation.held_out import HeldOut, Judged
from ..validation.labeled_input import LabeledInput
from .networks import Probabilities, Quantity, served_student
from .predictor import Predictor
from .pretraining import Start, for_cross_fitting, pretrain

_FEWEST_USEFUL_STEPS, _SECONDS_FOR_A_STUDENT = 20, 0.5
_TOL_FOR_CLASSES, _TOL_FOR_QUANTITIES = 0.015, 0.1
_STUDENTS_SHARE = 0.15  # of `max_time`, at the least
_ROWS_PER_BLOCK = 16_384


def _unflattering_scores(faculty: Faculty, net: StudentNet) -> np.ndarray:
    """The teachers' held-out scores stand for the student's, unless it has not learned as much."""
    scores, rows = faculty.honest_scores(), faculty.lesson.rows[faculty.lesson.held_out]
    own = net.decision_function(rows.compact).astype(np.float64)
    if faculty.word_effects:
        own += faculty.word_effects(rows.words)
    return own if faculty.loss_of(own) > faculty.loss_of(scores) else scores


@dataclass(kw_only=True, repr=False, eq=False)
class FineTuningPredictor(Predictor):
    """Pretrain, fit teachers, and fine-tune on their blend. A subclass deals with the target."""

    transformer: PretrainingTransformer | FrozenEstimator | None = None
    teachers: str | Sequence[str | BaseEstimator] = "auto"
    cv: Folds = "auto"
    categorical_features: Columns | None = None
    text_features: Columns | str | None = "auto"
    text_encoder: FilePath | BaseEstimator | None = None
    learning_rate: float = 0.01
    batch_size: int = 256
    max_steps: int | str = "auto"
    max_time: float | None = None
    warm_start: bool = False
    precision: str = "auto"
    device: str | torch.device = "auto"
    memory: Cache | None = None
    checkpoint: FilePath | None = None
    random_state: Seed = None
    verbose: int = 0

    net_: Annotated[StudentNet, Key("net")] = field(init=False)
    n_steps_: Annotated[int, Key("n_steps")] = field(init=False)
    n_unlabeled_rows_: Annotated[int, Key("n_unlabeled_rows")] = field(init=False)
    teacher_weights_: Annotated[pd.Series, Key("teacher_weights")] = field(init=False)
    _word_effects: Annotated[WordEffects | None, Key("word_effects")] = field(init=False)

    def _read_target(self, given: LabeledInput) -> tuple[np.ndarray, dict[str, Any]]:
        """Return class numbers or floats for `given.labels`, and attributes to keep."""
        raise NotImplementedError

    def _teach(
        self, lesson: Lesson, y: np.ndarray, fitted: dict[str, Any], deadline: Deadline
    ) -> Faculty:
        """Give `lesson` its targets, and fit the teachers. May add to `fitted`."""
        raise NotImplementedError

    def _judge(
        self, lesson: Lesson, judged: Judged, scores: np.ndarray, fitted: dict[str, Any]
    ) -> HeldOut:
        """`scores` are for the held-out rows."""
        raise NotImplementedError

    def fit(
        self,
        X: Table,
        y: Vector,
        X_unlabeled: PoolLike | None = None,
        *,
        sample_weight: Vector | None = None,
        groups: Vector | None = None,
        X_val: Table | None = None,
        y_val: Vector | None = None,
        sample_weight_val: Vector | None = None,
    ) -> Self:
        """Pretrain the encoder, then fine-tune it.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The rows as they are: text, dates and missing values are fine.
        y : array of shape (n_samples,)
            A row whose label is missing joins the pool.
        X_unlabeled : DataFrame, array, UnlabeledRows or None
            The pool, with the columns of X.
        sample_weight : array of shape (n_samples,), or None
            Only their ratios matter. A labelled row of weight 0 is left out.
        groups : array of shape (n_samples,), or None
            The rows of a group are held out together.
        X_val, y_val, sample_weight_val : like X, y and sample_weight, or None
            Rows to hold out in place of the folds of `cv`. They weigh the teachers and calibrate
            the result, but nothing is trained on them.

        Returns
        -------
        self
        """
        check_parameters(self, self.get_params(deep=False), HELD_OUT_RULES)
        deadline = whole = Deadline(self.max_time)
        self._check_one_target(y)
        own_teachers = [each for each in self.teachers if not isinstance(each, str)]
        check_kinds(own_teachers, is_classifier(self))
        start = Start.of(self, self._kept_transformer(X))
        transformer = start.transformer
        given = LabeledInput.read(
            (X, y, sample_weight),
            (X_val, y_val, sample_weight_val),
            X_unlabeled,
            groups,
            type(self).__name__,
            start.schema,
        )
        values, fitted = self._read_target(given)
        claim_folder(self, given.train.X, given.train.pool.frame, given.y)
        seed = draw_seed(self)
        n_train = len(given.train.X)
        if given.X_val is None:
            if given.groups is None and isinstance(self.cv, str | Integral):
                given = replace(given, groups=given.train.held_out_together)
            splits = make_splits(self.cv, given.train.X, values, given.groups, given.is_used, seed)
        else:
            splits = [(np.arange(n_train), np.arange(n_train, len(values)))]

        if given.X_val is None and start.learns_from_labels:
            given = for_cross_fitting(transformer, given, self.cv, splits)
        plan = partial(
            Plan.of,
            self.max_steps,
            self.batch_size,
            n_train,
            is_warm=start.is_warm,
            has_time=self.max_time is not None,
        )
        n_rows = plan(given.train.X.shape[1]).n_rows
        labeled, pool = pretrain(start, given, n_rows, deadline, bool(own_teachers))
        splits = informative(splits, values)
        lesson = Lesson(labeled, np.empty((0, 0)), given.weights, n_train, splits, pool, seed)
        faculty = self._teach(lesson, values, fitted, deadline.share(0.5, _SECONDS_FOR_A_STUDENT))
        if own_teachers:
            deadline = self._after_own_teachers(deadline)
        encoder = transformer.fitted_encoder_
        net = self._fine_tune(encoder, faculty, plan(len(encoder.layout.columns)), deadline)
        if net.n_steps_ < min(_FEWEST_USEFUL_STEPS, int(net.max_steps)):
            warn_the_caller(
                f"max_time={self.max_time:.3g} left time for only {net.n_steps_} steps of "
                "fine-tuning, so the model has learned little. Give it more.",
                ConvergenceWarning,
            )

        judged = given.judged(lesson.held_out, faculty.held_out_weights)
        scores = _unflattering_scores(faculty, net)
        fitted["_held_out"] = self._judge(faculty.lesson, judged, scores, fitted)
        typical = TypicalRows.of_fit(lesson.rows, pool, faculty.word_effects, encoder.layout)

        # All at once, so that an interrupted fit leaves the old one whole.
        self.transformer_, self.net_, self.n_steps_ = transformer, net, net.n_steps_
        self.n_unlabeled_rows_, self._word_effects = len(pool), faculty.word_effects
        self._typical_rows = typical
        for name, value in fitted.items():
            setattr(self, name, value)
        shares = faculty.blend.weights / (faculty.blend.weights.sum() or 1)
        self.teacher_weights_ = pd.Series(shares, list(faculty.teachers), name="weight")
        if transformer.text_encoder is not None and not own_teachers:
            whole.tell_if_missed(type(self).__name__, WHY_AN_ENCODER_IS_LATE)
        return self

    def to_state(self) -> State:
        """A user's teacher is recorded by name, so that the file does not need its package."""
        state = super().to_state()
        if any(not isinstance(each, str) for each in self.teachers):
            state["parameters"]["teachers"] = names_of(list(self.teachers))
        return state

    def _after_own_teachers(self, deadline: Deadline) -> Deadline:
        """A late model is better than an untrained one."""
        if self.max_time is None or deadline.seconds_left >= _STUDENTS_SHARE * self.max_time:
            return deadline
        warn_the_caller(
            f"Your own teachers cannot be cut short, so this fit will outlast max_time="
            f"{self.max_time:.3g}. Give them less to do, or fewer folds in cv."
        )
        return Deadline(2 * _STUDENTS_SHARE * self.max_time)

    def _fit_faculty(self, lesson: Lesson, deadline: Deadline) -> Faculty:
        names = list(TEACHERS if isinstance(self.teachers, str) else self.teachers)
        if self.teachers == "auto" and len(lesson.pool) < lesson.n_train:
            names.remove("propagation")  # labels need unlabelled rows to spread through
        return Faculty.fit(lesson, names, deadline, self.verbose)

    def _fine_tune(
        self, encoder: FittedEncoder, faculty: Faculty, syllabus: Plan, deadline: Deadline
    ) -> StudentNet:
        lesson, layout = faculty.lesson, encoder.layout
        least_steps, most_steps, n_rows = syllabus
        n_rows = deadline.affordable(CELLS_PER_SECOND * 5 / len(layout.columns), 1000, n_rows)
        labeled = lesson.rows[: lesson.n_train]
        rows = transfer_rows(labeled, lesson.pool, encoder.front_end, n_rows, lesson.seed)
        targets = faculty.label(rows, deadline.share(0.3))
        # A closer copy of the teachers pays only while it matters beside their own error.
        tol = faculty.loss_of(faculty.blend(faculty.held_out_scores)) * (
            _TOL_FOR_CLASSES if lesson.has_classes else _TOL_FOR_QUANTITIES
        )
        net = StudentNet(
            encoder=encoder.module,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size,
            max_steps=most_steps,
            least_steps=least_steps if least_steps < most_steps else None,
            tol=tol,
            max_time=deadline.share(0.95).max_time,
            precision=self.precision,
            device=self.device,
            random_state=lesson.seed,
            verbose=self.verbose,
        )
        origin = (lesson.rows.compact, lesson.targets, lesson.weights, lesson.held_out)
        return fit_net(
            net,
            rows.compact[: len(targets)],
            targets,
            stream=None,
            memory=None,
            folder=self.checkpoint,
            stage="fine_tuning",
            origin=(*origin, list(faculty.teachers)),
        )

    def _served_through(self, link: Probabilities | Quantity) -> ServedModel:
        effects = getattr(self, "_word_effects", None)
        return served_student(self.transformer_.fitted_encoder_, self.net_, effects, link)

    def _scores(self, batch: Batch) -> np.ndarray:
        scores = self.net_.decision_function(batch.rows).astype(np.float64)
        reader = self.transformer_.fitted_encoder_.front_end.text_reader
        if reader and self._word_effects:  # no file from before text has either
            for start in range(0, len(scores), _ROWS_PER_BLOCK):
                block = slice(start, start + _ROWS_PER_BLOCK)
                scores[block] += self._word_effects(reader.words(batch.frame.iloc[block]))
        return scores
