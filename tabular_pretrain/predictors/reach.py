"""Finding how far a fit's labels reach, and telling the user."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from torch import Tensor, nn

from ..explaining.attribution import sensitivities
from ..preprocessing.drift.check import Batch
from ..preprocessing.front_end import FrontEnd
from ..saving.parts import Key, Part
from ..support.threads import at_most_threads
from ..targets.target import Target
from ..teachers.rows import shuffled
from ..teachers.training_set import TrainingSet
from ..validation.differences import warn_of_the_gap
from ..validation.reach import Reach, columns_that_matter

_CELLS_TO_PROBE, _FEWEST_TO_PROBE = 8192, 32  # each cell costs one prediction
_MATERIAL_SHARE = 0.1  # of the pool: enough to move a score beyond its interval


@dataclass(frozen=True)
class FoundReach(Part, kind="found_reach"):
    reach: Annotated[Reach, Key("reach")]
    share_like_labeled: Annotated[float, Key("share_like_labeled")]
    # The labels' mean, if they are no fair sample of the pool.
    label_bias: Annotated[np.ndarray | None, Key("label_bias")]

    @property
    def leaves_a_gap(self) -> bool:
        return self.label_bias is not None and self.share_like_labeled <= 1 - _MATERIAL_SHARE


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
    scores_of: Callable[[np.ndarray], np.ndarray],
    data: TrainingSet,
    X: pd.DataFrame,
    front_end: FrontEnd,
) -> FoundReach:
    """Warn if much of the pool lies beyond it. `scores_of` is the fitted model, on compact rows."""
    labeled, pool, layout = data.rows.compact, data.pool.compact, front_end.layout
    probed = shuffled(len(labeled), max(_CELLS_TO_PROBE // len(layout.columns), _FEWEST_TO_PROBE))
    sources = np.array(layout.sources)
    dates = front_end.drift.moving if front_end.drift else []
    with at_most_threads(1):
        moves = sensitivities(
            lambda x: data.target.contrasts(scores_of(x)), labeled[probed], sources
        )
        matters = columns_that_matter(
            moves, labeled[shuffled(len(labeled), 2000)], pool, layout, dates
        )
        reach = Reach(labeled, pool, layout, matters, data.folds.groups)
        is_beyond = reach.doubts(pool)[:, 0] > 0
    share_beyond = float(is_beyond.mean()) if len(pool) else np.nan
    bias = None if reach.discriminator is None else data.prior
    if (found := FoundReach(reach, 1 - share_beyond, bias)).leaves_a_gap:
        assert data.pool_frame is not None
        beyond = Batch(data.pool_frame[is_beyond], pool[is_beyond])
        warn_of_the_gap(Batch(X, labeled[: len(X)]), beyond, share_beyond, layout, reach.columns)
    return found
