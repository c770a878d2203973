"""Distilling the teachers' blend into one network."""

from dataclasses import dataclass, field

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn

from ..model.imputer import Imputer
from ..model.model import Student
from ..model.teacher_blend import TeacherBlend
from ..model.training_only import AidedStudent
from ..model.word_effects import WordEffects
from ..pretrain.fitting import fit_net
from ..pretrain.layers.inference import in_blocks
from ..support.warning import warn_the_caller
from ..tables.rows import Rows
from .budget import Budget
from .ensemble import Ensemble
from .recurring_rows import with_recurring_labels
from .settings import StudentSettings
from .student_net import StudentNet
from .teachers import TRAINING_ONLY
from .training_set import FeatureRows
from .transfer_set import Masking, make_transfer_set, mask_rows

_N_THRESHOLDS = 64  # a few for each column that the trees split often
# The output layer is solved on at most this many rows, which is a few for each of its inputs.
_MOST_ROWS_TO_SOLVE = 3000
_MOST_TEXTS_TO_AVERAGE = 4000  # words are slow to count
_FEWEST_USEFUL_STEPS = 20  # before these, the learning rate has hardly risen


@dataclass
class TrainedStudent:
    """A student, with what is needed to evaluate it.

    Attributes
    ----------
    test_rows, test_labels : Rows and array, or None
        Unlabelled rows that it was not trained on, and the teachers' soft labels for them. A blend
        that predicts by itself has none.
    """

    student: Student
    imputer: Imputer | None
    word_effects: WordEffects | None
    test_rows: Rows | None = None
    test_labels: np.ndarray | None = None
    _scorer: nn.Module = field(init=False)

    def __post_init__(self) -> None:
        self._scorer = self.student.make_scorer()

    def scores(self, rows: Rows) -> np.ndarray:
        """Return its raw scores for imputed rows, without the effects of single words."""

        def score(block: Tensor) -> Tensor:
            return self._scorer(*block.tensor_split([rows.values.shape[1]], dim=1)).double()

        return in_blocks(score, np.c_[rows.values, _mask_of(rows.missing, self.imputer)], "cpu")

    def scores_with_words(self, rows: FeatureRows) -> np.ndarray:
        """Return its raw scores as the model will give them, with the effects of single words."""
        if self.word_effects is None or not len(rows):
            return self.scores(rows)
        lacks_text = rows.missing[:, rows.encoder.layout.text_columns]
        return self.scores(rows) + self.word_effects(rows.words, lacks_text)


def train_student(ensemble: Ensemble, settings: StudentSettings, budget: Budget) -> TrainedStudent:
    """Let the blend label the transfer set, and fine-tune a copy of the encoder on those labels.

    The transfer set holds the labelled rows, the pool's sample and synthetic rows. Return the
    fine-tuned net, with some further rows on which `evaluate` compares it with the blend.
    """
    data = ensemble.data
    needs_frames = any(each.reads_frame for each in ensemble.teachers.values())
    transfer = make_transfer_set(data, budget.n_transfer_rows, needs_frames)
    deadline = budget.for_labeling()
    soft_labels = ensemble.soft_labels(transfer.rows, deadline)
    test_labels = ensemble.soft_labels(transfer.test_rows, deadline)
    n_rows = len(soft_labels)  # fewer than were made, if time ran out
    transfer = transfer._replace(rows=transfer.rows[:n_rows], is_real=transfer.is_real[:n_rows])
    soft_labels = with_recurring_labels(transfer.rows, soft_labels, ensemble)

    masking, imputer, masked_rows = Masking.from_net(data.encoder.net), data.imputer, None
    addition = ensemble.training_only_scores

    def y_of(rows: Rows, labels: np.ndarray) -> np.ndarray:
        added = [addition(rows.values)] if addition else []
        return np.hstack([labels, _mask_of(rows.missing, imputer), *added])

    # A masked row is given the soft label of the whole row, which teaches it to do without cells.
    if imputer is not None and masking.share_hidden and imputer.is_maskable.any():
        originals, masked = mask_rows(transfer, budget.n_masked_rows, masking, imputer)
        masked_rows = np.c_[masked.values, y_of(masked, soft_labels[originals])]

    net = StudentNet(
        encoder=data.encoder.module,
        target=data.target[:0],
        masked_rows=masked_rows,
        masks=masking,
        learning_rate=settings.learning_rate,
        batch_size=settings.batch_size,
        max_steps=budget.max_steps,
        least_steps=budget.min_steps if budget.min_steps < budget.max_steps else None,
        tol=data.target.student_tol * ensemble.loss,
        n_cuts=_N_THRESHOLDS if ensemble.has_jumps else 0,
        max_time=budget.for_student().max_time,
        precision=settings.precision,
        device=settings.device,
        random_state=data.seed,
        verbose=data.verbose,
    )
    X, y = transfer.rows.values, y_of(transfer.rows, soft_labels)
    # The teachers' labels differ slightly between machines, so a checkpoint is identified by the
    # teachers' inputs instead.
    given = data.labeled.values, data.target.soft_labels, data.weights, data.folds.held_out
    origin = *given, list(ensemble.teachers)
    net = fit_net(net, X, y, None, None, settings.checkpoint, "fine_tuning", origin)
    net.masked_rows = None

    if net.n_steps_ < budget.min_steps and budget.max_time is not None:
        net.solve_output_layer(X[:_MOST_ROWS_TO_SOLVE], y[:_MOST_ROWS_TO_SOLVE])
    if net.n_steps_ < min(_FEWEST_USEFUL_STEPS, budget.max_steps):
        warn_the_caller(
            f"max_time left time for only {net.n_steps_} steps of fine-tuning, so the model is "
            "little more than linear. Give it more.",
            ConvergenceWarning,
        )
    test_rows = transfer.test_rows[: len(test_labels)]
    student: Student = AidedStudent(net, addition) if addition else net
    return TrainedStudent(student, imputer, _word_effects_of(ensemble), test_rows, test_labels)


def keep_blend(ensemble: Ensemble) -> TrainedStudent:
    """Return the blend itself in place of a student. Each of its teachers must have `as_head`."""
    data, blend = ensemble.data, ensemble.blend
    heads = [each.as_head() for name, each in ensemble.teachers.items() if name != TRAINING_ONLY]
    factors = blend.factors[np.not_equal(list(ensemble.teachers), TRAINING_ONLY)]
    student: Student = TeacherBlend(data.encoder, heads, factors, blend.offset)
    if addition := ensemble.training_only_scores:
        student = AidedStudent(student, addition)
    return TrainedStudent(student, data.imputer, None)


def _word_effects_of(ensemble: Ensemble) -> WordEffects | None:
    """Return the blend's effects of single words, with the mean effect for a missing text."""
    data, effects = ensemble.data, ensemble.word_effects
    if effects is None or data.imputer is None:
        return effects
    rows = data.labeled[data.sample(data.train, _MOST_TEXTS_TO_AVERAGE)]
    texts = data.encoder.layout.text_columns
    is_maskable = data.imputer.is_maskable.numpy()[texts]
    return effects.with_mean_for_missing(rows.words, rows.missing[:, texts], is_maskable)


def _mask_of(missing: np.ndarray, imputer: Imputer | None) -> np.ndarray:
    """Return the cells that the student is told are imputed. Without an imputer, there are none."""
    return np.zeros_like(missing) if imputer is None else imputer.masked(missing)
