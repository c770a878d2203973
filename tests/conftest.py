import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import settings

from tabular_pretrain.nets import MCLNet

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Tiny networks gain nothing from threads, and crawl when another process takes a core."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def _people(n_rows, seed):
    rng = np.random.default_rng(seed)
    job = rng.choice(["cook", "nurse", "pilot"], n_rows)
    income = np.exp(rng.normal(10, 0.5, n_rows) + (job == "pilot"))
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "job": job,
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, income.round(2)),
            "city": rng.choice(np.array(["Bonn", "Lyon", "Málaga", None]), n_rows),
        }
    )


@pytest.fixture
def X():
    return _people(60, seed=0)


@pytest.fixture
def y(X):
    return (X["job"] == "pilot").to_numpy().astype(int)


@pytest.fixture
def pool():
    return _people(600, seed=1)


@pytest.fixture
def quick():
    """Parameters for a fit of a few milliseconds."""
    return {"hidden_layer_sizes": (16, 8), "max_steps": 5, "batch_size": 32, "random_state": 0}


@pytest.fixture
def rows():
    return np.random.default_rng(0).normal(size=(600, 5)).astype(np.float32)


@pytest.fixture
def pretrainings(monkeypatch):
    """The mask probability of each net that is really trained."""
    seen, fit_loop = [], MCLNet.fit_loop

    def counted(net, *args):
        seen.append(net.mask_probability)
        return fit_loop(net, *args)

    monkeypatch.setattr(MCLNet, "fit_loop", counted)
    return seen
