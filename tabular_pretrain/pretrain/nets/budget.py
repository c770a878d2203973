"""How long training lasts, and the learning rate along the way."""

from collections.abc import Sequence
from time import monotonic

STEPS_PER_EPOCH = 100  # between checkpoints and held-out losses, which then cost little
_WARM_UP_SHARE = 0.05  # of the steps, until AdamW knows the gradients' sizes


class Budget:
    """Steps and seconds for one call of `fit` or `partial_fit`.

    With a `tol`, the steps follow need: training winds down once doubling them has lowered the
    held-out loss by less than that, though not so soon as to take fewer than `least_steps`.
    """

    agreed_seconds: float | None = None  # in place of the clock, where processes must end together

    def __init__(
        self, max_steps: int, max_time: float | None, tol: float | None = None, least_steps: int = 0
    ) -> None:
        self.max_steps = self.steps_at_first = max_steps
        self.max_time, self.tol, self.least_steps = max_time, tol, least_steps
        self.n_steps = 0
        self._start = monotonic()
        self._has_ended = False

    def end(self) -> None:
        self._has_ended = True

    def follow(self, losses: Sequence[float]) -> None:
        """Take in the held-out losses of all epochs, which may include those of an earlier fit."""
        losses = losses[len(losses) - self.n_steps // STEPS_PER_EPOCH :]
        if self.tol is None or len(losses) < 2 or 2 * self.n_steps < self.least_steps:
            return
        half = len(losses) // 2
        if min(losses[:half]) - min(losses[half:]) < self.tol:
            self.max_steps = min(self.max_steps, 2 * self.n_steps)  # the rate falls from here

    @property
    def clocked_seconds(self) -> float:
        return monotonic() - self._start

    @property
    def progress(self) -> float:
        """From 0 to 1, by whichever of steps and time is running out faster."""
        by_steps = self.n_steps / self.max_steps
        if self.max_time is None:
            return by_steps
        # One second's grace, so that a slow first step does not bend a generous budget's schedule.
        grace = min(1.0, self.max_time / 10)
        seconds = self.clocked_seconds if self.agreed_seconds is None else self.agreed_seconds
        by_time = (seconds - grace) / (self.max_time - grace)
        return min(max(by_steps, by_time), 1.0)

    @property
    def is_spent(self) -> bool:
        return self._has_ended or (self.n_steps > 0 and self.progress >= 1)

    @property
    def learning_rate_factor(self) -> float:
        """A short rise, a plateau, and a fall to zero over the second half."""
        warm_up = (self.n_steps + 1) / min(_WARM_UP_SHARE * self.max_steps, 50)
        return min(warm_up, 1.0, 2 * (1 - self.progress))
