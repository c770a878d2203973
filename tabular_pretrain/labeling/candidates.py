"""The rows that `rows_to_label` chooses among: a sample of the distinct unlabelled ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from ..learn.pool_weights import neighbor_distances
from ..learn.training_set import FeatureRows
from ..pretrain.encoder import FittedEncoder
from ..tables.frames import Schema, renamed
from ..tables.hashing import row_hashes
from ..tables.rows import concatenate
from ..tables.source import Source
from ..tables.table import refuse_label_column

CALLER = "rows_to_label"  # for messages

_N_CANDIDATES = 10_000  # with this many, a round takes seconds
_N_CANDIDATES_OF_A_SEARCH = 40_000  # a rare class needs more, since few of them hold it
_CANDIDATES_FOR_EACH_ROW = 2  # so that even a large batch has a choice
_MAX_CELLS = 2**25  # bounds the memory of the search for distinct rows
_N_LANDMARKS = 1500  # the rows to which distances are first measured, which keeps that quick
_N_NEIGHBORS = 5  # a cluster of five rows is no outlier
_N_AXES = 16  # further principal components would mostly add noise to a distance
_N_ROWS_FOR_AXES = 3000  # enough to estimate those
_FENCE = 3.0  # interquartile ranges above the third quartile, which is Tukey's "far out"
_LEAST_FENCE = 1.1  # as a factor on the third quartile, for distances that hardly vary
_MOST_EXTRA_MISSING = 0.5  # as a share of the columns, beyond what the median row lacks


@dataclass(frozen=True)
class Candidates:
    """The rows that may be chosen, together with the labelled ones.

    Attributes
    ----------
    positions : array of shape (n_candidates,)
        Where they are in X. Their order is random.
    counts : array of shape (n_candidates,)
        How often each came in the sample, since its copies are left out.
    is_junk : bool array of shape (n_candidates,)
        Which of them are outliers or nearly blank.
    rows : FeatureRows
        The candidates, and then the labelled rows.
    """

    positions: np.ndarray
    counts: np.ndarray
    is_junk: np.ndarray
    rows: FeatureRows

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
        """Return coordinates for `rows`, with a total variance of 1.

        Half of it is in the encoder's features, and half in the columns' principal components.
        """
        sample = np.flatnonzero(~self.is_junk)[:_N_ROWS_FOR_AXES]
        plain = self.rows.plain - self.rows.plain[sample].mean(axis=0)
        axes = randomized_svd(plain[sample], _N_AXES, random_state=0)[2]
        views = [plain @ axes.T, self.rows.features]
        sizes = [float(2 * view[sample].var(axis=0).sum()) ** 0.5 or 1 for view in views]
        return np.hstack([view / size for view, size in zip(views, sizes, strict=True)])


def draw_candidates(
    source: Source,
    labels: pd.Series,
    excluded: np.ndarray,
    encoder: FittedEncoder,
    n_rows: int,
    seed: int,
    is_search: bool,
) -> Candidates:
    """Return enough candidates to choose `n_rows` from, or as many as can be found.

    `labels` are indexed by position, and `excluded` holds positions. A search for a rare class
    gets more rows, and does not count outliers as junk, since they may be that class.
    """
    front_end, schema = encoder.front_end, encoder.schema
    known = _take(source, labels.index.to_numpy(), schema)
    # An identifier, which the front end leaves out, does not make a copy another row.
    used = known.columns.difference(front_end.unused_columns, sort=False)
    n_wanted = max(_N_CANDIDATES, _CANDIDATES_FOR_EACH_ROW * n_rows)
    if is_search:
        n_wanted = max(
            n_wanted, min(_N_CANDIDATES_OF_A_SEARCH, _MAX_CELLS // 4 // len(schema.names))
        )
    n_drawn, n_free = n_wanted + len(labels), len(source) - len(excluded)
    while True:
        drawn = _shuffled_draw(source, n_drawn * len(source) // max(n_free, 1), seed)
        frame = _take(source, drawn[~np.isin(drawn, excluded)], schema)
        firsts, counts = _new_rows(frame[used], known[used])
        is_exhausted = n_drawn >= n_free or 4 * n_drawn * frame.shape[1] > _MAX_CELLS
        if len(firsts) >= _CANDIDATES_FOR_EACH_ROW * n_rows or is_exhausted:
            break
        n_drawn *= 4
    frame, counts = frame.iloc[firsts[:n_wanted]], counts[:n_wanted]
    refuse_label_column(known, labels, frame)
    both = concatenate([front_end.encode(frame), front_end.encode(known)])
    rows = FeatureRows.from_rows(both, encoder.for_a_linear_model(both.values))
    rows = rows.precomputed() if len(rows) else rows
    is_junk = _is_mostly_blank(frame[used])
    if not is_search:
        is_junk |= _is_isolated(rows.plain, len(frame))
    return Candidates(frame.index.to_numpy(), counts, is_junk, rows)


def random_rows(source: Source, schema: Schema, n_rows: int, seed: int) -> pd.DataFrame:
    """Return up to `n_rows` random rows in random order, with the columns of `schema`."""
    return _take(source, _shuffled_draw(source, n_rows, seed), schema)


def _shuffled_draw(source: Source, n_rows: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(source.draw(n_rows, seed))


def _take(source: Source, positions: np.ndarray, schema: Schema) -> pd.DataFrame:
    """Return the rows at `positions` with the columns of `schema`, indexed by position."""
    if not len(positions):
        return renamed(pd.DataFrame(np.empty((0, len(schema.names))), positions), schema.names)
    frame = source.take(positions)
    # An array's columns have only made-up names, so they must be matched by position.
    table = frame if source.names else frame.to_numpy()
    return schema.align(table, "X", CALLER).set_axis(positions)


def _new_rows(frame: pd.DataFrame, known: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the first position and the count of each distinct row that `known` lacks."""
    numbers = pd.factorize(np.r_[row_hashes(known), row_hashes(frame)])[0]
    _, firsts, counts = np.unique(numbers, return_index=True, return_counts=True)
    is_new = firsts >= len(known)
    return firsts[is_new] - len(known), counts[is_new]


def _is_mostly_blank(frame: pd.DataFrame) -> np.ndarray:
    shares = frame.isna().to_numpy().mean(axis=1)
    return shares > np.median(shares) + _MOST_EXTRA_MISSING if len(shares) else np.zeros(0, bool)


def _is_isolated(points: np.ndarray, n_rows: int) -> np.ndarray:
    """Return which of the first `n_rows` points have only far neighbours."""
    if n_rows <= 4 * _N_NEIGHBORS:
        return np.zeros(n_rows, bool)
    rank = _N_NEIGHBORS + 1  # a row is its own nearest neighbour
    distances = neighbor_distances(points[:n_rows], points[:_N_LANDMARKS], rank)
    first, third = np.quantile(distances, [0.25, 0.75])
    fence = max(third + _FENCE * (third - first), _LEAST_FENCE * third)
    # A member of a small cluster, such as a rare class, may have close neighbours among all rows.
    if len(far := np.flatnonzero(distances > fence)):
        distances[far] = neighbor_distances(points[far], points, rank)
    return distances > fence
