"""What `pretrain` is told to do. A transformer makes these from its parameters."""

from dataclasses import dataclass

from sklearn.base import BaseEstimator

from ..support.types import Cache, Columns, FilePath
from .encoder import FittedEncoder
from .nets.pretraining import PretrainingNet


@dataclass(frozen=True)
class MixupSettings:
    """The parameters of Contrastive Mixup that are not those of its net."""

    pretraining_steps: int | str
    cv: int | None


@dataclass(frozen=True)
class PretrainingSettings:
    """How to read a table and train an encoder on it.

    Attributes
    ----------
    net : PretrainingNet
        The pretext task with its parameters, not yet fitted.
    start : FittedEncoder or None
        An encoder that is pretrained already, by a frozen transformer or by the last fit.
    mixup : MixupSettings or None
        If given, `net` is a `ContrastiveMixupNet`. It learns from the labels after a stage that
        uses none, and `start` takes the place of that first stage only.

    The other attributes are the transformer's parameters of the same names.
    """

    net: PretrainingNet
    start: FittedEncoder | None = None
    mixup: MixupSettings | None = None
    passthrough: bool | str = "auto"
    preprocessor: BaseEstimator | None = None
    categorical_features: Columns | None = None
    text_features: Columns | str | None = "auto"
    text_encoder: FilePath | BaseEstimator | None = None
    memory: Cache | None = None
    checkpoint: FilePath | None = None

    @property
    def is_done(self) -> bool:
        """Return whether `start` is used as it is, so that nothing is left to train."""
        return self.start is not None and self.mixup is None
