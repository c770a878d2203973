"""Saving a net's training after each epoch, and going on from there."""

import json
import math
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from skorch import NeuralNet
from skorch.history import History

from ...support.files import replacing
from ..layers.encoder import MLP
from .callbacks import HeldOutStopping

_OF_STOPPING = ("best_loss_", "n_misses_", "best_weights_")
_ROUNDING = 1e-4  # more than machines differ by, and less than data do


def refusal(folder: Path) -> ValueError:
    return ValueError(
        f"The checkpoint in {folder} is from other data or parameters. Delete that folder, or "
        "name another."
    )


class Checkpoint:
    """Each epoch has its own seed, so a resumed fit repeats an unbroken one exactly.

    `key` stands for the net's parameters. `sketches` stand for its rows, up to rounding.
    """

    def __init__(self, file: Path, key: str, sketches: Sequence[list[float]] = ()) -> None:
        self.file, self.key, self.sketches = file, key, list(sketches)

    def save(self, net: NeuralNet, dataset: Any) -> None:
        state = {
            "key": self.key,
            "sketches": self.sketches,
            "parts": [part.state_dict() for part in _parts(net)],
            "history": json.dumps(net.history.to_list()),
            "n_steps": net.n_steps_,
            "max_steps": net.budget_.max_steps,
            "is_spent": net.budget_.is_spent,
            "stopping": {name: getattr(_stopping(net), name) for name in _OF_STOPPING},
            "task": net.task_state(dataset),
        }
        with replacing(self.file) as file:
            torch.save(state, file)

    def resume(self, net: NeuralNet, dataset: Any) -> None:
        if not self.file.exists():
            return
        state = self._read()
        if "sketches" in state:
            is_same_fit = state["key"] == self.key and all(
                math.dist(old, new) <= _ROUNDING * math.hypot(*new)
                for old, new in zip(state["sketches"], self.sketches, strict=True)
            )
        elif self.file.stem == "pretraining":
            is_same_fit = _has_same_inputs(net, state["parts"][0])
        else:
            return  # of version 0.1, and nothing in it tells which targets it had
        if not is_same_fit:
            raise refusal(self.file.parent)
        for part, saved in zip(_parts(net), state["parts"], strict=True):
            try:
                part.load_state_dict(saved)
            except RuntimeError as error:  # another release built another network
                raise refusal(self.file.parent) from error
        net.history = History(json.loads(state["history"]))
        net.n_steps_ = net.budget_.n_steps = state["n_steps"]
        net.budget_.max_steps = state.get("max_steps", net.budget_.max_steps)
        if state["is_spent"]:
            net.budget_.end()
        _stopping(net).__dict__.update(state["stopping"])
        net.set_task_state(dataset, state["task"])

    def _read(self) -> dict[str, Any]:
        try:
            with zipfile.ZipFile(self.file) as archive:  # torch writes checksums, but reads none
                if member := archive.testzip():
                    raise zipfile.BadZipFile(member)
            return torch.load(self.file, map_location="cpu", weights_only=True)
        except Exception as error:  # torch has no one type for this
            raise ValueError(f"The checkpoint {self.file} is damaged. Delete it.") from error


def _has_same_inputs(net: NeuralNet, saved: dict[str, torch.Tensor]) -> bool:
    """For a file of version 0.1, whose key cannot be made again.

    The folder's claim vouches for the tables and the settings, and the inputs' means and bins for
    how the rows were read. Nothing vouches for a user's encoder.
    """
    return isinstance(net.module_.encoder, MLP) and all(
        buffer.shape == saved[name].shape
        and torch.allclose(buffer.cpu().float(), saved[name].float(), _ROUNDING, _ROUNDING)
        for name, buffer in net.module_.inputs.named_buffers("inputs")
    )


def _parts(net: NeuralNet) -> list[Any]:
    return [net.module_, net.heads_, net.optimizer_]


def _stopping(net: NeuralNet) -> HeldOutStopping:
    return next(each for _, each in net.callbacks_ if isinstance(each, HeldOutStopping))
