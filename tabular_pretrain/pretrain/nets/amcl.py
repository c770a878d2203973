"""Adaptively-Masked Contrastive Learning."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, cast

import numpy as np
from torch import Tensor, nn

from ...support.parameters import BELOW_ONE, BOOL, POSITIVE, WEIGHT
from ..layers.masks import MaskCopula, softly_corrupted_inputs
from .contrastive import MaskedContrastiveNet

_N_HALVINGS = 3  # how often the masks' temperature is halved during a fit, as in the thesis


@dataclass(kw_only=True, repr=False, eq=False)
class AMCLNet(MaskedContrastiveNet):
    """The skorch net inside `AMCLTransformer`, for numeric arrays that are already scaled.

    It shares that transformer's training parameters, and the rest is as in `MCLNet`.

    Attributes
    ----------
    mask_correlation_ : ndarray of shape (n_columns, n_columns)
        Correlation between the columns' masks.

    See Also
    --------
    MCLNet : The parameters and attributes that all nets share.
    tabular_pretrain.AMCLTransformer : Also learns which columns not to hide together.

    Examples
    --------
    >>> from tabular_pretrain.datasets import make_cube
    >>> X, _ = make_cube(100, random_state=0)
    >>> AMCLNet(max_steps=5).fit(X).mask_correlation_.shape
    (8, 8)
    """

    own_rules = MappingProxyType(
        {
            "mask_learning_rate": WEIGHT,
            "mask_shrinkage": BELOW_ONE,
            "relaxation_temperature": POSITIVE,
            "straight_through": BOOL,
        }
    )

    relaxation_temperature: float = 0.5
    straight_through: bool = True
    mask_learning_rate: float = 0.03
    mask_shrinkage: float = 0.05

    def make_heads(self) -> nn.ModuleDict:
        heads = super().make_heads()
        n_columns = self.module_.inputs.n_columns
        heads["copula"] = MaskCopula(n_columns, self.mask_probability, self.mask_shrinkage)
        return heads

    def parameter_groups(self) -> list[dict[str, Any]]:
        factor = self.heads_["copula"].factor
        (everything,) = super().parameter_groups()
        return [
            {"params": [each for each in everything["params"] if each is not factor]},
            {"params": [factor], "lr": self.mask_learning_rate, "weight_decay": 0.0},
        ]

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        n_halvings = min(int(self.schedule_.progress * (_N_HALVINGS + 1)), _N_HALVINGS)
        hidden = self.heads_["copula"](
            2 * len(batch),
            temperature=self.relaxation_temperature / 2**n_halvings,
            # Held-out rows get hard masks, so that the annealing does not move their loss.
            hard=self.straight_through or not training,
        )
        inputs = self.module_.inputs
        views = softly_corrupted_inputs(inputs, batch, hidden, self.corruption, self.noise_scale)
        return self._contrastive_loss(self.module_.encoder(views), batch, hidden)

    @property
    def mask_correlation_(self) -> np.ndarray:
        return cast(MaskCopula, self.heads_["copula"]).mask_correlation()
