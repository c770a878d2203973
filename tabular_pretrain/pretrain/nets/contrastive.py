"""The objective that MCL and AMCL share."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from torch import Tensor, nn

from ...support.parts import Key
from ..layers.inputs import InputEncoding
from ..layers.losses import error_where_hidden, info_nce, relative_squared_error
from .pretraining import PretrainingNet
from .schedule import StepSchedule

_MAX_RECONSTRUCTED_BINS = 128  # further bins add little, and each makes the decoder slower


@dataclass(kw_only=True, repr=False, eq=False)
class MaskedContrastiveNet(PretrainingNet):
    """A net that contrasts two masked views of each row, and reconstructs what one hides."""

    mask_probability: float = 0.3
    corruption: str = "marginal"
    noise_scale: float = 1.0
    reconstruction_weight: float = 15.0
    temperature: float = 0.7
    projection_size: int = 64
    early_stopping: bool = True
    tol: float = 0.6

    # The number of bins among the inputs that the decoder does not reconstruct.
    n_dropped_bins_: Annotated[int, Key("n_dropped_bins")] = field(init=False, default=0)
    _target: tuple[InputEncoding] | None = field(init=False, default=None)  # set while training

    def make_schedule(self, rows: np.ndarray, y: np.ndarray | None) -> StepSchedule:
        return self._adaptive_schedule(rows, self.tol, max(self.reconstruction_weight / 5, 1))

    def make_heads(self) -> nn.ModuleDict:
        width = self.module_.n_outputs
        heads = nn.ModuleDict({"projection": nn.Linear(width, int(self.projection_size))})
        if self.reconstruction_weight:
            inputs = self.module_.inputs
            self.n_dropped_bins_ = max(inputs.n_bins - _MAX_RECONSTRUCTED_BINS, 0)
            heads["decoder"] = nn.Linear(width, inputs.n_units - self.n_dropped_bins_)
        return heads

    def _make_target(self) -> tuple[InputEncoding]:
        """Return the encoding that gives the decoder's targets from encoded rows.

        It is wrapped in a tuple, because skorch would train any module that is an attribute.
        """
        return (self.module_.inputs.without_bins(self.n_dropped_bins_),)

    def _run(self, *arguments: Any, **keywords: Any) -> None:
        self._target = self._make_target() if "decoder" in self.heads_ else None
        try:
            super()._run(*arguments, **keywords)
        finally:
            del self._target

    def _contrastive_loss(self, embeddings: Tensor, rows: Tensor, hidden: Tensor | None) -> Tensor:
        """Return InfoNCE plus the weighted reconstruction error.

        Parameters
        ----------
        embeddings : (2n, width), the first view of each row and then the second
        rows : (n, n_slots), the encoded rows before corruption
        hidden : (2n, n_columns), the masks of the views
            With None, every column of both views is reconstructed.
        """
        loss = info_nce(self.heads_["projection"](embeddings), self.temperature)
        if "decoder" not in self.heads_:
            return loss
        (target,) = self._target or self._make_target()
        decoder, clean = self.heads_["decoder"], target(rows)
        if hidden is None:
            error = relative_squared_error(decoder(embeddings), clean.repeat(2, 1), target.variance)
        else:
            # Only hidden columns count. Copying the others would fill the embedding with noise.
            first = slice(len(clean))
            weights = target.spread(hidden[first].detach())
            if target.n_text_units:  # a text's words predict each other, so it always counts
                weights = weights.clone()
                weights[:, target.n_values : target.n_values + target.n_text_units] = 1
            error = error_where_hidden(decoder(embeddings[first]), clean, weights, target.variance)
        return loss.add(error, alpha=self.reconstruction_weight)
