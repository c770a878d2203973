"""Starting or joining Ray for the length of one call."""

import logging
import os
import random
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import ray


@contextmanager
def connected(address: str | None, verbose: bool) -> Iterator[bool]:
    """Yield whether this Ray was started for us. A connection of the caller's is left open."""
    was_connected = ray.is_initialized()
    if was_connected and address is not None:
        raise ValueError(
            f"This process is already connected to Ray. Leave out address={address!r} to use that "
            "connection, or call ray.shutdown() first."
        )
    is_ours = not was_connected and address in (None, "local")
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
