"""Pretrain an encoder on the unlabelled rows of a table, as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._version import __version__

if TYPE_CHECKING:
    from . import datasets, inspection, nets
    from .estimators import (
        AMCLTransformer,
        ContrastiveMixupClassifier,
        ContrastiveMixupTransformer,
        DAETransformer,
        LabelsUnlikePoolWarning,
        MCLTransformer,
        MultiTargetPredictor,
        PretrainedClassifier,
        PretrainedRegressor,
        VIMETransformer,
        load,
    )
    from .inspection import compare_pretraining
    from .labeling import (
        auto_label,
        choose_threshold,
        distill,
        estimate_mean,
        labels_to_review,
        rows_to_label,
        take_rows,
    )
    from .tables.unlabeled import UnlabeledRows, split_unlabeled

__all__ = [
    "AMCLTransformer",
    "ContrastiveMixupClassifier",
    "ContrastiveMixupTransformer",
    "DAETransformer",
    "LabelsUnlikePoolWarning",
    "MCLTransformer",
    "MultiTargetPredictor",
    "PretrainedClassifier",
    "PretrainedRegressor",
    "UnlabeledRows",
    "VIMETransformer",
    "__version__",
    "auto_label",
    "choose_threshold",
    "compare_pretraining",
    "datasets",
    "distill",
    "estimate_mean",
    "inspection",
    "labels_to_review",
    "load",
    "nets",
    "rows_to_label",
    "split_unlabeled",
    "take_rows",
]

_PUBLIC_MODULES = ("datasets", "inspection", "nets")
# The modules in which the other names are looked up. The one that needs no torch comes first.
_HOMES = ("tables.unlabeled", "estimators", "labeling", "inspection")


def __getattr__(name: str) -> Any:
    """Import a public name on its first use, since torch takes seconds to load."""
    if name in _PUBLIC_MODULES:
        return import_module(f"{__name__}.{name}")
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"{__name__}.{home}"), name):
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
