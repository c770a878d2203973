"""Durations and times of day. They share the step of numbers, as seconds."""

import numpy as np
import pandas as pd

from ..cells import durations
from ..cells.complaints import Complaint
from ..cells.distinct import Cells, Notation
from .numbers import NumberScaler
from .reading import Evidence, Parsed, Reading


class Duration(Reading):
    name, steps = "duration", (NumberScaler,)

    @classmethod
    def of_dtype(cls, column: pd.Series) -> Reading | None:
        return cls(durations.THREE_PARTS) if column.dtype.kind == "m" else None

    @classmethod
    def of_cells(cls, column: Evidence) -> Reading | None:
        strays = column.strays(lambda text: not np.isnan(durations.seconds_in(text)))
        if strays is None:
            return None
        form = durations.duration_form([text for text in column.cells if text not in strays])
        return cls(form, Notation(tuple(sorted(strays)))) if form else None

    def parse(
        self, column: pd.Series, cells: Cells, n_labeled: int, complaints: list[Complaint]
    ) -> Parsed | None:
        if self.form in (durations.TWO_PARTS, durations.MINUTES):
            return None  # a timedelta would claim to know their unit
        seconds = durations.read_seconds(column, self.form, self.notation, complaints)
        return pd.to_timedelta(seconds, "s").array

    def details(self) -> list[str]:
        return ["time of day"] if self.form == durations.TIME_OF_DAY else []
