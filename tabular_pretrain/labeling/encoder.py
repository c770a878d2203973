"""The encoder in whose terms rows are chosen, if the estimator has none yet."""

from numbers import Integral

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from ..estimators import MCLTransformer
from ..estimators.mixup_classifier import ContrastiveMixupClassifier
from ..estimators.parameters import TrainingParameters
from ..estimators.predictor import Predictor
from ..estimators.pretrained_predictor import make_transformer
from ..pretrain.encoder import FittedEncoder
from ..pretrain.pretraining import pretrain
from ..tables.table import read_table
from .sources import OWNER, Source

_MAX_ROWS, _MAX_CELLS = 20_000, 2**23  # what these steps can use, in bounded memory
_N_STEPS = 250  # choosing needs only a rough encoder, and may need one in each round
_NOT_FOR_PRETRAINING = {"learning_rate", "max_steps", "max_time"}


def fitted_encoder(estimator: Predictor) -> FittedEncoder | None:
    if hasattr(estimator, "transformer_"):
        return estimator._fitted.encoder
    given = getattr(estimator, "transformer", None) or getattr(estimator, "pretrained", None)
    given = getattr(given, "pretrained", None) or given
    return given.estimator._fitted if isinstance(given, FrozenEstimator) else None


def brief_pretraining(estimator: Predictor, source: Source, seed: int) -> FittedEncoder:
    """It sees no labels and always the same rows, so that `memory` serves every round."""
    is_mixup = isinstance(estimator, ContrastiveMixupClassifier)
    transformer = estimator if is_mixup else make_transformer(estimator, len(source.schema.names))
    if get_tags(transformer).target_tags.required:
        shared = TrainingParameters().get_params().keys() - _NOT_FOR_PRETRAINING
        settings = {name: getattr(transformer, name) for name in shared}
        n_steps = transformer.pretraining_steps or 1
        transformer = clone(MCLTransformer(**settings, max_steps=n_steps))
    transformer.set_params(checkpoint=None, passthrough="auto")
    if transformer.max_steps == "auto":
        transformer.set_params(max_steps=_N_STEPS)
    if not isinstance(transformer.random_state, Integral):
        transformer.set_params(random_state=seed, memory=None)
    n_rows = min(_MAX_ROWS, _MAX_CELLS // len(source.schema.names))
    sample = source.take(source.draw(n_rows, seed=0))
    table = read_table(sample, None, None, OWNER, source.schema)
    return pretrain(table, transformer._pretraining_settings(table))[0]
