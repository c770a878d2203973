"""How long training lasts, and the learning rate along the way."""

from time import monotonic

_WARM_UP_SHARE = 0.05


class Budget:
    """Steps and seconds for one call of `fit` or `partial_fit`."""

    agreed_seconds: float | None = None  # in place of the clock, where processes must end together

    def __init__(self, max_steps: int, max_time: float | None) -> None:
        self.max_steps, self.max_time = max_steps, max_time
        self.n_steps = 0
        self._start = monotonic()
        self._has_ended = False

    def end(self) -> None:
        self._has_ended = True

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
