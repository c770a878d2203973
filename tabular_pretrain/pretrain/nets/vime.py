"""Value Imputation and Mask Estimation."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..layers.losses import relative_squared_error
from ..layers.masks import corrupted_inputs, independent_masks
from .pretraining import PretrainingNet


@dataclass(kw_only=True, repr=False, eq=False)
class VIMENet(PretrainingNet):
    """The skorch net inside `VIMETransformer`, whose parameters it shares. See `MCLNet`.

    See Also
    --------
    MCLNet : The parameters and attributes that all nets share.
    tabular_pretrain.VIMETransformer : Also marks the cells that changed.

    Examples
    --------
    >>> from tabular_pretrain.datasets import make_cube
    >>> X, _ = make_cube(100, random_state=0)
    >>> VIMENet(hidden_layer_sizes=(16,), max_steps=5).fit(X).transform(X).shape
    (100, 16)
    """

    mask_probability: float = 0.3
    reconstruction_weight: float = 2.0
    early_stopping: bool = True

    def make_heads(self) -> nn.ModuleDict:
        width, inputs = self.module_.n_outputs, self.module_.inputs
        return nn.ModuleDict(
            {
                "mask": nn.Linear(width, inputs.n_columns),
                "decoder": nn.Linear(width, inputs.n_units),
            }
        )

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        inputs = self.module_.inputs
        clean = inputs(batch)
        hidden = independent_masks(len(clean), inputs.n_columns, self.mask_probability, clean)
        view = corrupted_inputs(inputs, batch, hidden, "marginal")
        # A replacement may equal the original value, and then there is nothing to detect.
        changed = torch.zeros_like(hidden).index_add_(1, inputs.sources, (view - clean).abs()) > 0
        embedding = self.module_.encoder(view)
        detection = F.binary_cross_entropy_with_logits(
            self.heads_["mask"](embedding).float(), changed.float()
        )
        error = relative_squared_error(self.heads_["decoder"](embedding), clean, inputs.variance)
        return detection + self.reconstruction_weight * error
