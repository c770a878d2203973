"""The fit that `PretrainedClassifier` and `PretrainedRegressor` share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from itertools import compress
from typing import Annotated, ClassVar, Generic, Self, TypeVar, cast

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, is_classifier
from sklearn.frozen import FrozenEstimator

from ..learn.distillation import StudentSettings, distill
from ..learn.ensemble import teach
from ..learn.folds import Folds
from ..learn.label_support import find_reach
from ..learn.labels import LabeledInput
from ..learn.plan import Plan
from ..learn.student import Student
from ..learn.student_net import StudentNet
from ..learn.teachers.choice import TEACHERS_RULE, own_ones
from ..learn.teachers.own import check_kinds, names_of
from ..model.evaluation import HeldOut
from ..model.served import ServedModel
from ..model.targets.target import Target
from ..model.typical_rows import TypicalRows
from ..model.word_effects import WordEffects
from ..pretrain.checkpoint_folder import claim_folder, draw_seed
from ..support.deadline import Deadline
from ..support.parameters import HELD_OUT_RULES, check_parameters
from ..support.parts import Key, State
from ..support.types import Cache, Columns, FilePath, Seed, Splitter, TableLike, Vector
from ..support.warning import warn_the_caller
from ..tables.drift import Rows
from ..tables.text_budget import WHY_AN_ENCODER_IS_LATE
from ..tables.unlabeled import PoolLike
from .predictor import Predictor
from .predictor_pretraining import Pretraining
from .transformer import PretrainingTransformer

_STUDENTS_SHARE = 0.15  # of `max_time`, at the least

Kind = TypeVar("Kind", bound=Target)


@dataclass(kw_only=True, repr=False, eq=False)
class FineTuningPredictor(Predictor, Generic[Kind]):
    """Pretrain, fit teachers, and fine-tune on their blend. A subclass names its kind of target."""

    own_rules: ClassVar = {"teachers": TEACHERS_RULE}

    transformer: PretrainingTransformer | FrozenEstimator | None = None
    teachers: str | Sequence[str | BaseEstimator] = "auto"
    cv: Splitter = "auto"
    categorical_features: Columns | None = None
    text_features: Columns | str | None = "auto"
    text_encoder: FilePath | BaseEstimator | None = None
    learning_rate: float = StudentSettings.learning_rate
    batch_size: int = StudentSettings.batch_size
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
    _word_effects: Annotated[WordEffects | None, Key("word_effects")] = field(
        init=False, default=None
    )

    def _read_target(self, given: LabeledInput) -> Kind:
        raise NotImplementedError

    def _keep_target(self, target: Kind) -> None:
        """Set the attributes from which `_target` is made."""
        raise NotImplementedError

    def fit(
        self,
        X: TableLike,
        y: Vector,
        X_unlabeled: PoolLike | None = None,
        *,
        sample_weight: Vector | None = None,
        groups: Vector | None = None,
        X_val: TableLike | None = None,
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
        check_kinds(own_ones(self.teachers), is_classifier(self))
        deadline, estimator_name = Deadline(self.max_time), type(self).__name__
        kept = self._kept_transformer(X)
        schema = Pretraining.schema_of(self, kept)
        training, validation = (X, y, sample_weight), (X_val, y_val, sample_weight_val)
        given = LabeledInput.read(training, validation, X_unlabeled, groups, estimator_name, schema)
        target = self._read_target(given)
        claim_folder(self, given.train.X, given.train.pool.frame, given.y)
        seed = draw_seed(self)
        folds = Folds.of(self.cv, given, target, seed)  # now, so that a bad cv fails at once
        pretraining = Pretraining.of(self, kept, given.train.X)
        plan = self._plan(given, pretraining.is_warm)

        data = pretraining.fit(given, folds, plan.n_rows, seed, deadline)
        ensemble = teach(self.teachers, data, deadline, self.verbose)
        encoder = pretraining.transformer.fitted_encoder_
        time_left = self._for_the_student(deadline)
        student, scores = distill(ensemble, encoder, plan, self._student_settings(), time_left)
        units, gap_cost = data.rows.units.numpy(), student.gap_cost(ensemble)
        widening = gap_cost.widening(data.rows.gaps) if gap_cost else None
        held_out = HeldOut.of(
            scores, ensemble.target, data.folds, units, given.has_weight, widening
        )
        held_out = held_out.tracing(given, encoder.front_end, ensemble.target)
        typical = TypicalRows.of_fit(data.rows, data.pool, student.word_effects, encoder.layout)
        reach = find_reach(
            student.net.decision_function, ensemble, given.train.X, encoder.front_end
        )

        # All at once, so that an interrupted fit leaves the old one whole.
        self._keep_target(cast(Kind, ensemble.target))
        self.transformer_, self.teacher_weights_ = pretraining.transformer, ensemble.shares
        self.net_, self._word_effects = student.net, student.word_effects
        self.n_steps_, self.n_unlabeled_rows_ = student.net.n_steps_, len(data.pool)
        self._held_out, self._typical_rows, self._reach = held_out, typical, reach
        self._gap_filler, self._gap_cost = student.filler, gap_cost
        if self.transformer_.text_encoder is not None and not own_ones(self.teachers):
            deadline.tell_if_missed(estimator_name, WHY_AN_ENCODER_IS_LATE)
        return self

    def _plan(self, given: LabeledInput, is_warm: bool) -> Plan:
        (n_rows, n_columns), has_time = given.train.X.shape, self.max_time is not None
        return Plan.of(self.max_steps, self.batch_size, n_rows, n_columns, is_warm, has_time)

    def _student_settings(self) -> StudentSettings:
        return StudentSettings(*(getattr(self, each.name) for each in fields(StudentSettings)))

    def _for_the_student(self, deadline: Deadline) -> Deadline:
        """After the user's own teachers, a late model is better than an untrained one."""
        least = _STUDENTS_SHARE * (self.max_time or 0)
        if not own_ones(self.teachers) or deadline.seconds_left >= least:
            return deadline
        warn_the_caller(
            f"Your own teachers cannot be cut short, so this fit will outlast max_time="
            f"{self.max_time:.3g}. Give them less to do, or fewer folds in cv."
        )
        return Deadline(2 * least)

    def to_state(self) -> State:
        """A user's teacher is recorded by name, so that the file does not need its package."""
        state = super().to_state()
        if own_ones(self.teachers):
            state["parameters"]["teachers"] = names_of(list(self.teachers))
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        estimator = super().from_state(state)
        if hasattr(estimator, "net_"):
            estimator.net_.target = estimator._target
        return estimator

    @property
    def informative_gaps_(self) -> list[str]:
        layout, filler = self._fitted_encoder.layout, self._gap_filler
        if filler is None:
            return []
        kept = compress(layout.columns, ~filler.can_be_hidden.numpy())
        return [name for name in kept if name not in layout.text_slots]

    @property
    def _student(self) -> Student:
        return Student(
            self._fitted_encoder.front_end, self.net_, self._word_effects, self._gap_filler
        )

    def _scores(self, batch: Rows) -> np.ndarray:
        return self._student.scores(batch)

    def _served_scores(self) -> ServedModel:
        return self._student.served()
