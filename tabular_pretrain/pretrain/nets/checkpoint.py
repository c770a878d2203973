"""Saving a net's training after each epoch, and resuming it from there."""

import json
import math
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch
from skorch import NeuralNet
from skorch.history import History
from torch import Tensor

from ..._version import __version__
from ...support.files import replacing
from ..layers.devices import seeded
from .callbacks import HeldOutStopping

_STOPPING_STATE = ("best_loss_", "n_epochs_without_gain_", "best_weights_")
# An array is identified by this many random sums. A change to it will almost surely move one.
_SKETCH_SIZE = 8
# The relative change of a sketch that counts as rounding. Machines differ by less, data by more.
_SKETCH_TOLERANCE = 1e-4
# The same for an encoder's output, which a GPU may compute with only 10 bits of precision.
_OUTPUT_TOLERANCE = 1e-2


def other_fit_error(folder: Path) -> ValueError:
    """Return the error for a folder whose checkpoints this fit cannot resume."""
    return ValueError(
        f"The checkpoint in {folder} is from other data or parameters, or from another release. "
        "Delete that folder, or name another."
    )


class Checkpoint:
    """The file in which one net keeps its training.

    Each epoch has its own seed, so a resumed fit repeats an unbroken one exactly.

    `identity` lists the arrays and plain values that tell this fit from others. Plain values must
    match exactly. Arrays need match only up to rounding, because computed numbers differ in their
    last digits between machines.
    """

    def __init__(self, file: Path, identity: Sequence[object] = ()) -> None:
        exact = [each.shape if isinstance(each, np.ndarray) else each for each in identity]
        self.file = file
        self.key = joblib.hash(repr((__version__, exact)))
        self.sketches = [_sketch(each) for each in identity if isinstance(each, np.ndarray)]

    def save(self, net: NeuralNet, dataset: Any) -> None:
        """Replace the file with the net's present state."""
        state = {
            "key": self.key,
            "sketches": self.sketches,
            "parts": [part.state_dict() for part in _trained_parts(net)],
            "probe_output": _probe_output(net),
            "history": json.dumps(net.history.to_list()),
            "n_steps": net.n_steps_,
            "max_steps": net.schedule_.max_steps,
            "is_finished": net.schedule_.is_finished,
            "stopping": {name: getattr(_stopping_callback(net), name) for name in _STOPPING_STATE},
            "task": net.task_state(dataset),
        }
        with replacing(self.file) as file:
            torch.save(state, file)

    def resume(self, net: NeuralNet, dataset: Any) -> None:
        """Put the saved state into the net, if the file exists. Raise if it is another fit's."""
        if not self.file.exists():
            return
        state = self._read()
        if not self._is_of_this_fit(state):
            raise other_fit_error(self.file.parent)
        for part, saved in zip(_trained_parts(net), state["parts"], strict=True):
            try:
                part.load_state_dict(saved)
            except RuntimeError as error:  # the weights have other names or shapes
                raise other_fit_error(self.file.parent) from error
        expected = state["probe_output"]
        if (_probe_output(net) - expected).norm() > _OUTPUT_TOLERANCE * expected.norm():
            raise other_fit_error(self.file.parent)
        net.history = History(json.loads(state["history"]))
        net.n_steps_ = net.schedule_.n_steps = state["n_steps"]
        net.schedule_.max_steps = state["max_steps"]
        if state["is_finished"]:
            net.schedule_.finish()
        _stopping_callback(net).__dict__.update(state["stopping"])
        net.set_task_state(dataset, state["task"])

    def _is_of_this_fit(self, state: Any) -> bool:
        if not isinstance(state, dict) or state.get("key") != self.key:
            return False
        return all(
            math.dist(old, new) <= _SKETCH_TOLERANCE * math.hypot(*new)
            for old, new in zip(state["sketches"], self.sketches, strict=True)
        )

    def _read(self) -> Any:
        try:
            with zipfile.ZipFile(self.file) as archive:  # torch writes checksums, but reads none
                if member := archive.testzip():
                    raise zipfile.BadZipFile(member)
            return torch.load(self.file, map_location="cpu", weights_only=True)
        except Exception as error:  # torch has no single type of error for a bad file
            raise ValueError(f"The checkpoint {self.file} is damaged. Delete it.") from error


def _sketch(array: np.ndarray) -> list[float]:
    """Return a few random sums of the entries, which rounding hardly moves and other changes do."""
    random = np.random.RandomState(0)  # numpy keeps its draws the same in every version
    table = array[:, None] if array.ndim == 1 else array
    sums = table @ random.normal(size=(table.shape[1], _SKETCH_SIZE)).astype(np.float32)
    return [float(random.normal(size=len(each)) @ each) for each in sums.T]


@torch.no_grad()
def _probe_output(net: NeuralNet) -> Tensor:
    """Return the encoder's output for fixed inputs, by which an edit of its code is noticed."""
    units = np.random.RandomState(0).normal(size=(_SKETCH_SIZE, net.module_.inputs.n_units))
    with seeded(0, net.device_):
        output = net.module_.eval().encoder(torch.tensor(units).float().to(net.device_))
    return output.cpu()


def _trained_parts(net: NeuralNet) -> list[Any]:
    return [net.module_, net.heads_, net.optimizer_]


def _stopping_callback(net: NeuralNet) -> HeldOutStopping:
    return next(each for _, each in net.callbacks_ if isinstance(each, HeldOutStopping))
