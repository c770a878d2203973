"""The rows that a net trains on, and how batches are drawn from them.

Batches are slices of one tensor, which is much faster than a DataLoader for such small steps.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch
from skorch import NeuralNet
from torch import Tensor

from ..layers.devices import has_room


def placed(rows: np.ndarray, device: str) -> Tensor:
    """Return the rows as a tensor on the device, or in the host's memory if they do not fit."""
    tensor = torch.as_tensor(np.require(rows, requirements="W"))
    return tensor.to(device) if has_room(device, rows.nbytes) else tensor


def draw_positions(n_rows: int, batch_size: int, n_batches: int, device: torch.device) -> Tensor:
    """Return the random positions of each batch's rows, (n_batches, min(batch_size, n_rows)).

    A row twice in a batch would be its own negative, so batches are cut from permutations. In a
    large pool repeats are too rare to be worth permuting it.
    """
    size = min(batch_size, n_rows)
    if n_rows > 1000 * size:
        return torch.randint(n_rows, (n_batches, size), device=device)
    per_pass = n_rows // size
    n_passes = -(-n_batches // per_pass)
    passes = [torch.randperm(n_rows, device=device)[: per_pass * size] for _ in range(n_passes)]
    return torch.cat(passes).view(-1, size)[:n_batches]


def take_batches(rows: Tensor, positions: Tensor, device: str) -> Iterable[Tensor]:
    """Return a batch on the device for each line of `positions`. A GPU gets all in one transfer."""
    if torch.device(device).type == "cpu":
        return (rows.index_select(0, each) for each in positions)
    return rows[positions].to(device).unbind()


@dataclass
class LabeledTensors:
    """Labelled and pseudo-labelled rows as tensors, either a whole training set or one batch.

    Attributes
    ----------
    rows : (n, n_slots) encoded rows, with the labelled ones first and then the pool
    labels : (n,) class numbers
    weights : (n,) how much each row counts in the loss
    n_labeled : the number of rows with a true label
    swaps : the arguments of each call of `swap` so far, which a resumed fit replays
    """

    rows: Tensor
    labels: Tensor
    weights: Tensor
    n_labeled: int
    swaps: list[tuple[Tensor, Tensor]] = field(default_factory=list)

    @classmethod
    def from_arrays(
        cls, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_labeled: int, device: str
    ) -> "LabeledTensors":
        """Return the arrays as tensors, on the device if they fit there."""
        tensor = placed(rows, device)
        return cls(
            tensor,
            torch.as_tensor(labels, dtype=torch.int64, device=tensor.device),
            torch.as_tensor(weights, dtype=torch.float32, device=tensor.device),
            n_labeled,
        )

    def __len__(self) -> int:
        return len(self.rows)

    def head(self, n_rows: int) -> "LabeledTensors":
        """Return a view of the first `n_rows` rows."""
        tensors = self.rows[:n_rows], self.labels[:n_rows], self.weights[:n_rows]
        return LabeledTensors(*tensors, self.n_labeled)

    def resample_pool_front(self, n_rows: int) -> None:
        """Swap a fresh random sample into the first `n_rows` places of the pool."""
        pool = self.rows[self.n_labeled :]
        if len(pool) > n_rows:
            behind = n_rows + torch.randperm(len(pool) - n_rows, device=pool.device)[:n_rows]
            front = torch.randperm(n_rows, device=pool.device)[: len(behind)]
            self.swap(front, behind)

    def swap(self, front: Tensor, behind: Tensor) -> None:
        """Exchange the pool's rows at the positions `front` with those at `behind`."""
        pool = self.rows[self.n_labeled :]
        pool[front], pool[behind] = pool[behind], pool[front]
        self.swaps.append((front, behind))

    def batches(self, batch_size: int, n_batches: int, device: str) -> Iterator["LabeledTensors"]:
        """Yield batches that are half labelled rows and half rows of the pool, if there is one."""
        half, home = max(batch_size // 2, 2), self.rows.device
        parts = [draw_positions(self.n_labeled, half, n_batches, home)]
        if n_rest := len(self) - self.n_labeled:
            parts.append(self.n_labeled + draw_positions(n_rest, half, n_batches, home))
        positions = torch.cat(parts, dim=1)
        for rows, labels, weights in zip(
            take_batches(self.rows, positions, device),
            self.labels[positions].to(device),
            self.weights[positions].to(device),
            strict=True,
        ):
            yield LabeledTensors(rows, labels, weights, parts[0].shape[1])


class Stream(Protocol):
    """A pool that is too large for memory, and is read one window of rows at a time.

    The rows that are given to `fit` are a sample of it, and training begins on those.
    """

    @property
    def n_leading(self) -> int:
        """The number of rows to train on from the sample, before the first window is read."""

    @property
    def span(self) -> int:
        """The number of rows to train on from each window, before the next is read."""

    def window(self, number: int, n_rows: int) -> np.ndarray:
        """Return about `n_rows` encoded rows from all over the pool, the same for each `number`."""


class WindowReader:
    """The holder of the one window of a stream that a net is training on."""

    def __init__(self, stream: Stream, sample: Tensor, net: NeuralNet) -> None:
        self.stream, self.net = stream, net
        self.number = -1
        self.rows = sample

    def current(self) -> Tensor:
        """Return the rows for the net's next step, reading a new window if one is due.

        The number of steps alone decides the window, so a resumed fit repeats an unbroken one.
        """
        schedule, size, span = self.net.schedule_, int(self.net.batch_size), self.stream.span
        number = max((schedule.n_steps * size - self.stream.n_leading) // span, -1)
        if number != self.number:
            del self.rows
            n_left = schedule.initial_max_steps * size - self.stream.n_leading - number * span
            self.rows = placed(self.stream.window(number, min(n_left, span)), self.net.device_)
            self.number = number
        return self.rows
