"""Sharing `max_time` between the stages of a fit."""

import math
from time import monotonic

from .warning import warn_the_caller

_TOLERATED_SHARE, _TOLERATED_SECONDS = 0.25, 2.0  # torch takes that long to load


class Deadline:
    """A moment some seconds from now; with None, one that never comes."""

    def __init__(self, seconds: float | None) -> None:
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
        """What is left, as a value for the parameter of that name."""
        return None if math.isinf(self._end) else max(self.seconds_left, 1e-3)

    def share(self, fraction: float, reserve: float = 0.0) -> "Deadline":
        """A fraction of what is left beyond `reserve` seconds."""
        return Deadline(fraction * max(self.seconds_left - reserve, 0.0))

    def affordable(self, per_second: float, least: int, most: int) -> int:
        """How many things to take on, at a rate that a slow machine can keep."""
        return int(min(max(per_second * self.seconds_left, least), most))

    def tell_if_missed(self, estimator_name: str, cause: str) -> None:
        """At the end of a whole fit. A small overrun passes."""
        late, seconds = monotonic() - self._end, self._seconds
        if late > _TOLERATED_SHARE * seconds + _TOLERATED_SECONDS:
            warn_the_caller(
                f"{estimator_name} took {seconds + late:.0f} s, though max_time={seconds:.3g}. {cause}"
            )
