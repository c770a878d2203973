"""Small jobs on several cores."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

from .thread_governor import ThreadGovernor

Result = TypeVar("Result")

_thread_pools = cache(ThreadpoolController)  # finding them takes longer than a small fit


def at_most_threads(n_threads: int | None) -> AbstractContextManager[object]:
    """For BLAS and OpenMP. None leaves them as they are."""
    return _thread_pools().limit(limits=n_threads)


def usable_threads() -> int:
    return 1 if ThreadGovernor.is_busy() else torch.get_num_threads()


def unless_busy() -> AbstractContextManager[object]:
    """One thread, if training has just found that more are slower."""
    return at_most_threads(1 if ThreadGovernor.is_busy() else None)


def side_by_side(jobs: Sequence[Callable[[], Result]], n_threads: int) -> list[Result]:
    """Each on one core, so that its result does not depend on `n_threads`."""
    if min(n_threads, len(jobs)) < 2:
        return [job() for job in jobs]
    openmp = _thread_pools().select(user_api="openmp")

    def keep_to_one_core() -> None:
        torch.get_num_threads()  # torch sets a new thread's count on first use
        openmp.limit(limits=1)  # OpenMP counts for each thread apart

    # scikit-learn swaps the warning filters, which threads may put back in the wrong order.
    with (
        warnings.catch_warnings(),
        ThreadPoolExecutor(n_threads, initializer=keep_to_one_core) as pool,
    ):
        return list(pool.map(lambda job: job(), jobs))
