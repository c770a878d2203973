"""Starting or joining Ray for the length of one call."""

import logging
import os
import random
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import ray

from tabular_pretrain.support.warning import warn_the_caller


@contextmanager
def connected(address: str | None, verbose: bool) -> Iterator[bool]:
    """Connect to Ray for a block, and yield whether a local Ray was started for this call.

    A connection that the caller had already opened is used, and is left open.
    """
    was_connected = ray.is_initialized()
    if was_connected and address is not None:
        raise ValueError(
            f"This process is already connected to Ray. Leave out address={address!r} to use that "
            "connection, or call ray.shutdown() first."
        )
    # Without an address, Ray would join whichever cluster was last started on this machine.
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    is_own_cluster = not was_connected and address == "local"
    with _global_state_restored(), _quiet(verbose):
        if not was_connected:
            local = {"address": "local", "include_dashboard": False}
            options: dict = local if is_own_cluster else {"address": address}
            ray.init(**options, logging_level=logging.WARNING, log_to_driver=verbose)
        try:
            yield is_own_cluster
        finally:
            if not was_connected:
                ray.shutdown()


def check_resources(wanted: Mapping[str, float], is_own_cluster: bool) -> None:
    """Raise if a Ray started for this call lacks the resources, and warn if another cluster does.

    Ray itself would wait for them without end.
    """
    present = ray.cluster_resources()
    for kind, amount in wanted.items():
        if amount > present.get(kind, 0):
            shortage = f"The workers need {amount:g} {kind}s, but Ray has {present.get(kind, 0):g}."
            if is_own_cluster:
                raise ValueError(f"{shortage} Ask for fewer, or join a cluster with address=.")
            warn_the_caller(f"{shortage} Waiting for the cluster to grow.")


@contextmanager
def _quiet(verbose: bool) -> Iterator[None]:
    """Silence the log of Ray Data for a block, unless `verbose`."""
    logger = logging.getLogger("ray.data")
    level = logger.level
    logger.setLevel(level if verbose else logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def _global_state_restored() -> Iterator[None]:
    """Restore the signal handlers, hooks and random state that Ray changes during a block.

    Otherwise Ctrl-C and `breakpoint()` would no longer work afterwards.
    """
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    hook, state, had_debugger = sys.excepthook, random.getstate(), "PYTHONBREAKPOINT" in os.environ
    try:
        yield
    finally:
        sys.excepthook = hook
        random.setstate(state)
        if not had_debugger:
            os.environ.pop("PYTHONBREAKPOINT", None)
        for number, handler in handlers.items():
            if handler is not None and threading.current_thread() is threading.main_thread():
                signal.signal(number, handler)
