"""The clock behind `max_time`.

A step of a fit keeps to its time in one of two ways. It is told beforehand how many rows to take,
or it reads the clock between units of work, such as training steps or folds.
"""

import math
from time import monotonic

from .warning import warn_the_caller

# The library's only guess at the machine's speed: how many cells to take on for each second of
# `max_time`. Reading them takes about a tenth of that second on a slow core.
CELLS_PER_SECOND = 100_000
# An overrun passes without a warning up to this share of `max_time`, plus the time to load torch.
_TOLERATED_SHARE = 0.25
_TOLERATED_SECONDS = 2.0


class Deadline:
    """A moment that lies `seconds` from now. With None, it never comes."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = math.inf if seconds is None else seconds
        self._end = math.inf if seconds is None else monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return max(self._end - monotonic(), 0.0)

    @property
    def has_passed(self) -> bool:
        return not self.seconds_left

    @property
    def max_time(self) -> float | None:
        """Return the time that is left as a value for a `max_time` parameter."""
        return None if math.isinf(self._end) else max(self.seconds_left, 1e-3)

    def share(self, fraction: float) -> "Deadline":
        """Return an earlier deadline, which allows this fraction of the time that is left."""
        return Deadline(fraction * self.seconds_left)

    def affordable_rows(self, cells_per_row: float, least: int, most: int) -> int:
        """Return how many rows there is time for, between `least` and `most`."""
        return int(min(max(CELLS_PER_SECOND * self.seconds_left / cells_per_row, least), most))

    def warn_if_missed(self, estimator_name: str, cause: str) -> None:
        """Warn, at the end of a fit, if it took clearly longer than was allowed."""
        late, seconds = monotonic() - self._end, self._seconds
        if late > _TOLERATED_SHARE * seconds + _TOLERATED_SECONDS:
            warn_the_caller(
                f"{estimator_name} took {seconds + late:.0f} s, though max_time={seconds:.3g}. "
                f"{cause}"
            )
