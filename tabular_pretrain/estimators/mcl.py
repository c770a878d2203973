"""The transformer that pretrains by Masked Contrastive Learning."""

from dataclasses import dataclass

from ..pretrain.nets.mcl import MCLNet
from .docstrings import with_shared_docs
from .pretext_transformer import PretextTransformer


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class MCLTransformer(PretextTransformer):
    """Features learned from unlabelled rows by Masked Contrastive Learning (Bishop, 2021).

    An encoder learns to match two views of a row, each with some columns hidden.

    Parameters
    ----------
    mask_probability : float
        The chance that a column is hidden in a view. Complementary masking ignores it.
    masking : {"independent", "complementary", "latent"}
        "independent" draws each view's mask by itself. "complementary" shows each column in
        exactly one of the two views. "latent" hides parts of the embedding instead of columns.
    {corruption}
    {contrast}
    {passthrough}
    {fine_tune}
    {training}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    PretrainedClassifier : Predicts classes, without tuning.
    AMCLTransformer : Also learns which columns not to hide together.
    ContrastiveMixupTransformer : Features that also learn from the classes.

    Notes
    -----
    A number enters the network together with its quantile bins. The decoder reconstructs at most
    128 of all those bins, which are evenly spaced and weighted to stand for the rest.

    Early stopping holds out a tenth of the rows, at most 1,024, and masks them the same way in each
    epoch. `precision="auto"` is bfloat16 on x86 CPUs with AVX512-BF16 or AMX, and on CUDA GPUs of
    compute capability 8 or more; `net_.precision_` says which was used.

    torch cannot copy a lazy normalisation layer. If your `encoder` has one, pass a function that
    builds the encoder.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"age": [25, 40], "job": ["cook", "nurse"]})
    >>> pool = pd.DataFrame({"age": [31, None, 58], "job": ["nurse", "cook", "pilot"]})
    >>> mcl = MCLTransformer(hidden_layer_sizes=(16,), passthrough=False, max_steps=5)
    >>> mcl.fit_transform(X, X_unlabeled=pool).shape
    (2, 16)
    """

    _net_class = MCLNet

    mask_probability: float = 0.3
    masking: str = "independent"
    corruption: str = "marginal"
    noise_scale: float = 1.0
    reconstruction_weight: float = 15.0
    temperature: float = 0.7
    projection_size: int = 64
    early_stopping: bool = True
    tol: float = 0.6
