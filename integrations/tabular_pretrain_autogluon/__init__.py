"""AutoGluon models that pretrain on `unlabeled_data`."""

try:
    import autogluon.tabular  # noqa: F401
except ImportError as error:
    raise ImportError(
        "tabular_pretrain_autogluon needs AutoGluon: install this package with its extra "
        '`autogluon`, as in `pip install ".[autogluon]"` from a clone.'
    ) from error

from .features import MCLFeatureGenerator
from .kept_pool import KeepPoolCallback
from .models import MODELS, AMCLModel, ContrastiveMixupModel, MCLModel, register, with_pretraining
from .patches import patch_data_validation, patch_raw_text_names
from .pretraining_model import PretrainingModel

patch_data_validation((PretrainingModel, MCLFeatureGenerator, KeepPoolCallback), MODELS)
patch_raw_text_names()

__all__ = [
    "AMCLModel",
    "ContrastiveMixupModel",
    "KeepPoolCallback",
    "MCLFeatureGenerator",
    "MCLModel",
    "register",
    "with_pretraining",
]
