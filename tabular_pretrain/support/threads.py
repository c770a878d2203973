"""Limiting the threads of numerical libraries, and running small jobs in parallel."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_thread_pools = cache(ThreadpoolController)  # finding them takes longer than a small fit


def at_most_threads(n_threads: int | None) -> AbstractContextManager[object]:
    """Return a context that limits the threads of BLAS and OpenMP. None leaves them as they are."""
    return _thread_pools().limit(limits=n_threads)


@contextmanager
def one_torch_thread(is_enabled: bool = True) -> Iterator[None]:
    """Run torch on one thread for a block, if `is_enabled`, and then restore its thread count."""
    n_threads = torch.get_num_threads()
    if not is_enabled or n_threads == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(n_threads)


def side_by_side(jobs: Sequence[Callable[[], Result]], n_threads: int) -> list[Result]:
    """Run the jobs on `n_threads` threads, and return their results in order.

    Jobs that run in parallel each get one OpenMP thread, so that they do not compete for cores.
    """
    if min(n_threads, len(jobs)) < 2:
        return [job() for job in jobs]
    openmp = _thread_pools().select(user_api="openmp")

    def keep_to_one_core() -> None:
        torch.get_num_threads()  # torch sets a new thread's count on first use
        openmp.limit(limits=1)  # OpenMP keeps a separate limit for each thread

    # scikit-learn swaps the warning filters, which threads may put back in the wrong order.
    with (
        warnings.catch_warnings(),
        ThreadPoolExecutor(n_threads, initializer=keep_to_one_core) as pool,
    ):
        return list(pool.map(lambda job: job(), jobs))
