"""Batches that hold labelled and pseudo-labelled rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from .batches import draw_positions, placed, take_batches


@dataclass
class LabeledRows:
    """Rows (n, n_slots), their classes (n,) and their weights (n,). The first have true labels."""

    rows: Tensor
    labels: Tensor
    weights: Tensor
    n_labeled: int
    swaps: list[tuple[Tensor, Tensor]] = field(default_factory=list)  # of pool rows, so far

    @classmethod
    def of(
        cls, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_labeled: int, device: str
    ) -> "LabeledRows":
        tensor = placed(rows, device)
        return cls(
            tensor,
            torch.as_tensor(labels, dtype=torch.int64, device=tensor.device),
            torch.as_tensor(weights, dtype=torch.float32, device=tensor.device),
            n_labeled,
        )

    def __len__(self) -> int:
        return len(self.rows)

    def head(self, n_rows: int) -> "LabeledRows":
        """The first rows, as a view."""
        tensors = self.rows[:n_rows], self.labels[:n_rows], self.weights[:n_rows]
        return LabeledRows(*tensors, self.n_labeled)

    def shuffle_pool_head(self, n_rows: int) -> None:
        """Bring a fresh sample of the unlabelled rows to their front."""
        pool = self.rows[self.n_labeled :]
        if len(pool) > n_rows:
            behind = n_rows + torch.randperm(len(pool) - n_rows, device=pool.device)[:n_rows]
            front = torch.randperm(n_rows, device=pool.device)[: len(behind)]
            self.swap(front, behind)

    def swap(self, front: Tensor, behind: Tensor) -> None:
        pool = self.rows[self.n_labeled :]
        pool[front], pool[behind] = pool[behind], pool[front]
        self.swaps.append((front, behind))

    def batches(self, batch_size: int, n_batches: int, device: str) -> Iterator["LabeledRows"]:
        """Half of each batch is labelled, and the other half is from the rest, if there is any."""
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
            yield LabeledRows(rows, labels, weights, parts[0].shape[1])
