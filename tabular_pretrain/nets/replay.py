"""The forward and backward pass as one CUDA graph.

A step is about a hundred small kernels, which take longer to launch than to run.
"""

from typing import Any

import torch
from torch import Tensor

from ..nn.encoder import MLP
from ..nn.hardware import seeded


def can_replay(net: Any, dataset: Any) -> bool:
    """A graph runs no Python, so a user's encoder or callback could change nothing in it."""
    return (
        torch.device(net.device_).type == "cuda"
        and isinstance(dataset, Tensor)
        and isinstance(net.module_.encoder, MLP)
        and type(net).__module__.startswith(f"{__package__}.")
        and not net.callbacks
    )


class ReplayedGradients:
    """Does what `net.backward` does. It records anew for another phase or shape of batch."""

    def __init__(self, net: Any) -> None:
        self.net = net
        self.recorded_for: tuple[int, torch.Size] | None = None

    def __call__(self, batch: Tensor) -> Tensor:
        with torch.cuda.device(batch.device):
            if self.recorded_for != (kind := (self.net.phase(), batch.shape)):
                self._record(batch)
                self.recorded_for = kind
            self.batch.copy_(batch)
            self.graph.replay()
        return self.loss.clone()

    def _record(self, batch: Tensor) -> None:
        """It uses up no random numbers, so that a resumed fit repeats an unbroken one."""
        self.batch, self.graph, stream = batch.clone(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with seeded(0, self.net.device_), torch.cuda.stream(stream):
            self.net.backward(self.batch)  # libraries set themselves up in a first pass
            self.net.optimizer_.zero_grad()
            # `torch.cuda.graph` would also empty the process's cache of device memory.
            self.graph.capture_begin(capture_error_mode="thread_local")
            try:
                self.loss = self.net.backward(self.batch)
            finally:
                self.graph.capture_end()
        torch.cuda.current_stream().wait_stream(stream)
