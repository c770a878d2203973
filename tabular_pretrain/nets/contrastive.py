"""The objective that MCL and AMCL share."""

from collections.abc import Callable
from typing import Any, cast

from torch import Tensor, nn

from ..nn.info_nce import info_nce
from ..nn.reconstruction import error_of_two_views
from .base import PretrainingNet

_MAX_RECONSTRUCTED_BINS = 128  # more say little that is new, and the decoder pays for each


class MaskedContrastiveNet(PretrainingNet):
    """InfoNCE over two masked views of each row, and their reconstruction."""

    corruption: str
    noise_scale: float
    projection_size: int
    reconstruction_weight: float
    temperature: float
    _target: tuple[Callable[[Tensor], Tensor], Tensor] | None = None  # while training

    def make_heads(self) -> nn.ModuleDict:
        width = self.module_.n_outputs
        heads = nn.ModuleDict({"projection": nn.Linear(width, int(self.projection_size))})
        if self.reconstruction_weight:
            inputs = self.module_.inputs
            n_dropped = max(inputs.n_bins - _MAX_RECONSTRUCTED_BINS, 0)
            heads["decoder"] = nn.Linear(width, inputs.n_units - n_dropped)
        return heads

    def _make_target(self) -> tuple[Callable[[Tensor], Tensor], Tensor]:
        """What the decoder predicts from compact rows, and its variance."""
        inputs, decoder = self.module_.inputs, cast(nn.Linear, self.heads_["decoder"])
        target = inputs.without_bins(inputs.n_units - decoder.out_features)
        return target, target.variance

    def run(self, *arguments: Any, **keywords: Any) -> None:
        self._target = self._make_target() if "decoder" in self.heads_ else None
        try:
            super().run(*arguments, **keywords)
        finally:
            del self._target

    def loss_of_views(self, embeddings: Tensor, batch: Tensor) -> Tensor:
        """Embeddings (2n, width) of compact rows (n, n_slots)."""
        loss = info_nce(self.heads_["projection"](embeddings), self.temperature)
        if "decoder" not in self.heads_:
            return loss
        target, variance = self._target or self._make_target()
        decoder = cast(nn.Linear, self.heads_["decoder"])
        error = error_of_two_views(decoder, embeddings, target(batch), variance)
        return loss.add(error, alpha=self.reconstruction_weight)
