"""AutoGluon models that pretrain on `unlabeled_data`."""

try:
    import autogluon.tabular  # noqa: F401
except ImportError as error:
    raise ImportError(
        "tabular_pretrain_autogluon needs AutoGluon: install this package with its extra "
        '`autogluon`, as in `pip install ".[autogluon]"` from a clone.'
    ) from error

from .derived_columns import keep_raw_text_names_unique
from .features import MCLFeatureGenerator
from .kept_pool import KeepPoolCallback
from .models import AMCLModel, ContrastiveMixupModel, MCLModel
from .pool_columns import match_pool_columns_by_name
from .portfolio import register, with_pretraining

match_pool_columns_by_name()
keep_raw_text_names_unique()

__all__ = [
    "AMCLModel",
    "ContrastiveMixupModel",
    "KeepPoolCallback",
    "MCLFeatureGenerator",
    "MCLModel",
    "register",
    "with_pretraining",
]
