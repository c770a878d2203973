"""The transformer that pretrains by Adaptively-Masked Contrastive Learning."""

from dataclasses import dataclass

import pandas as pd

from ..pretrain.nets.amcl import AMCLNet
from .docstrings import with_shared_docs
from .pretext_transformer import PretextTransformer


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class AMCLTransformer(PretextTransformer):
    """Features learned by Adaptively-Masked Contrastive Learning (Bishop, 2021).

    It works as `MCLTransformer` does, but also learns which columns not to hide together.

    Parameters
    ----------
    mask_probability : float
        The chance that a column is hidden in a view. Learning never changes it.
    relaxation_temperature : float
        The starting temperature of the soft masks. It halves after each quarter of the training.
    straight_through : bool
        Whether the encoder sees hard masks, while gradients flow through the soft ones.
    mask_learning_rate : float
        The peak learning rate of the masks' correlations. At 0 the masks stay independent.
    mask_shrinkage : float
        The share of independent noise in the masks, which keeps correlations away from 1 and -1.
    {corruption}
    {contrast}
    {passthrough}
    {fine_tune}
    {training}

    Attributes
    ----------
    mask_correlation_ : DataFrame of shape (n_columns, n_columns)
        The correlation between the masks of the columns in use. Columns that stand in for each
        other get a negative entry.
    {attributes}

    See Also
    --------
    MCLTransformer : The default method, as features for your own model.
    tabular_pretrain.inspection.MaskCorrelationDisplay : Plots the learned masks.

    Notes
    -----
    The correlated noise is scaled to unit variance, made uniform by the normal CDF, and passed
    through a Gumbel-sigmoid. `mask_correlation_` is the exact correlation of the hard masks. For a
    `mask_probability` p below 0.5, it cannot fall under -p / (1 - p).

    Examples
    --------
    >>> from tabular_pretrain.datasets import make_cube
    >>> X, _ = make_cube(100, n_bits=2, random_state=0)
    >>> list(AMCLTransformer(max_steps=5).fit(X).mask_correlation_)
    ['x0', 'x1', 'x2', 'x3']
    """

    _net_class = AMCLNet

    mask_probability: float = 0.3
    relaxation_temperature: float = 0.5
    straight_through: bool = True
    mask_learning_rate: float = 0.03
    mask_shrinkage: float = 0.05
    corruption: str = "marginal"
    noise_scale: float = 1.0
    reconstruction_weight: float = 15.0
    temperature: float = 0.7
    projection_size: int = 64
    early_stopping: bool = True
    tol: float = 0.6

    @property
    def mask_correlation_(self) -> pd.DataFrame:
        """The correlation between the learned masks of each two columns."""
        columns = list(self.layout_.columns)
        return pd.DataFrame(self.net_.mask_correlation_, index=columns, columns=columns)
