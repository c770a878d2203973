"""Learning what a hidden number was, beyond a linear guess."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..pretrain.nets.encoder_net import EncoderNet


@dataclass(kw_only=True, repr=False, eq=False)
class GapDecoderNet(EncoderNet, kind="gap_decoder_net"):
    """`y` holds what is to be recovered, and NaN elsewhere."""

    stage = "guessing gaps"

    n_outputs: int = 1

    def make_heads(self) -> nn.ModuleDict:
        decoder = nn.Linear(self.module_.n_outputs, self.n_outputs)
        nn.init.zeros_(decoder.weight)  # so that a short training leaves the linear guess
        nn.init.zeros_(decoder.bias)
        return nn.ModuleDict({"decoder": decoder})

    def get_split_datasets(
        self, X: np.ndarray, y: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor | None]:
        return super().get_split_datasets(np.hstack([X, np.asarray(y)], dtype=np.float32))

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        rows, wanted = batch.tensor_split([self.n_features_in_], dim=1)
        decoded = self.heads_["decoder"](self.module_(rows)).float()
        # Nearly absolute, since the best guess in a column of mostly zeros is zero.
        losses = F.smooth_l1_loss(decoded, wanted.nan_to_num(), reduction="none", beta=0.3)
        return torch.where(wanted.isnan(), 0, losses).mean()
