"""Training on one thread while that is quicker.

Threads wait for each other dozens of times in a step. If another process holds one of their cores,
each wait lasts a time slice, and the step takes many times as long as on one thread.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import ClassVar, Self

import torch

_FIRST_STEPS = 3  # on one thread, to time it; the very first is slow for other reasons
_SECONDS_TO_LOSE = 0.1  # beyond a hiccup
_PAUSE = 40  # times the seconds lost, before threads get another try; it outlasts the next stage


class ThreadGovernor:
    """A context for one training, which leaves the thread count as it found it."""

    busy_until: ClassVar[float] = -math.inf  # a fact about the machine, which all stages heed

    def __init__(self, device: str) -> None:
        self.n_threads = torch.get_num_threads() if torch.device(device).type == "cpu" else 1
        self.n_timed, self.seconds_alone = 0, math.inf  # of a step on one thread
        self.seconds_lost, self.is_alone = 0.0, False

    @classmethod
    def is_busy(cls) -> bool:
        return perf_counter() < cls.busy_until

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._go_alone(False)

    def _go_alone(self, is_alone: bool) -> None:
        if is_alone or self.is_alone:
            torch.set_num_threads(1 if is_alone else self.n_threads)
        self.is_alone = is_alone

    @contextmanager
    def step(self) -> Iterator[None]:
        if self.n_threads == 1:
            yield
            return
        self._go_alone(self.n_timed < _FIRST_STEPS or self.is_busy())
        start = perf_counter()
        yield
        seconds = perf_counter() - start
        if self.is_alone:
            self.n_timed, self.seconds_alone = self.n_timed + 1, min(self.seconds_alone, seconds)
            return
        self.seconds_lost = max(self.seconds_lost + seconds - self.seconds_alone, 0)
        if self.seconds_lost > _SECONDS_TO_LOSE:
            ThreadGovernor.busy_until = perf_counter() + _PAUSE * self.seconds_lost
            self.seconds_lost = 0
