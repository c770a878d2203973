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
    """Yield whether this Ray was started for us. A connection of the caller's is left open."""
    was_connected = ray.is_initialized()
    if was_connected and address is not None:
        raise ValueError(
            f"This process is already connected to Ray. Leave out address={address!r} to use that "
            "connection, or call ray.shutdown() first."
        )
    # Without an address, Ray would join whichever cluster was last started on this machine.
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    is_ours = not was_connected and address == "local"
    with _state_kept(), _quiet(verbose):
        if not was_connected:
            local = {"address": "local", "include_dashboard": False}
            options: dict = local if is_ours else {"address": address}
            ray.init(**options, logging_level=logging.WARNING, log_to_driver=verbose)
        try:
            yield is_ours
        finally:
            if not was_connected:
                ray.shutdown()


def check_resources(wanted: Mapping[str, float], is_ours: bool) -> None:
    """Ray would wait without end for resources that are not there."""
    present = ray.cluster_resources()
    for kind, amount in wanted.items():
        if amount > present.get(kind, 0):
            lack = f"The workers need {amount:g} {kind}s, but Ray has {present.get(kind, 0):g}."
            if is_ours:
                raise ValueError(f"{lack} Ask for fewer, or join a cluster with address=.")
            warn_the_caller(f"{lack} Waiting for the cluster to grow.")


@contextmanager
def _quiet(verbose: bool) -> Iterator[None]:
    logger = logging.getLogger("ray.data")
    level = logger.level
    logger.setLevel(level if verbose else logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def _state_kept() -> Iterator[None]:
    """Ray leaves its hooks behind, after which Ctrl-C and `breakpoint()` would no longer work."""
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
