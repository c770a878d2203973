"""Dividing the work and the time of a fit among its stages."""

import sys
from dataclasses import dataclass

import numpy as np

from ..support.deadline import Deadline
from ..tables.table import Table
from .settings import Settings, StudentSettings

# Each stage gets this share of the time that is left when it starts. The shares are about what
# the stages take in a fit without a deadline.
PRETRAINING_SHARE = 0.35
_PRETRAINING_SHARE_WITHOUT_A_STUDENT = 0.8
_IMPUTER_SHARE = 0.15
_ESTIMATES_SHARE = 0.2
_TEACHERS_SHARE = 0.5
_LABELING_SHARE = 0.3
_STUDENT_SHARE = 0.9  # the rest is for the evaluation
# The student gets this share of `max_time` even if slow teachers have used it all up, since a
# late model is better than an untrained one.
_LEAST_STUDENT_SHARE = 0.15

# The teachers must label every row that the student learns on, so more would waste their time.
_TRANSFER_ROWS = 16_000
_NARROW_SHARE_OF_ROWS = 0.6  # a narrow table needs fewer,
_COLUMNS_FOR_ALL_ROWS = 50  # and one with this many columns needs them all
_TRANSFER_ROWS_WHEN_WARM = 6000
_TRANSFER_ROWS_WITH_TIME = 60_000
_POOL_ROWS_WITHOUT_A_STUDENT = 5000  # each fold builds a graph, which costs the square of its rows
_MOST_TRANSFER_CELLS = 15_000_000  # bounds the memory
_MOST_MASKED_CELLS = 6_000_000  # each masked row has to be imputed
# However short `max_time` is, a fit takes on this many rows.
_FEWEST_POOL_ROWS = 2000
_FEWEST_TEACHER_ROWS = 400
_FEWEST_MASKED_ROWS = 500
# A teacher is fitted several times, so a cell costs it this many times what it costs the front end.
_TEACHER_COST_OF_A_CELL = 20
# On a narrower table than this, a teacher's time depends on the rows alone.
_FEWEST_COLUMNS_COUNTED = 20


@dataclass(frozen=True)
class Budget:
    """How much each stage of `learn` may do.

    Attributes
    ----------
    n_rows_to_read : int
        The most rows of the pool that the front end reads.
    n_teacher_rows : int
        The most labelled rows that one teacher is fitted on.
    n_transfer_rows : int
        How many rows the teachers label for the student. It is also the size of the pool's sample.
    n_masked_rows : int
        How many masked copies of those rows the student learns on.
    min_steps, max_steps : int
        The student's steps. Between the two, it stops once its held-out loss stops falling.
    """

    deadline: Deadline
    max_time: float | None
    has_student: bool
    n_rows_to_read: int
    n_teacher_rows: int
    n_transfer_rows: int
    n_masked_rows: int
    min_steps: int
    max_steps: int

    def for_pretraining(self) -> Deadline:
        share = PRETRAINING_SHARE if self.has_student else _PRETRAINING_SHARE_WITHOUT_A_STUDENT
        return self.deadline.share(share)

    def for_imputer(self) -> Deadline:
        return self.deadline.share(_IMPUTER_SHARE)

    def for_estimates(self) -> Deadline:
        return self.deadline.share(_ESTIMATES_SHARE)

    def for_teachers(self) -> Deadline:
        return self.deadline.share(_TEACHERS_SHARE if self.has_student else 1)

    def for_labeling(self) -> Deadline:
        return self.deadline.share(_LABELING_SHARE)

    def for_student(self) -> Deadline:
        least = _LEAST_STUDENT_SHARE * (self.max_time or 0)
        return Deadline(max(_STUDENT_SHARE * self.deadline.seconds_left, least))


def default_student_steps(n_labeled: int) -> int:
    """Return the usual number of the student's steps, which grows slowly with the labels."""
    # Few labels give a smooth blend, which is quick to copy. Many give a rough one, but the
    # student is handed the thresholds at which it jumps.
    growth = 0.35 if n_labeled < 400 else 0.15
    return int(np.clip(1200 * (n_labeled / 400) ** growth, 400, 6000))


def make_budget(table: Table, settings: Settings) -> Budget:
    """Start the clock, and return how many rows and steps each stage of `learn` may take."""
    deadline, (n_labeled, n_columns) = Deadline(settings.max_time), table.X.shape
    student, unlimited = settings.student, sys.maxsize
    if student is None:  # Contrastive Mixup, which gives every row of the pool a pseudo-label
        min_steps = max_steps = 0
        n_transfer_rows, n_rows_to_read = _POOL_ROWS_WITHOUT_A_STUDENT, unlimited
    else:
        min_steps, max_steps, n_rows = _student_steps_and_rows(
            student, n_labeled, n_columns, settings.max_time
        )
        n_rows_to_read = deadline.affordable_rows(n_columns, _FEWEST_POOL_ROWS, unlimited)
        n_transfer_rows = max(min(n_rows, n_rows_to_read, _MOST_TRANSFER_CELLS // n_columns), 100)
    if settings.pretraining.is_done:  # then no stage uses more than the sample
        n_rows_to_read = min(n_rows_to_read, n_transfer_rows)
    n_masked_rows = min(n_transfer_rows, _MOST_MASKED_CELLS // n_columns)
    teacher_cells = _TEACHER_COST_OF_A_CELL * max(n_columns, _FEWEST_COLUMNS_COUNTED)
    return Budget(
        deadline=deadline,
        max_time=settings.max_time,
        has_student=student is not None,
        n_rows_to_read=n_rows_to_read,
        n_teacher_rows=deadline.affordable_rows(teacher_cells, _FEWEST_TEACHER_ROWS, unlimited),
        n_transfer_rows=n_transfer_rows,
        n_masked_rows=deadline.affordable_rows(2 * n_columns, _FEWEST_MASKED_ROWS, n_masked_rows),
        min_steps=min_steps,
        max_steps=max_steps,
    )


def _student_steps_and_rows(
    student: StudentSettings, n_labeled: int, n_columns: int, max_time: float | None
) -> tuple[int, int, int]:
    """Return the student's fewest and most steps, and the number of rows that suits them."""
    usual = default_student_steps(n_labeled)
    min_steps, max_steps = usual // 6, 4 * usual // 3
    share = np.clip(n_columns / _COLUMNS_FOR_ALL_ROWS, _NARROW_SHARE_OF_ROWS, 1)
    n_rows = int(share * _TRANSFER_ROWS)
    if max_time is not None:  # time to spare goes into longer training on more rows
        min_steps, max_steps, n_rows = usual, 5 * usual, _TRANSFER_ROWS_WITH_TIME
    elif student.is_warm:
        min_steps, max_steps, n_rows = usual // 6, usual // 6, _TRANSFER_ROWS_WHEN_WARM
    if not isinstance(student.max_steps, str):
        min_steps = max_steps = int(student.max_steps)
    n_seen_four_times = max_steps * student.batch_size // 4
    return min_steps, max_steps, min(max(n_rows, 2 * n_labeled), n_seen_four_times)
