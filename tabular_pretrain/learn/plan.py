"""How long the student trains, and on how many rows."""

from typing import NamedTuple, Self

import numpy as np

PRETRAINING_SHARE_OF_TIME = 0.35  # as in a fit without a deadline
# The teachers must label every row, so rows are matched to the steps that will use them.
_MAX_ROWS, _MAX_ROWS_WHEN_WARM, _MAX_ROWS_WITH_TIME = 16_000, 6000, 60_000
_MAX_CELLS = 15_000_000  # for memory
_MAX_CELLS_OF_VIEWS = 6_000_000  # each must have its gaps filled


def n_student_steps(max_steps: int | str, n_labeled: int) -> int:
    if not isinstance(max_steps, str):
        return int(max_steps)
    # Few labels give a smooth blend. Many give a rough one, but its jumps come ready made.
    return int(np.clip(1200 * (n_labeled / 400) ** (0.35 if n_labeled < 400 else 0.15), 400, 6000))


class Plan(NamedTuple):
    """How long the student trains, and on how many rows. Between the two counts, need decides."""

    least_steps: int
    most_steps: int
    n_rows: int
    n_views: int  # masked ones

    @classmethod
    def of(
        cls,
        max_steps: int | str,
        batch_size: int,
        n_labeled: int,
        n_columns: int,
        is_warm: bool,
        has_time: bool,
    ) -> Self:
        n_steps, wanted = n_student_steps(max_steps, n_labeled), _MAX_ROWS
        least, most = n_steps // 3, 4 * n_steps // 3
        if has_time:
            least, most, wanted = n_steps, 5 * n_steps, _MAX_ROWS_WITH_TIME
        elif is_warm:
            least = most = n_steps // 4
            wanted = _MAX_ROWS_WHEN_WARM
        if not isinstance(max_steps, str):
            least = most = n_steps
        n_rows = min(max(wanted, 2 * n_labeled), most * batch_size // 4, _MAX_CELLS // n_columns)
        n_rows = max(n_rows, 100)
        return cls(least, most, n_rows, min(2 * n_rows, _MAX_CELLS_OF_VIEWS // n_columns))
