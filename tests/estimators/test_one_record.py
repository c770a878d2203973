"""One record takes shortcuts, which must change nothing."""

import gc
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import MCLTransformer, PretrainedRegressor
from tests.saving.write_files import orders

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.fixture
def model(X, pool, hasty):
    return PretrainedRegressor(**hasty).fit(X, X["age"], X_unlabeled=pool)


def test_a_record_predicts_as_in_a_batch(model, X):
    together = model.predict(X)
    as_dicts = [model.predict(record)[0] for record in X.to_dict("records")]
    as_frames = [model.predict(X.iloc[[n]])[0] for n in range(len(X))]
    np.testing.assert_allclose([as_dicts, as_frames], [together] * 2, rtol=1e-12)


def test_a_lone_cell_is_read_and_told_of_as_a_repeated_one(quick):
    table = orders(300, seed=0).drop(columns="note").assign(flag=[True, False] * 150)
    table = table.assign(rate=table["items"].astype(str) + "%", code=["01", "1", "2.5"] * 100)
    cells = [3, 2.5, True, 10**30, np.float32(0.1), np.nan, None, np.inf, 0.5, 1, "7", " BONN"]

    def read(front_end, frame):
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                rows = front_end.read(frame, "model").values
            return rows[0].tolist(), [str(each.message) for each in caught]
        except ValueError as error:
            return str(error)

    for name in table.columns.drop(["order", "year", "price"]):
        given = table[[name, "price"]]
        mcl = MCLTransformer(**quick, categorical_features=given.columns == "code").fit(given)
        for cell in cells:
            record, front_end = {name: cell, "price": 20.0}, mcl._front_end
            assert read(front_end, record) == read(front_end, [record] * 2)
            frame = pd.DataFrame([record] * 2)
            assert read(front_end, frame[:1]) == read(front_end, frame)


def test_predicting_keeps_no_network_alive(X, pool, hasty):
    model = PretrainedRegressor(**hasty).fit(X, X["age"], X_unlabeled=pool)
    model.predict(X)
    network = weakref.ref(model.net_.module_)
    del model
    gc.collect()
    assert network() is None
