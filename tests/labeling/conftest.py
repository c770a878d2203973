from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tabular_pretrain import MCLTransformer, PretrainedClassifier, PretrainedRegressor


class Echo:
    """Another library's model, whose predictions are the columns of X."""

    def __init__(self, classes=None):
        if classes is not None:
            self.classes_ = np.array(classes)

    def predict(self, X):
        return np.asarray(X)[:, 0].astype(float)

    def predict_proba(self, X):
        return np.asarray(X)


class Shop:
    """Customers with a plan and a bill, of whom the first 300 have labels."""

    THOROUGH = MappingProxyType({"cv": "auto", "max_steps": 150})  # where the fit itself is judged

    def __init__(self, n_rows=3000, n_labels=300):
        rng = np.random.default_rng(1)
        table = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["age", "use"])
        table["region"] = rng.choice(["north", "south", "west"], n_rows, p=[0.6, 0.3, 0.1])
        odds = softmax(np.c_[5 * table["age"], -5 * table["age"], 4 * table["use"] - 3], axis=1)
        drawn = (odds.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)
        self.table = table.set_axis(np.arange(n_rows)[::-1] // 2)  # no default, and repeated
        self.plans = np.array(["basic", "family", "pro"], object)[drawn]
        self.bills = 50 + 10 * table["age"].to_numpy() + rng.normal(0, 2, n_rows)
        self.X, self.pool, self.n = self.table[:n_labels], self.table[n_labels:], n_labels

    @staticmethod
    def make(cls=PretrainedClassifier, **parameters):
        transformer = MCLTransformer(hidden_layer_sizes=(16, 16), max_steps=5, batch_size=32)
        settings = {"teachers": ["linear"], "cv": 3, "max_steps": 60, "learning_rate": 0.03}
        return cls(transformer=transformer, random_state=0, **settings | parameters)

    def fit(self, truth, cls=PretrainedClassifier, **parameters):
        return self.make(cls, **parameters).fit(self.X, truth[: self.n], X_unlabeled=self.pool)

    def sampled(self, truth, n_rows):
        """Labels for the last rows of the pool, which are in random order."""
        y = pd.Series(truth[self.n :], self.pool.index)
        return y.where(np.arange(len(y)) >= len(y) - n_rows)


@pytest.fixture(scope="session")
def echo():
    return Echo


@pytest.fixture(scope="session")
def shop():
    return Shop()


@pytest.fixture(scope="session")
def of_plans(shop):
    return shop.fit(shop.plans, **shop.THOROUGH)


@pytest.fixture(scope="session")
def fine_tuned_pipeline(shop):
    step = MCLTransformer(fine_tune=True, hidden_layer_sizes=(8,), max_steps=5, random_state=0)
    model = make_pipeline(StandardScaler(), step, LogisticRegression())
    return model.fit(shop.X[["age", "use"]][:127], shop.plans[:127])


@pytest.fixture(scope="session")
def of_bills(shop):
    return shop.fit(shop.bills, PretrainedRegressor, **shop.THOROUGH)
