"""Sharing one fit of a net, or of a front end, between estimators, through `memory`."""

import os
import pickle
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TypeVar

import joblib
import sklearn
from torch import Tensor

from ...support.types import Cache
from ...support.warning import warn_the_caller
from ..nets.encoder_net import EncoderNet
from .fingerprints import source_digest
from .thread_lending import turn_to_train

Result = TypeVar("Result")


def _opened(memory: Cache) -> joblib.Memory:
    is_folder = isinstance(memory, str | os.PathLike)
    return joblib.Memory(os.path.expanduser(memory), verbose=0) if is_folder else memory


def computed_once(memory: Cache, key: object, compute: Callable[[], Result]) -> Result:
    """`compute` is not called if `memory` holds its result for `key`, undamaged."""
    cached = _opened(memory).cache(_pickled, ignore=["compute"])
    data, checksum = cached(joblib.hash((key, source_digest(), sklearn.__version__)), compute)
    return pickle.loads(data) if checksum == zlib.crc32(data) else compute()


def _pickled(key: str, compute: Callable[[], object]) -> tuple[bytes, int]:
    data = pickle.dumps(compute())
    return data, zlib.crc32(data)


def fit_once(memory: Cache, key: str, net: EncoderNet, fit: Callable[[], EncoderNet]) -> EncoderNet:
    """`fit` trains `net`, and is not called if `memory` has the result for `key`."""
    memory = _opened(memory)
    encoder, cached = net.encoder, memory.cache(_fit, ignore=["fit"])
    is_on_disk = isinstance(memory, joblib.Memory) and memory.location is not None
    is_new = is_on_disk and not cached.check_call_in_cache(key, fit)
    with turn_to_train(net, _turns_in(memory), key) if is_new else nullcontext():
        fitted, checksum = cached(key, fit)
    if checksum != _checksum(fitted):
        warn_the_caller("A net that `memory` holds is damaged. Training it again.")
        cached.call_and_shelve(key, fit).clear()
        fitted, _ = cached(key, fit)
    fitted.encoder, fitted.verbose, fitted.device = encoder, net.verbose, net.device
    fitted.callbacks = None
    return fitted.initialize_callbacks()


def _turns_in(memory: joblib.Memory) -> Path:
    return Path(memory.location, "turns").expanduser()


def _checksum(net: EncoderNet) -> str:
    """A pickle has none of its own."""
    tensors = [*net.module_.state_dict().values(), *net.heads_.state_dict().values()]
    return joblib.hash([each.cpu().numpy() for each in tensors if isinstance(each, Tensor)])


def _fit(key: str, fit: Callable[[], EncoderNet]) -> tuple[EncoderNet, str]:
    net = fit()
    net.encoder = None  # a lambda could not be stored
    return net, _checksum(net)
