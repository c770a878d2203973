"""The transformer that pretrains as a denoising autoencoder."""

from dataclasses import dataclass

from ..pretrain.nets.dae import DAENet
from .docstrings import with_shared_docs
from .pretext_transformer import PretextTransformer


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class DAETransformer(PretextTransformer):
    """Features learned by a denoising autoencoder, which recovers a row from a corrupted view.

    Parameters
    ----------
    mask_probability : float
        The chance that a column is hidden.
    {corruption}
    {passthrough}
    {fine_tune}
    {training}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    MCLTransformer : The default method, as features for your own model.
    VIMETransformer : Also learns to detect which cells were corrupted.

    Examples
    --------
    >>> from tabular_pretrain.datasets import make_cube
    >>> X, _ = make_cube(100, random_state=0)
    >>> DAETransformer(hidden_layer_sizes=(16,), passthrough=False).fit_transform(X).shape
    (100, 16)
    """

    _net_class = DAENet

    mask_probability: float = 0.3
    corruption: str = "marginal"
    noise_scale: float = 1.0
    early_stopping: bool = True
