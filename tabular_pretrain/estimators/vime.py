"""The transformer that pretrains by Value Imputation and Mask Estimation (VIME)."""

from dataclasses import dataclass

from ..pretrain.nets.vime import VIMENet
from .docstrings import with_shared_docs
from .pretext_transformer import PretextTransformer


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class VIMETransformer(PretextTransformer):
    """Features learned by VIME's pretext task (Yoon et al., 2020).

    Some cells take other rows' values. The encoder learns which changed, and what they were.

    Parameters
    ----------
    mask_probability : float
        The chance that a cell takes another row's value.
    reconstruction_weight : float
        The weight of the loss for recovering the values. That for detecting the changes is 1.
    {passthrough}
    {fine_tune}
    {training}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    MCLTransformer : The default method, as features for your own model.
    DAETransformer : Recovers a row from a corrupted view.

    Examples
    --------
    >>> from tabular_pretrain.datasets import make_cube
    >>> X, _ = make_cube(100, random_state=0)
    >>> VIMETransformer(hidden_layer_sizes=(16,), passthrough=False).fit_transform(X).shape
    (100, 16)
    """

    _net_class = VIMENet

    mask_probability: float = 0.3
    reconstruction_weight: float = 2.0
    early_stopping: bool = True
