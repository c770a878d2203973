"""The windows of a pool on disk, read by Ray Data and dealt out among the workers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import ray

from tabular_pretrain.tables.parquet.files import Part
from tabular_pretrain.tables.parquet.pool import ParquetStream, PartEncoder

from .parts import ROWS_PER_TASK, Block, map_parts, plain_errors

_MAX_PASSES = 4  # windows overlap, and by then they hold 98% of the rows


@dataclass(frozen=True)
class WorkerStream:
    """A `nets.stream.Stream` of every `n_workers`-th row of the windows."""

    windows: list[list[Any]]  # for each, references to its blocks
    n_leading: int
    span: int
    n_workers: int
    rank: int = 0

    def window(self, number: int, n_rows: int) -> np.ndarray:
        blocks = ray.get(self.windows[number % len(self.windows)])
        blocks.sort(key=lambda block: block["order"][0])  # tasks end in any order
        share = np.concatenate([block["rows"][self.rank :: self.n_workers] for block in blocks])
        return share if len(share) > 1 else np.concatenate([block["rows"] for block in blocks])


def read_windows(stream: ParquetStream, n_to_train: int, n_workers: int) -> WorkerStream | None:
    """Read what one process would train on, up to `_MAX_PASSES` times the pool.

    It is read before the training starts, so that the workers may have all of the CPUs.
    """
    n_in_pool = stream.pool.files.n_rows
    n_passes = 1 if stream.span == n_in_pool else _MAX_PASSES
    n_rows = min(n_to_train - stream.n_leading, n_passes * n_in_pool)
    if n_rows <= 0:
        return None
    windows = []
    for number in range(math.ceil(n_rows / stream.span)):
        n_left = n_to_train - stream.n_leading - number * stream.span
        parts = stream.parts_of(number, min(n_left, stream.span), ROWS_PER_TASK)
        with plain_errors():
            blocks = map_parts(partial(_read, stream.encode), parts).materialize()
        windows.append(blocks.to_numpy_refs())
    return WorkerStream(windows, stream.n_leading // n_workers, stream.span // n_workers, n_workers)


def _read(encode: PartEncoder, number: int, part: Part) -> Iterator[Block]:
    rows = np.concatenate(list(encode(part)))
    yield {"rows": rows, "order": (number << 40) + np.arange(len(rows))}
