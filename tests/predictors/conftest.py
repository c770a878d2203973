import pytest

from tabular_pretrain import MCLTransformer
from tabular_pretrain.teachers.ensemble import Faculty


@pytest.fixture
def brief():
    """Parameters for a fit of a tenth of a second."""
    transformer = MCLTransformer(hidden_layer_sizes=(16, 8), max_steps=5, batch_size=32)
    return {"transformer": transformer, "teachers": ["linear"], "max_steps": 20, "random_state": 0}


@pytest.fixture
def able(brief, whole_searches):
    """Parameters for a short fit that learns."""
    transformer = MCLTransformer(hidden_layer_sizes=(32, 32), max_steps=20)
    return brief | {"transformer": transformer, "max_steps": 250, "learning_rate": 0.02}


@pytest.fixture
def faculties(monkeypatch):
    """The teachers of each fit, which the estimator does not keep."""
    seen, fit = [], Faculty.fit

    def recorded(*args):
        seen.append(fit(*args))
        return seen[-1]

    monkeypatch.setattr(Faculty, "fit", recorded)
    return seen
