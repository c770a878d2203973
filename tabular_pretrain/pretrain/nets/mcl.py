"""Masked Contrastive Learning."""

from dataclasses import dataclass

from torch import Tensor

from ..layers.masks import complementary_masks, corrupt, corrupted_inputs, independent_masks
from .contrastive import MaskedContrastiveNet


@dataclass(kw_only=True, repr=False, eq=False)
class MCLNet(MaskedContrastiveNet):
    """The skorch net inside `MCLTransformer`, for numeric arrays that are already scaled.

    It shares the transformer's training parameters, and has these of its own.

    Parameters
    ----------
    layout : object or None
        A fitted transformer's `layout_`, to train on the output of its `preprocessor_`.
        With None, every column is a number and is masked by itself.
    callbacks : list of skorch callbacks, or None
        An `LRScheduler` among them replaces the built-in schedule.
    warm_start : bool
        Whether a second `fit` continues from the first.

    Attributes
    ----------
    module_ : torch module
        Maps rows to embeddings. `module_.encoder` is the trained encoder.
    history : skorch History
        One entry for every 100 steps, with `train_loss`, `valid_loss` and `n_steps`.
    n_steps_ : int
        Number of steps taken.
    device_, precision_ : str
        What training used.

    See Also
    --------
    tabular_pretrain.MCLTransformer : The default method, as features for your own model.

    Notes
    -----
    The nets differ from a plain `NeuralNet` in these ways:

    - An epoch is 100 steps, whatever the number of rows.
    - Ctrl-C propagates, so a search never scores a half-trained net.
    - `initialize(X)` needs the data, because the input encoding depends on it.
    - Only the parameters in the signature exist: there is no `module__*` or `optimizer__*`.
    - `move_to(device)` moves a trained net to another device.

    Examples
    --------
    >>> from tabular_pretrain.datasets import make_cube
    >>> X, _ = make_cube(100, random_state=0)
    >>> MCLNet(hidden_layer_sizes=(16,), max_steps=5).fit(X).transform(X).shape
    (100, 16)
    """

    masking: str = "independent"

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        inputs, n_rows = self.module_.inputs, len(batch)
        if self.masking == "latent":
            whole = self.module_(batch)
            hidden = independent_masks(2 * n_rows, whole.shape[1], self.mask_probability, batch)
            embeddings = corrupt(whole, hidden, self.corruption, self.noise_scale)
            return self._contrastive_loss(embeddings, batch, None)
        if self.masking == "complementary":
            hidden = complementary_masks(n_rows, inputs.n_columns, batch)
        else:
            hidden = independent_masks(2 * n_rows, inputs.n_columns, self.mask_probability, batch)
        views = corrupted_inputs(inputs, batch, hidden, self.corruption, self.noise_scale)
        return self._contrastive_loss(self.module_.encoder(views), batch, hidden)
