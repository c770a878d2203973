import pandas as pd
import pytest

from tabular_pretrain.pretrain.encoding import fit_and_encode
from tabular_pretrain.pretrain.nets.mcl import MCLNet
from tabular_pretrain.pretrain.settings import PretrainingSettings
from tabular_pretrain.support.deadline import Deadline
from tabular_pretrain.tables.table import read_table
from tabular_pretrain.tables.text_budget import TextBudget


class Fitted:
    """The front end as a fit makes it, of a table or of the values of one column, "c"."""

    def __init__(self, X, pool=None, categories=None, texts="auto", preprocessor=None):
        table = read_table(self.table(X), None, self.table(pool), "it")
        settings = PretrainingSettings(
            MCLNet(),
            preprocessor=preprocessor,
            categorical_features=categories,
            text_features=texts,
        )
        budget = TextBudget(None, None, Deadline(None), "cpu", False)
        self.encoded = fit_and_encode(table, settings, budget)
        self.front_end, self.rows = self.encoded.front_end, self.encoded.labeled.values

    @staticmethod
    def table(X):
        return X if X is None or isinstance(X, pd.DataFrame) else pd.DataFrame({"c": X})

    def __call__(self, X):
        return self.front_end.read(self.table(X), "it").values

    def odd(self, X):
        return self.front_end.check_rows(self.table(X), "it")

    @property
    def read_as(self):
        return self.front_end.report.loc["c", "read_as"]


@pytest.fixture(scope="session")
def fit():
    return Fitted
