"""Teaching the encoder to give an ensemble's answers."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning

from ..model.evaluation import FoldScores
from ..pretrain.encoder import FittedEncoder
from ..pretrain.fitting import fit_net
from ..support.deadline import Deadline
from ..support.types import FilePath
from ..support.warning import warn_the_caller
from ..tables.pool import CELLS_PER_SECOND
from .ensemble import Ensemble
from .plan import Plan
from .student import Student
from .student_net import StudentNet
from .transfer import transfer_rows
from .views import Masks, hidden_in

_FEWEST_USEFUL_STEPS = 20  # the learning rate has hardly risen before
_N_CUTS = 64  # a few for each column that the trees split often
_SHARE_OF_TREES = 0.35  # in the blend; with less, its jumps are too small to pay for finding them
_SECONDS_FOR_CUTS = 3.0  # finding them takes a tenth of that
_MOST_ROWS_TO_SOLVE = 3000  # a few for each of the output layer's inputs
_LABELING_SHARE_OF_TIME = 0.3  # as in a fit without a deadline


@dataclass(frozen=True)
class StudentSettings:
    precision: str
    device: str | torch.device
    checkpoint: FilePath | None
    verbose: int
    learning_rate: float = 0.01
    batch_size: int = 256


def distill(
    ensemble: Ensemble,
    encoder: FittedEncoder,
    plan: Plan,
    settings: StudentSettings,
    deadline: Deadline,
) -> tuple[Student, FoldScores]:
    """And the held-out scores that stand for it."""
    data, folds = ensemble.data, ensemble.data.folds
    per_second = 5 * CELLS_PER_SECOND / len(encoder.layout.columns)
    n_rows = deadline.affordable(per_second, 1000, plan.n_rows)
    rows, is_real, spare = transfer_rows(data, encoder.front_end, n_rows)
    labeling = deadline.share(_LABELING_SHARE_OF_TIME)
    means, of_spare = ensemble.label(rows, labeling), ensemble.label(spare, labeling)
    rows, masks = rows[: len(means)], Masks.of(encoder.net)
    n_views = deadline.affordable(per_second / 5, 500, plan.n_views)
    has_jumps = ensemble.share_with_jumps >= _SHARE_OF_TREES
    net = StudentNet(
        encoder=encoder.module,
        target=data.target[:0],
        views=masks.views(rows.with_gaps, means, is_real[: len(means)], data.filler, n_views),
        masks=masks,
        learning_rate=settings.learning_rate,
        batch_size=settings.batch_size,
        max_steps=plan.most_steps,
        least_steps=plan.least_steps if plan.least_steps < plan.most_steps else None,
        tol=data.target.student_tol * ensemble.loss,
        n_cuts=_N_CUTS * (has_jumps and deadline.seconds_left > _SECONDS_FOR_CUTS),
        max_time=deadline.share(0.95).max_time,
        precision=settings.precision,
        device=settings.device,
        random_state=data.seed,
        verbose=settings.verbose,
    )
    origin = (
        data.rows.compact,
        data.target.means,
        data.weights,
        folds.held_out,
        [*ensemble.teachers],
    )
    wanted = np.c_[means, hidden_in(rows.gaps, data.filler)]
    net = fit_net(
        net,
        rows.compact,
        wanted,
        stream=None,
        memory=None,
        folder=settings.checkpoint,
        stage="fine_tuning",
        origin=origin,
    )
    net.views = None
    if net.n_steps_ < plan.least_steps and deadline.max_time is not None:
        n_rows = min(len(means), _MOST_ROWS_TO_SOLVE)
        net.solve_output_layer(rows.compact[:n_rows], wanted[:n_rows])
    if net.n_steps_ < min(_FEWEST_USEFUL_STEPS, plan.most_steps):
        warn_the_caller(
            f"max_time left time for only {net.n_steps_} steps of fine-tuning, so the model is "
            "little more than linear. Give it more.",
            ConvergenceWarning,
        )
    student = Student(encoder.front_end, net, ensemble.word_effects, data.filler)
    copy = of_spare, student.without_words(spare[: len(of_spare)].with_gaps)
    return student, _held_out_scores(student, ensemble, copy)


def _held_out_scores(
    student: Student, ensemble: Ensemble, copy: tuple[np.ndarray, np.ndarray]
) -> FoldScores:
    """The teachers' stand for the student's, unless it has not learned as much."""
    found, rows = ensemble.cross_fitted(), ensemble.data.rows[ensemble.data.folds.held_out]
    if not len(rows):
        return found
    own = student.without_words(rows.with_gaps).astype(found.scores.dtype)
    if student.word_effects:
        own += student.word_effects(rows.words)
    lags = ensemble.loss_of(own) > ensemble.loss_of(found.scores)
    return found._replace(scores=own) if lags else found._replace(copy=copy)
