"""The cache behind the parameter `memory`, through which estimators share a result."""

import functools
import hashlib
import os
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TypeVar

import joblib
import sklearn
import torch
from filelock import FileLock

from ..support.types import Cache

Result = TypeVar("Result")


def computed_once(memory: Cache, key: object, compute: Callable[[], Result]) -> Result:
    """Return the result that `memory` holds for `key`, and call `compute` only if it has none.

    `key` must cover everything that the result depends on, except the code of this library, of
    scikit-learn and of torch. When several processes ask for the same key at once, one computes
    the result and the others wait for it.
    """
    if isinstance(memory, str | os.PathLike):
        memory = joblib.Memory(os.path.expanduser(memory), verbose=0)
    digest = joblib.hash((key, _source_digest(), sklearn.__version__, str(torch.__version__)))
    cached = memory.cache(_pickled_result, ignore=["compute"])
    lock: AbstractContextManager[object] = nullcontext()
    is_on_disk = isinstance(memory, joblib.Memory) and memory.location is not None
    if is_on_disk and not cached.check_call_in_cache(digest, compute):
        folder = Path(memory.location, "locks").expanduser()
        folder.mkdir(exist_ok=True)
        lock = FileLock(folder / f"{digest}.lock")
    with lock:
        return pickle.loads(cached(digest, compute))


def _pickled_result(digest: str, compute: Callable[[], object]) -> bytes:
    """Return the result as bytes, so that a Memory with `mmap_mode` cannot make it read-only."""
    return pickle.dumps(compute())


@functools.cache
def _source_digest() -> str:
    """Return a hash of this library's source, since installs from git share a version number."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
