"""The work of one Ray Train worker, which runs the net's own `fit` in step with the others."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

import numpy as np
import ray
import ray.train
import torch
from skorch import NeuralNet
from skorch.callbacks import Callback
from torch import distributed

from tabular_pretrain.pretrain.nets.checkpoint import Checkpoint
from tabular_pretrain.pretrain.nets.loop import divergence_message

CHECKPOINT_FILE = "net.pt"


class AverageGradients(Callback):
    """A callback that averages the gradients of all workers before each step.

    The workers start from the same weights and draw their own batches, so they take the same steps.
    """

    def on_train_begin(self, net: NeuralNet, **kwargs: object) -> None:
        for _, parameter in net.get_all_learnable_params():
            distributed.broadcast(parameter.data, src=0)

    def on_epoch_begin(self, net: NeuralNet, **kwargs: object) -> None:
        seeds = np.random.SeedSequence([net.seed_, net.n_steps_, distributed.get_rank()])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        if net.schedule_.shared_seconds is None:
            net.schedule_.shared_seconds = 0.0

    def on_grad_computed(self, net: NeuralNet, named_parameters: Any, **kwargs: object) -> None:
        """Average the gradients in one message.

        The message also carries the elapsed time, which sets the learning rate under `max_time`.
        """
        parameters = [each for _, each in named_parameters if each.requires_grad]
        pieces = [torch.zeros_like(each) if each.grad is None else each.grad for each in parameters]
        clock = pieces[0].new_full((1,), net.schedule_.elapsed_seconds)
        message = torch.cat([*(piece.flatten() for piece in pieces), clock])
        distributed.all_reduce(message)
        message /= distributed.get_world_size()
        means = message[:-1].split([piece.numel() for piece in pieces])
        for parameter, mean in zip(parameters, means, strict=True):
            parameter.grad = mean.view_as(parameter)
        if net.max_time is not None:
            net.schedule_.shared_seconds = float(message[-1])


class _DivergedElsewhere(FloatingPointError):
    """The error that a worker raises when another worker's loss is not finite."""


def _any_worker(net: NeuralNet, *votes: bool) -> list[bool]:
    """Return, for each vote, whether any worker cast it as True. Every worker must call this."""
    counts = torch.tensor(votes, dtype=torch.int32, device=net.device_)
    distributed.all_reduce(counts)
    return counts.bool().tolist()


class ReportedCheckpoint(Checkpoint):
    """A checkpoint that hands the first worker's state to Ray Train.

    It does so every `interval` seconds, and at the end of the training.
    """

    def __init__(self, folder: Path, interval: float) -> None:
        super().__init__(folder / CHECKPOINT_FILE)
        self.interval, self.last_saved = interval, monotonic()

    def save(self, net: NeuralNet, dataset: Any) -> None:
        # Clocks and held-out losses differ between machines, so any worker decides for all.
        is_due = monotonic() - self.last_saved >= self.interval
        is_finished, is_due, has_diverged = _any_worker(
            net, net.schedule_.is_finished, is_due, False
        )
        if has_diverged:
            raise _DivergedElsewhere(divergence_message(net))
        if is_finished:
            net.schedule_.finish()
        if not (is_finished or is_due):
            return
        saved = None
        if distributed.get_rank() == 0:
            super().save(net, dataset)
            saved = ray.train.Checkpoint.from_directory(self.file.parent)
        ray.train.report({"n_steps": net.n_steps_, "precision": net.precision_}, saved)
        self.last_saved = monotonic()


def train_worker(job: dict[str, Any]) -> FloatingPointError | None:
    """Train this worker's copy of the net, from the last checkpoint if there is one.

    A divergence is returned and not raised, because Ray would retry it, and it would come again.
    """
    rank = distributed.get_rank()
    net, rows, stream = ray.get(job["inputs"])
    net.set_params(callbacks=[AverageGradients()], verbose=net.verbose if rank == 0 else 0)
    with TemporaryDirectory() as folder:
        if latest := ray.train.get_checkpoint():
            with latest.as_directory() as saved:
                shutil.copy(Path(saved, CHECKPOINT_FILE), folder)
        checkpoint = ReportedCheckpoint(Path(folder), job["checkpoint_interval"])
        try:
            net.fit(rows, checkpoint=checkpoint, stream=stream and replace(stream, rank=rank))
        except FloatingPointError as error:
            if not isinstance(error, _DivergedElsewhere):
                _any_worker(net, False, False, True)  # the others wait for this vote in `save`
            return FloatingPointError(*error.args)
    return None
