"""The rows that may be chosen: a sample of the unlabelled ones, without copies or junk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from ..learn.pool_weights import neighbor_distances
from ..learn.training_set import FeatureRows
from ..pretrain.encoder import FittedEncoder
from ..tables.rows import concatenate
from .sources import Source

_N_CANDIDATES, _CANDIDATES_FOR_EACH_ROW = 10_000, 2  # a round takes seconds; room to choose
_MAX_CELLS = 2**25  # to search for distinct rows in
_N_LANDMARKS, _N_NEIGHBORS = 1500, 5  # a cluster of five rows is no outlier
_N_AXES, _N_TO_SCALE = 16, 3000  # main directions only; rows to estimate them
_FENCE = 3.0  # interquartile ranges above the third quartile: Tukey's "far out"
_MOST_EXTRA_GAPS = 0.5  # as a share of the columns, beyond the median row's


@dataclass(frozen=True)
class Candidates:
    positions: np.ndarray  # in X; in random order
    counts: np.ndarray  # how often each one came in the sample
    is_junk: np.ndarray
    rows: FeatureRows  # the candidates, then the labelled rows

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def unlabeled(self) -> FeatureRows:
        return self.rows[: len(self)]

    @property
    def labeled(self) -> FeatureRows:
        return self.rows[len(self) :]

    @cached_property
    def points(self) -> np.ndarray:
        """For `rows`, the encoder's features beside the columns' main axes, each half of it."""
        sample = np.flatnonzero(~self.is_junk)[:_N_TO_SCALE]
        plain = self.rows.plain - self.rows.plain[sample].mean(axis=0)
        axes = randomized_svd(plain[sample], _N_AXES, random_state=0)[2]
        views = [plain @ axes.T, self.rows.features]
        sizes = [float(2 * view[sample].var(axis=0).sum()) ** 0.5 or 1 for view in views]
        return np.hstack([view / size for view, size in zip(views, sizes, strict=True)])

    @classmethod
    def draw(
        cls,
        source: Source,
        labeled: np.ndarray,
        encoder: FittedEncoder,
        n_rows: int,
        seed: int,
        excluded: np.ndarray,
    ) -> Self:
        """At least `n_rows`, if that many can be found. `labeled` and `excluded` are positions."""
        front_end, known = encoder.front_end, source.take(labeled)
        # An identifier, which the front end leaves out, does not make a copy another row.
        used = known.columns.difference(front_end.unused_columns, sort=False)
        n_wanted = max(_N_CANDIDATES, _CANDIDATES_FOR_EACH_ROW * n_rows)
        n_drawn, n_free = n_wanted + len(labeled), len(source) - len(excluded)
        while True:
            drawn = source.draw(n_drawn * len(source) // max(n_free, 1), seed)
            frame = source.take(drawn[~np.isin(drawn, excluded)])
            firsts, counts = _new_rows(frame[used], known[used])
            is_exhausted = n_drawn >= n_free or 4 * n_drawn * frame.shape[1] > _MAX_CELLS
            if len(firsts) >= _CANDIDATES_FOR_EACH_ROW * n_rows or is_exhausted:
                break
            n_drawn *= 4
        frame, counts = frame.iloc[firsts[:n_wanted]], counts[:n_wanted]
        both = concatenate([front_end.encode(frame), front_end.encode(known)])
        rows = FeatureRows.from_rows(both, encoder.for_a_linear_model(both.values))
        rows = rows.precomputed() if len(rows) else rows
        is_junk = _is_mostly_blank(frame[used]) | _is_isolated(rows.plain, len(frame))
        return cls(frame.index.to_numpy(), counts, is_junk, rows)


def _new_rows(frame: pd.DataFrame, known: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row of `frame` that is not `known` first comes, and how often."""
    both = pd.concat([known, frame]) if len(known) else frame
    kinds = pd.factorize(pd.util.hash_pandas_object(both, index=False).to_numpy())[0]
    _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
    is_new = firsts >= len(known)
    return firsts[is_new] - len(known), counts[is_new]


def _is_mostly_blank(frame: pd.DataFrame) -> np.ndarray:
    gaps = frame.isna().to_numpy().mean(axis=1)
    return gaps > np.median(gaps) + _MOST_EXTRA_GAPS if len(gaps) else np.zeros(0, bool)


def _is_isolated(points: np.ndarray, n_rows: int) -> np.ndarray:
    """Which of the first points have only far neighbours. A rare class's cluster does not."""
    if n_rows <= 4 * _N_NEIGHBORS:
        return np.zeros(n_rows, bool)
    rank = _N_NEIGHBORS + 1  # a row is its own nearest
    distances = neighbor_distances(points[:n_rows], points[:_N_LANDMARKS], rank)
    first, third = np.quantile(distances, [0.25, 0.75])
    fence = max(third + _FENCE * (third - first), 1.1 * third)
    # Among all rows, a member of a small cluster has close neighbours after all.
    if len(far := np.flatnonzero(distances > fence)):
        distances[far] = neighbor_distances(points[far], points, rank)
    return distances > fence
