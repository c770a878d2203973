"""Type aliases for the arguments that users pass."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from joblib import Memory
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

TableLike: TypeAlias = pd.DataFrame | np.ndarray | Sequence[object] | Mapping[str, object]
# Labels, weights or groups, with one entry for each row.
Vector: TypeAlias = pd.Series | np.ndarray | Sequence[object]
Columns: TypeAlias = Iterable[object]  # names, positions or a mask
FilePath: TypeAlias = str | os.PathLike[str]
Cache: TypeAlias = FilePath | Memory
Seed: TypeAlias = int | np.random.RandomState | None
Splitter: TypeAlias = str | int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]]
