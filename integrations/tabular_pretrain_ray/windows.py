"""Reading the windows of a pool on disk with Ray Data, and dividing them among the workers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import ray

from tabular_pretrain.tables.parquet.files import Segment
from tabular_pretrain.tables.stream import ParquetStream, SegmentEncoder

from .parts import ROWS_PER_TASK, Block, map_parts, plain_errors

# Random windows overlap, but after this many passes they have covered 98% of the pool's rows.
_MAX_PASSES = 4


@dataclass(frozen=True)
class WorkerStream:
    """The `Stream` of one worker, which holds every `n_workers`-th row of each window."""

    windows: list[list[Any]]  # for each window, Ray's references to its blocks
    n_leading: int
    span: int
    n_workers: int
    rank: int = 0

    def window(self, number: int, n_rows: int) -> np.ndarray:
        """Return this worker's rows of a window, or all of them if its share is under two rows."""
        blocks = ray.get(self.windows[number % len(self.windows)])
        blocks.sort(key=lambda block: block["order"][0])  # tasks end in any order
        share = np.concatenate([block["rows"][self.rank :: self.n_workers] for block in blocks])
        return share if len(share) > 1 else np.concatenate([block["rows"] for block in blocks])


def read_windows(stream: ParquetStream, n_to_train: int, n_workers: int) -> WorkerStream | None:
    """Read the windows that one process would train on, up to `_MAX_PASSES` times the pool.

    They are read before the training starts, so that the workers may have all of the CPUs. The
    result is None if the sample in memory covers all `n_to_train` rows.
    """
    n_in_pool = len(stream.pool)
    n_passes = 1 if stream.span == n_in_pool else _MAX_PASSES
    n_rows = min(n_to_train - stream.n_leading, n_passes * n_in_pool)
    if n_rows <= 0:
        return None
    windows = []
    for number in range(math.ceil(n_rows / stream.span)):
        n_left = n_to_train - stream.n_leading - number * stream.span
        parts = stream.segments_of(number, min(n_left, stream.span), ROWS_PER_TASK)
        with plain_errors():
            blocks = map_parts(partial(_read_part, stream.encode), parts).materialize()
        windows.append(blocks.to_numpy_refs())
    return WorkerStream(windows, stream.n_leading // n_workers, stream.span // n_workers, n_workers)


def _read_part(encode: SegmentEncoder, number: int, part: Segment) -> Iterator[Block]:
    """Yield the encoded rows of one part, with keys that sort them back into order."""
    rows = np.concatenate(list(encode(part)))
    yield {"rows": rows, "order": (number << 40) + np.arange(len(rows))}
