"""The denoising autoencoder."""

from dataclasses import dataclass

from torch import Tensor, nn

from ..layers.losses import relative_squared_error
from ..layers.masks import corrupted_inputs, independent_masks
from .pretraining import PretrainingNet


@dataclass(kw_only=True, repr=False, eq=False)
class DAENet(PretrainingNet):
    """The skorch net inside `DAETransformer`, whose parameters it shares. See `MCLNet`.

    See Also
    --------
    MCLNet : The parameters and attributes that all nets share.
    tabular_pretrain.DAETransformer : Recovers a row from a corrupted view.

    Examples
    --------
    >>> from tabular_pretrain.datasets import make_cube
    >>> X, _ = make_cube(100, random_state=0)
    >>> DAENet(hidden_layer_sizes=(16,), max_steps=5).fit(X).transform(X).shape
    (100, 16)
    """

    mask_probability: float = 0.3
    corruption: str = "marginal"
    noise_scale: float = 1.0
    early_stopping: bool = True

    def make_heads(self) -> nn.ModuleDict:
        decoder = nn.Linear(self.module_.n_outputs, self.module_.inputs.n_units)
        return nn.ModuleDict({"decoder": decoder})

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        inputs = self.module_.inputs
        clean = inputs(batch)
        hidden = independent_masks(len(clean), inputs.n_columns, self.mask_probability, clean)
        view = corrupted_inputs(inputs, batch, hidden, self.corruption, self.noise_scale)
        decoded = self.heads_["decoder"](self.module_.encoder(view))
        return relative_squared_error(decoded, clean, inputs.variance)
