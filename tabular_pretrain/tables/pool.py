"""The one form that unlabelled rows take after the door."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..support.deadline import Deadline
from .front_end import FrontEnd
from .parquet.pool import ParquetPool, ParquetStream, PartEncoder

CELLS_PER_SECOND = 100_000  # of `max_time`: about a tenth of what the front end can read


def drawn(frame: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    return frame.iloc[np.random.default_rng(0).choice(len(frame), n_rows, replace=False)]


@dataclass(frozen=True)
class Pool:
    frame: pd.DataFrame  # the rows of X without a label, then X_unlabeled or a sample of it
    on_disk: ParquetPool | None = None  # if `frame` has only a sample of it
    n_rows_on_disk: int = 0  # beside that sample; or in memory, but not drawn

    def __len__(self) -> int:
        return len(self.frame)

    def affordable(self, deadline: Deadline, most: int | None = None) -> Self:
        """As much of it as there is time to read."""
        per_second = CELLS_PER_SECOND / self.frame.shape[1]
        n_rows = deadline.affordable(per_second, 2000, len(self) if most is None else most)
        return self if n_rows >= len(self) else type(self)(drawn(self.frame, n_rows))

    def stream(self, front_end: FrontEnd, n_leading: int) -> ParquetStream | None:
        """What to train on after `n_leading` rows from memory."""
        if self.on_disk is None:
            return None
        return ParquetStream(self.on_disk, PartEncoder(self.on_disk.columns, front_end), n_leading)
