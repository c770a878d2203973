"""Training on more rows than memory holds, a window of them at a time."""

from typing import Protocol

import numpy as np
from skorch import NeuralNet
from torch import Tensor

from .batches import placed


class Stream(Protocol):
    """The pool of which the rows given to `fit` are a sample."""

    @property
    def n_leading(self) -> int:
        """How many rows to train on from that sample, before the first window."""

    @property
    def span(self) -> int:
        """How many rows to train on before reading again."""

    def window(self, number: int, n_rows: int) -> np.ndarray:
        """About `n_rows` compact rows from all over the pool; the same ones when asked again."""


class Windows:
    """The step alone decides the window, so that a resumed fit repeats an unbroken one."""

    def __init__(self, stream: Stream, sample: Tensor, net: NeuralNet) -> None:
        self.stream, self.net = stream, net
        self.number = -1
        self.rows = sample

    def current(self) -> Tensor:
        budget, size, span = self.net.budget_, int(self.net.batch_size), self.stream.span
        number = max((budget.n_steps * size - self.stream.n_leading) // span, -1)
        if number != self.number:
            del self.rows
            n_left = budget.steps_at_first * size - self.stream.n_leading - number * span
            self.rows = placed(self.stream.window(number, min(n_left, span)), self.net.device_)
            self.number = number
        return self.rows
