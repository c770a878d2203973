"""Running a function on each part of some Parquet files, as the tasks of a Ray Dataset."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayTaskError

from tabular_pretrain.tables.parquet.files import Segment

Block = dict[str, np.ndarray]
ROWS_PER_TASK = 2**19  # enough to outweigh a task's start, and little to redo if it fails


def map_parts(
    function: Callable[[int, Segment], Iterator[Block]], parts: list[Segment], use_gpu: bool = False
) -> ray.data.Dataset:
    """Return a Dataset of the blocks that `function(number, part)` yields for each part.

    Ray's own Parquet reader would not follow this library's rules for types, nor name a faulty
    file.
    """
    stored = ray.put((function, parts))

    def task(batch: Any) -> Iterator[Block]:
        function, parts = ray.get(stored)
        for number in batch["id"].tolist():
            yield from function(number, parts[number])

    numbers = ray.data.range(len(parts), override_num_blocks=len(parts))
    numbers.context.enable_progress_bars = False
    return numbers.map_batches(task, batch_size=None, num_gpus=1 if use_gpu else None)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Re-raise a task's ValueError as a plain one, without Ray's wrapping."""
    try:
        yield
    except RayTaskError as error:
        if isinstance(error.cause, ValueError):
            raise ValueError(str(error.cause)) from error
        raise
