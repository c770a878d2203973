"""The one owner of what held-out rows showed."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
import pandas as pd

from ..saving.parts import Key, Part
from ..targets.conformal import Misses
from ..targets.difficulty import Difficulty
from ..targets.scale import QuantityScale
from ..targets.scores import COLUMNS, score_classes, score_quantities


class Judged(NamedTuple):
    """The held-out rows, of which a splitter may repeat some."""

    positions: np.ndarray  # among the labelled rows
    n_labeled: int
    weights: np.ndarray
    groups: np.ndarray | None = None

    def firsts(self) -> tuple["Judged", np.ndarray]:
        """Each row once, and where it stood. A row held out again is no further evidence."""
        kept = np.unique(self.positions, return_index=True)[1]
        groups = None if self.groups is None else self.groups[kept]
        return Judged(self.positions[kept], self.n_labeled, self.weights[kept], groups), kept

    def spread(self, values: np.ndarray) -> np.ndarray:
        whole = np.full((self.n_labeled, *values.shape[1:]), np.nan)
        whole[self.positions] = values
        return whole


@dataclass(frozen=True)
class HeldOut(Part, kind="held_out"):
    predictions: Annotated[np.ndarray, Key("predictions")]
    scores: Annotated[dict[str, np.ndarray], Key("scores")]
    misses: Annotated[Misses, Key("misses")]
    difficulty: Annotated[Difficulty | None, Key("difficulty")] = None
    limits: Annotated[tuple[float, float], Key("limits")] = (-np.inf, np.inf)

    @classmethod
    def of_classes(cls, judged: Judged, probabilities: np.ndarray, classes: np.ndarray) -> Self:
        judged, kept = judged.firsts()
        probabilities, classes = probabilities[kept], classes[kept]
        return cls(
            judged.spread(probabilities),
            score_classes(probabilities, classes, judged.weights, judged.groups),
            Misses.of(-probabilities[np.arange(len(classes)), classes], judged.weights),
        )

    @classmethod
    def of_quantities(
        cls,
        judged: Judged,
        scores: np.ndarray,
        units: np.ndarray,
        truth: np.ndarray,
        scale: QuantityScale,
    ) -> Self:
        """`scores` are on `scale`, and `units` are the rows as the network reads them."""
        judged, kept = judged.firsts()
        scores, truth = scores[kept], truth[kept]
        predicted, misses = scale.inverse(scores), (scale.forward(truth) - scores)[:, 0]
        difficulty, left_out = Difficulty.fit(units[kept], scores, misses)
        return cls(
            judged.spread(predicted),
            score_quantities(predicted, truth, judged.weights, judged.groups),
            Misses.of(misses / left_out, judged.weights),
            difficulty,
            (0.0 if (truth >= 0).all() else -np.inf, 0.0 if (truth <= 0).all() else np.inf),
        )

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.scores.values()), list(self.scores), list(COLUMNS))

    def sets(self, probabilities: np.ndarray, coverage: float) -> np.ndarray:
        self.misses.check(coverage, n_sides=1)
        least = np.minimum(-self.misses.bound(coverage), probabilities.max(axis=1, keepdims=True))
        return probabilities >= least

    def intervals(
        self, scores: np.ndarray, units: np.ndarray, scale: QuantityScale, coverage: float
    ) -> np.ndarray:
        assert self.difficulty is not None
        self.misses.check(coverage, n_sides=2)
        reach = np.outer(self.difficulty(units, scores), self.misses.bounds(coverage))
        ends = np.sort(scale.backward(scores.clip(*scale.limits) + reach), axis=1)
        return ends.clip(*self.limits)
