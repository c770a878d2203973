"""The schedule of one training: how long it lasts, and the learning rate along the way."""

from collections.abc import Sequence
from time import monotonic

# The learning rate rises over this share of the steps, while AdamW estimates the gradients' sizes.
_WARM_UP_SHARE = 0.05
_MAX_WARM_UP_STEPS = 50  # it has learned them by then, however long the fit


class StepSchedule:
    """The number of steps and the learning rate for one call of `fit` or `partial_fit`.

    Training ends after `max_steps` steps or `max_time` seconds, whichever comes first. With a
    `tol`, it is shortened once doubling the steps has lowered the held-out loss by less than `tol`,
    though not to fewer than `least_steps`.
    """

    steps_per_epoch = 100  # enough that a checkpoint and a held-out loss after each cost little
    # Workers that must end at the same step set this, and it is then read in place of the clock.
    shared_seconds: float | None = None

    def __init__(
        self, max_steps: int, max_time: float | None, tol: float | None = None, least_steps: int = 0
    ) -> None:
        self.max_steps = self.initial_max_steps = max_steps
        self.max_time, self.tol, self.least_steps = max_time, tol, least_steps
        self.n_steps = 0
        self._start = monotonic()
        self._was_stopped = False

    def finish(self) -> None:
        """End the training now, whatever steps and time remain."""
        self._was_stopped = True

    def shorten_if_converged(self, losses: Sequence[float]) -> None:
        """Lower `max_steps` if the second half of the epochs so far gained less than `tol`.

        As many steps remain as have been taken, and the learning rate falls over those. `losses`
        holds the held-out loss of each epoch, and may begin with an earlier fit's.
        """
        losses = losses[len(losses) - self.n_steps // self.steps_per_epoch :]
        if self.tol is None or len(losses) < 2 or 2 * self.n_steps < self.least_steps:
            return
        half = len(losses) // 2
        if min(losses[:half]) - min(losses[half:]) < self.tol:
            self.max_steps = min(self.max_steps, 2 * self.n_steps)

    @property
    def elapsed_seconds(self) -> float:
        return monotonic() - self._start

    @property
    def progress(self) -> float:
        """The share of the training that is done, by whichever of steps and time is further on."""
        by_steps = self.n_steps / self.max_steps
        if self.max_time is None:
            return by_steps
        # One second's grace, so that a slow first step does not bend a generous budget's schedule.
        grace = min(1.0, self.max_time / 10)
        seconds = self.elapsed_seconds if self.shared_seconds is None else self.shared_seconds
        by_time = (seconds - grace) / (self.max_time - grace)
        return min(max(by_steps, by_time), 1.0)

    @property
    def is_finished(self) -> bool:
        """Whether training should end. It takes at least one step, however little time it has."""
        return self._was_stopped or (self.n_steps > 0 and self.progress >= 1)

    @property
    def learning_rate_factor(self) -> float:
        """The share of the peak learning rate for the next step.

        It rises briefly, stays at 1, and falls to zero over the second half of the training.
        """
        warm_up = (self.n_steps + 1) / min(_WARM_UP_SHARE * self.max_steps, _MAX_WARM_UP_STEPS)
        return min(warm_up, 1.0, 2 * (1 - self.progress))
