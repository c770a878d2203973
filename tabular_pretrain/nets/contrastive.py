"""The objective that MCL and AMCL share."""

from torch import Tensor, nn

from ..nn.corruptions import corrupt
from ..nn.info_nce import info_nce
from ..nn.reconstruction import relative_squared_error
from .base import PretrainingNet


class MaskedContrastiveNet(PretrainingNet):
    """InfoNCE over two masked views of each row, and their reconstruction."""

    corruption: str
    noise_scale: float
    projection_size: int
    reconstruction_weight: float
    temperature: float

    def make_heads(self) -> nn.ModuleDict:
        width = self.module_.n_outputs
        heads = nn.ModuleDict({"projection": nn.Linear(width, int(self.projection_size))})
        if self.reconstruction_weight:
            heads["decoder"] = nn.Linear(width, self.module_.inputs.n_units)
        return heads

    def embed_views(self, clean: Tensor, hidden: Tensor) -> Tensor:
        """Inputs (n, n_units) and masks (2n, n_columns) -> embeddings (2n, width)."""
        spread = self.module_.inputs.spread
        views = corrupt(clean, hidden, self.corruption, self.noise_scale, spread)
        return self.module_.encoder(views)

    def loss_of_views(self, embeddings: Tensor, clean: Tensor) -> Tensor:
        loss = info_nce(self.heads_["projection"](embeddings), self.temperature)
        if "decoder" not in self.heads_:
            return loss
        decoded = self.heads_["decoder"](embeddings)
        error = relative_squared_error(decoded, clean, self.module_.inputs.variance)
        return loss + self.reconstruction_weight * error
