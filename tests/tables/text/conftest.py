from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin

TOPICS = {
    "bill": ["invoice", "refund", "charge", "payment", "receipt", "card", "price", "account"],
    "bug": ["crash", "error", "screen", "freeze", "update", "login", "button", "window"],
}
FILLERS = ["the", "my", "please", "today", "again", "with", "about", "help", "urgent", "thanks"]


def _tickets(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    topics = rng.choice(list(TOPICS), n_rows)
    bodies = [
        " ".join(rng.permutation([*rng.choice(TOPICS[topic], 3), *rng.choice(FILLERS, 4)]))
        for topic in topics
    ]
    return pd.DataFrame({"body": bodies, "age": rng.integers(60, size=n_rows)}), topics


@pytest.fixture(scope="session")
def tickets():
    """Makes a table with a column of prose, and its topics."""
    return _tickets


class Vowels(TransformerMixin, BaseEstimator):
    """A text encoder that notes each string."""

    seen = Counter()  # noqa: RUF012

    def fit(self, texts, y=None):
        return self

    def transform(self, texts):
        self.seen.update(list(texts))
        return np.array([[text.count(vowel) for vowel in "aeiou"] for text in texts])


@pytest.fixture
def vowels():
    Vowels.seen.clear()
    return Vowels()
