"""The objective that MCL and AMCL share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from torch import Tensor, nn

from ...support.parts import Key
from ..layers.corruptions import corrupt
from ..layers.info_nce import info_nce
from ..layers.inputs import InputEncoding
from ..layers.reconstruction import error_where_hidden, relative_squared_error
from .budget import Budget
from .pretraining import PretrainingNet

_MAX_RECONSTRUCTED_BINS = 128  # more say little that is new, and the decoder pays for each


@dataclass(kw_only=True, repr=False, eq=False)
class MaskedContrastiveNet(PretrainingNet):
    """InfoNCE over two masked views of each row, and reconstruction of what one view hides."""

    mask_probability: float = 0.3
    corruption: str = "marginal"
    noise_scale: float = 1.0
    reconstruction_weight: float = 15.0
    temperature: float = 0.7
    projection_size: int = 64
    early_stopping: bool = True
    tol: float = 0.6

    # How many the decoder leaves out.
    n_dropped_bins_: Annotated[int, Key("n_dropped_bins")] = field(init=False, default=0)
    _target: tuple[InputEncoding] | None = field(init=False, default=None)  # while training

    def make_budget(self, rows: np.ndarray, y: np.ndarray | None) -> Budget:
        return self.budget_by_need(rows, self.tol, max(self.reconstruction_weight / 5, 1))

    def make_heads(self) -> nn.ModuleDict:
        width = self.module_.n_outputs
        heads = nn.ModuleDict({"projection": nn.Linear(width, int(self.projection_size))})
        if self.reconstruction_weight:
            inputs = self.module_.inputs
            self.n_dropped_bins_ = max(inputs.n_bins - _MAX_RECONSTRUCTED_BINS, 0)
            heads["decoder"] = nn.Linear(width, inputs.n_units - self.n_dropped_bins_)
        return heads

    def _make_target(self) -> tuple[InputEncoding]:
        """What the decoder predicts from compact rows; in a tuple, or skorch would train it."""
        return (self.module_.inputs.without_bins(self.n_dropped_bins_),)

    def _run(self, *arguments: Any, **keywords: Any) -> None:
        self._target = self._make_target() if "decoder" in self.heads_ else None
        try:
            super()._run(*arguments, **keywords)
        finally:
            del self._target

    def embed_views(self, clean: Tensor, hidden: Tensor) -> Tensor:
        """Inputs (n, n_units) and masks (2n, n_columns) -> embeddings (2n, width)."""
        spread = self.module_.inputs.spread
        views = corrupt(clean, hidden, self.corruption, self.noise_scale, spread)
        return self.module_.encoder(views)

    def loss_of_views(
        self, embeddings: Tensor, clean: Tensor, hidden: Tensor | None = None
    ) -> Tensor:
        """Of the embeddings (2n, width), where the inputs (n, n_units) are at hand.

        Without the masks `hidden`, every column of both views is reconstructed.
        """
        if self.n_dropped_bins_:
            kept, scale = self.module_.inputs.thinning(self.n_dropped_bins_)
            clean = clean[:, kept] * scale
        return self._loss(embeddings, lambda target: clean, hidden)

    def _loss_of_rows(self, embeddings: Tensor, batch: Tensor, hidden: Tensor | None) -> Tensor:
        """The same from compact rows, (n, n_slots), of which only the target is expanded."""
        return self._loss(embeddings, lambda target: target(batch), hidden)

    def _loss(
        self, embeddings: Tensor, wanted: Callable[[InputEncoding], Tensor], hidden: Tensor | None
    ) -> Tensor:
        loss = info_nce(self.heads_["projection"](embeddings), self.temperature)
        if "decoder" not in self.heads_:
            return loss
        (target,) = self._target or self._make_target()
        decoder, clean = self.heads_["decoder"], wanted(target)
        if hidden is None:
            error = relative_squared_error(decoder(embeddings), clean.repeat(2, 1), target.variance)
        else:
            # Copying the shown columns would fill the embedding with their noise.
            first = slice(len(clean))
            weights = target.spread(hidden[first].detach())
            if target.n_text_units:  # its words predict each other, even if no other column does
                weights = weights.clone()
                weights[:, target.n_values : target.n_values + target.n_text_units] = 1
            error = error_where_hidden(decoder(embeddings[first]), clean, weights, target.variance)
        return loss.add(error, alpha=self.reconstruction_weight)
