import pandas as pd
import pytest

from tabular_pretrain.pretrain.encoding import EncodedRows, ReadingSettings
from tabular_pretrain.support.deadline import Deadline
from tabular_pretrain.tables.table import Table
from tabular_pretrain.tables.text_budget import TextBudget


class Fitted:
    """The front end as a fit makes it, of a table or of the values of one column, "c"."""

    def __init__(self, X, pool=None, categories=None, texts="auto"):
        given = Table.read(self.table(X), None, self.table(pool), "it")
        budget = TextBudget(None, None, Deadline(None), "cpu", False)
        self.encoded = EncodedRows.fit(given, ReadingSettings(None, categories, texts, budget))
        self.front_end, self.rows = self.encoded.front_end, self.encoded.labeled

    @staticmethod
    def table(X):
        return X if X is None or isinstance(X, pd.DataFrame) else pd.DataFrame({"c": X})

    def __call__(self, X):
        return self.front_end.read(self.table(X), "it").rows

    def odd(self, X):
        return self.front_end.check_rows(self.table(X), "it")

    @property
    def read_as(self):
        return self.front_end.report.loc["c", "read_as"]


@pytest.fixture(scope="session")
def fit():
    return Fitted
