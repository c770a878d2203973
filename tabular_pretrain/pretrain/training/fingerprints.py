"""What tells one fit of a net from another."""

import functools
import hashlib
import inspect
from pathlib import Path
from types import CodeType

import joblib
import numpy as np
import torch
from sklearn.base import clone
from torch import nn

from ..layers.hardware import has_native_bfloat16, resolve_device
from ..nets.encoder_net import EncoderNet
from .folder_claim import plain

_LIBRARIES = ("torch.", "tabular_pretrain.")
_SKETCH_SIZE = 8  # a change can hardly leave so many sums alone


def settings_of(net: EncoderNet, rows: np.ndarray, y: np.ndarray | None, with_weights: bool) -> str:
    """As text, because a pickle also records which equal strings are one object."""
    parameters = plain(net.get_params(deep=False)) | {"verbose": None, "device": None}
    parameters |= dict.fromkeys(net.computed_parameters)
    if net.encoder is not None:
        encoder = clone(net).initialize(rows, y).module_.encoder
        parameters["encoder"] = _describe(encoder, with_weights)
    return repr((type(net).__name__, sorted(parameters.items())))


def _describe(encoder: nn.Module, with_weights: bool) -> list[object]:
    """A module by its code, settings and first weights. Its pickle holds memory addresses."""
    bookkeeping = set(vars(nn.Module()))
    return [
        (
            [_content(each) for each in _own_methods(type(part))],
            repr(part),
            {name: _content(each) for name, each in vars(part).items() if name not in bookkeeping},
            [
                (each.requires_grad, with_weights and _content(each))
                for each in part.parameters(recurse=False)
            ],
            [with_weights and _content(each) for each in part.buffers(recurse=False)],
        )
        for part in encoder.modules()
    ]


def _own_methods(cls: type[nn.Module]) -> list[object]:
    """The user's only. Those of a library change with its version, and still do the same."""
    methods = filter(inspect.isfunction, [*vars(cls).values(), cls.forward])
    return [each for each in methods if not each.__module__.startswith(_LIBRARIES)]


def _content(value: object) -> str:
    if inspect.isfunction(value):
        value = value.__code__
    if isinstance(value, CodeType):  # without its file's path, which is another on another machine
        return repr((value.co_code, value.co_names, [*map(_content, value.co_consts)]))
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().numpy()
    return joblib.hash(value) if isinstance(value, bytes | np.ndarray) else repr(value)


def sketch_of(array: np.ndarray) -> list[float]:
    """A few random sums of the entries, which rounding hardly moves and any other change does."""
    random = np.random.RandomState(0)  # whose draws numpy keeps the same in every version
    table = array[:, None] if array.ndim == 1 else array
    sums = table @ random.normal(size=(table.shape[1], _SKETCH_SIZE)).astype(np.float32)
    return [float(random.normal(size=len(each)) @ each) for each in sums.T]


def environment_of(net: EncoderNet) -> tuple[object, ...]:
    """What changes a result beside the parameters and the rows, by more than rounding."""
    device = resolve_device(net.device)
    return source_digest(), str(torch.__version__), device, has_native_bfloat16(device)


@functools.cache
def source_digest() -> str:
    """The version is not enough: installs from git share one across commits."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
