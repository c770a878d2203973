import pytest
from sklearn.base import clone

from tabular_pretrain.learn import folds
from tabular_pretrain.learn.teachers import mixup


@pytest.fixture
def hasty(brief):
    """Parameters for a fit whose answers are compared, but not judged."""
    transformer = clone(brief["transformer"]).set_params(max_steps=2)
    return brief | {"transformer": transformer, "max_steps": 3, "cv": 2}


@pytest.fixture
def hasty_mixup(quick_mixup):
    """The same for Contrastive Mixup."""
    return quick_mixup | {"max_steps": 2}


@pytest.fixture
def small_parts(monkeypatch):
    """Two folds for the blend, and a narrow head for Contrastive Mixup, which no parameter sets."""
    monkeypatch.setattr(folds, "_N_BLEND_FOLDS", 2)
    monkeypatch.setattr(mixup, "_LAYER_SIZES", (32,))
