"""From the parts of format 3 to those of format 4.

Up to format 3 a regressor had intervals, and no quantiles. Its conformal scores were residuals,
each divided by the size that a ridge regression expected of it.
"""

from dataclasses import dataclass
from typing import Annotated, Any, NoReturn

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from ...model.targets.conformal import ConformalScores
from ...model.targets.distribution import QuantileFunction, RowFacts
from ...model.targets.scale import QuantityScale
from ...support.parts import Key, NotRecordedError, Part, State


def upgrade(kind: str | None, state: State) -> tuple[str | None, State]:
    """Return a part's kind and state in format 4. The kind is None if it has no successor."""
    if kind in ("difficulty", "common_values"):
        return None, state
    if kind == "evaluation":
        old = [state.pop(key, None) for key in ("residual_scale", "limits", "common_values")]
        state["distribution"] = residual_intervals(*old)
    return kind, state


def residual_intervals(
    difficulty: State | None, limits: tuple[float, float] | None, common: State | None = None
) -> Any:
    """Return what stands in for a regressor's distribution. A classifier has none."""
    if difficulty is None:
        return None
    common = common or {"values": np.empty(0), "steps": np.empty(0)}
    return ResidualIntervals.from_state(difficulty | common | {"limits": limits})


@dataclass(frozen=True)
class ResidualIntervals(Part, kind="residual_intervals"):
    """Gives the intervals of an older file in place of a `Distribution`. It must never change."""

    # The ridge regression of a residual's square root, on the units and on ramps of the raw score.
    knots: Annotated[np.ndarray, Key("knots")]
    slopes: Annotated[np.ndarray, Key("slopes")]
    intercept: Annotated[float, Key("intercept")]
    limits: Annotated[tuple[float, float], Key("limits")]
    # An end that just misses a common value moves out to it. A step is 1 at either end of a count.
    values: Annotated[np.ndarray, Key("values")]
    steps: Annotated[np.ndarray, Key("steps")]

    def quantiles(self, *arguments: object) -> NoReturn:
        """Refuse, since the file says nothing of how likely a value such as zero is."""
        raise NotRecordedError(
            "This model was saved by a release that did not keep what quantiles need. Fit it "
            "again. Its predict_interval still works."
        )

    def interval(
        self, coverage: float, conformal: ConformalScores, scale: QuantityScale
    ) -> QuantileFunction:
        """Return the function that gives the two ends of each row's interval."""
        upper = (1 + coverage) / 2
        bounds = -conformal.mirrored().bound(upper), conformal.bound(upper)

        def ends(rows: RowFacts) -> Tensor:
            units, scores, novelty, widening = (each.numpy() for each in rows)
            ramps = ((scores - self.knots[:-1]) / np.diff(self.knots)).clip(0, 1)
            sizes = (np.c_[units, 3 * ramps] @ self.slopes + self.intercept).clip(0.5) ** 2
            sizes = np.sqrt(sizes**2 + (widening[:, 0] ** 2 - 1))
            scores = scores.clip(*scale.limits)
            offsets = np.outer(sizes, bounds) * (1 + novelty)
            beyond = novelty * (1 + np.abs(scores)) * ndtri(upper) / ndtri(0.95)
            found = (scores + offsets + beyond * [-1, 1]) * scale.spread + scale.center
            found = found if scale.knee is None else scale.knee * np.sinh(found)
            return torch.from_numpy(self._with_common_values(np.sort(found).clip(*self.limits)))

        return ends

    def _with_common_values(self, intervals: np.ndarray) -> np.ndarray:
        lows, highs = intervals[:, :1], intervals[:, 1:]
        near = np.maximum(0.1 * (highs - lows), np.minimum(self.steps, 0.5 * (highs - lows)))
        is_near = (self.values > lows - near) & (self.values < highs + near)
        reached = np.c_[intervals, np.where(is_near, self.values, lows)]
        return np.c_[reached.min(axis=1), reached.max(axis=1)]
