"""Finding how far a fit's labels reach, and telling the user."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from torch import Tensor, nn

from ..model.attribution import Model, sensitivities
from ..model.discriminator import share_missed_by_chance
from ..model.label_support import LabelSupport, columns_with_an_effect, untested_columns
from ..model.targets.target import Target
from ..support.parts import Key, Part
from ..support.slicing import shuffled
from ..support.threads import at_most_threads
from ..tables.drift import Rows
from ..tables.front_end import FrontEnd
from .differences import warn_of_the_gap
from .ensemble import Ensemble

_CELLS_TO_PROBE, _FEWEST_TO_PROBE = 8192, 32  # each cell costs one prediction
_FEWEST_BEYOND = 10  # rows; fewer are outliers, and no part of a pool
_MATERIAL_SHARE = 0.1  # of the pool: enough to move a score beyond its interval


@dataclass(frozen=True)
class FoundReach(Part, kind="found_reach"):
    reach: Annotated[LabelSupport | None, Key("reach")]  # None if no column matters
    share_like_labeled: Annotated[float, Key("share_like_labeled")]
    leaves_a_gap: Annotated[bool, Key("leaves_a_gap")] = False  # of which the fit warned
    # The labels' mean, if they are no fair sample of the pool.
    label_bias: Annotated[np.ndarray | None, Key("label_bias")] = None

    def doubts(self, rows: np.ndarray) -> np.ndarray:
        """(n, 1), of compact rows."""
        return np.zeros((len(rows), 1)) if self.reach is None else self.reach.doubts(rows)


class Predictions(nn.Module):
    """From a row's numbers, through a model's scores and the doubt in them, to its prediction."""

    def __init__(self, scores: nn.Module, found: FoundReach | None, target: Target) -> None:
        super().__init__()
        self.scores, self.target = scores, target
        self.reach = found.reach if found and target.is_categorical else None
        self.bias = found.label_bias if found else None

    def forward(self, numbers: Tensor) -> Tensor:
        scores = self.scores(numbers)
        if self.reach is not None:
            scores = self.target.doubted(scores, self.reach(numbers), self.bias)
        return self.target.link(scores)


def find_reach(
    scores_of: Model, ensemble: Ensemble, X: pd.DataFrame, front_end: FrontEnd
) -> FoundReach:
    """Warn if much of the pool lies beyond it. `scores_of` is the fitted model, on compact rows."""
    data, layout = ensemble.data, front_end.layout
    labeled, pool, groups = data.rows.compact, data.pool.compact, data.folds.groups
    with at_most_threads(1):
        if not (matters := _columns_that_matter(scores_of, ensemble, front_end)).any():
            return FoundReach(None, 1.0 if len(pool) else np.nan)
        reach = LabelSupport(labeled, pool, layout, matters, groups)
        is_beyond = reach.doubts(pool)[:, 0] > 0
    share = float(is_beyond.mean()) if len(pool) else np.nan
    n_independent = len(labeled if groups is None else np.unique(groups))
    is_biased = reach.discriminator is not None or (
        share >= max(share_missed_by_chance(n_independent), _MATERIAL_SHARE)
        and is_beyond.sum() >= _FEWEST_BEYOND
    )
    if leaves_a_gap := is_biased and share >= _MATERIAL_SHARE:
        assert data.pool_frame is not None
        beyond = Rows(data.pool_frame[is_beyond], pool[is_beyond])
        warn_of_the_gap(Rows(X, labeled[: len(X)]), beyond, share, layout, reach.columns)
    return FoundReach(reach, 1 - share, bool(leaves_a_gap), data.prior if is_biased else None)


def _columns_that_matter(scores_of: Model, ensemble: Ensemble, front_end: FrontEnd) -> np.ndarray:
    data, layout, target = ensemble.data, front_end.layout, ensemble.data.target
    sample = data.rows.compact[shuffled(len(data.rows), _CELLS_TO_PROBE)]
    probed = sample[: max(_CELLS_TO_PROBE // len(layout.columns), _FEWEST_TO_PROBE)]
    moves = sensitivities(
        lambda x: target.contrasts(scores_of(x)), probed, np.array(layout.sources)
    )
    error = target.noise(ensemble.loss) / data.folds.n_train**0.5
    dates = front_end.drift.moving if front_end.drift else []
    untested = untested_columns(sample, data.pool.compact, layout, dates)
    return columns_with_an_effect(moves, error) | untested
