"""The masked views from which the student learns to answer in spite of gaps."""

from typing import NamedTuple, Self

import numpy as np

from ..model.imputer import Gappy, Imputer
from ..pretrain.layers.masks import varied_masks
from ..pretrain.nets.pretraining import PretrainingNet

_FEWEST_PARENTS = 2000  # or the student would know each by a few of its cells


class Masks(NamedTuple):
    """Those of the pretraining, which the student's views follow."""

    probability: float
    masking: str
    corruption: str
    noise_scale: float

    @classmethod
    def of(cls, net: PretrainingNet) -> Self:
        """A task that lacks one of these has its usual value."""
        return cls(
            getattr(net, "mask_probability", 0.3),
            getattr(net, "masking", "independent"),
            getattr(net, "corruption", "marginal"),
            getattr(net, "noise_scale", 1.0),
        )

    @property
    def share_hidden(self) -> float:
        """Of the columns. Latent masks hide none."""
        return {"complementary": 0.5, "latent": 0.0}.get(self.masking, self.probability)

    def views(
        self,
        rows: Gappy,
        means: np.ndarray,
        is_real: np.ndarray,
        filler: Imputer | None,
        n_views: int,
    ) -> np.ndarray | None:
        """Masked rows, the teachers' `means` for them whole, and their masks, side by side.

        A hidden cell is a missing one: it is marked, and holds the filler's guess. In an invented
        row the other cells say little of it, so those only make up for a short pool.
        """
        if filler is None or not self.share_hidden or not filler.can_be_hidden.any():
            return None
        n_parents = max(int(is_real.sum()), _FEWEST_PARENTS)
        parents = np.resize(np.argsort(~is_real, kind="stable")[:n_parents], n_views)
        rng, shape = np.random.default_rng(0), (n_views, rows.gaps.shape[1])
        if self.masking == "complementary":
            hidden = rng.random(shape, np.float32) < self.share_hidden
        else:
            hidden = varied_masks(*shape, self.share_hidden, rng)
        gaps = rows.gaps[parents] | filler.hidden(hidden)
        return np.c_[filler.fill(rows.rows[parents], gaps), means[parents], filler.hidden(gaps)]


def hidden_in(gaps: np.ndarray, filler: Imputer | None) -> np.ndarray:
    """A student from before fits had a filler, or behind a user's front end, is told of none."""
    return np.zeros_like(gaps) if filler is None else filler.hidden(gaps)
