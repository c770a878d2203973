import io

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain.model.residuals import Sample, tally_levels
from tabular_pretrain.tables.hashing import level_hashes, row_keys


def test_rows_keep_their_keys_through_files_and_other_dtypes(rng):
    table = pd.DataFrame(
        {
            "amount": rng.lognormal(size=4),
            "number": [2**40 + 1, 2**40 + 2, 0, -1],
            "flag": [True, None, False, True],
            "code": pd.Categorical(["1", "2", None, "2"]),
            "note": ["né", "7", "", None],
            "day": pd.to_datetime(["2020-01-01", None, "2021-05-06", "2021-05-07"]),
            "time": pd.date_range("2020-01-01 12:30", periods=4, freq="h", tz="Europe/Paris"),
        }
    )
    keys = row_keys(table, table.columns)
    copies = [
        pd.read_csv(io.StringIO(table.to_csv())),
        pd.read_parquet(io.BytesIO(table.to_parquet())),
    ]
    for copy in [*copies, table.astype(object), table.convert_dtypes()]:
        assert (row_keys(copy, table.columns) == keys).all()
    for name in table:
        changed = table.assign(**{name: table[name].array[[1, 0, 2, 3]]})
        assert (row_keys(changed, table.columns) == keys).tolist() == [False, False, True, True]


def test_levels_are_tallied_as_a_groupby_would_but_never_singly(rng):
    frame = pd.DataFrame({"a": rng.geometric(0.3, 80), "b": rng.choice([1, 2], 80)})
    truths, weights = rng.normal(size=(80, 1)), rng.uniform(1, 2, 80)
    sample = Sample(truths, truths + rng.normal(size=(80, 1)), weights, np.arange(80))
    levels, kept = tally_levels(sample, frame)
    line = np.polyfit(sample.predicted[:, 0], truths[:, 0], 1, w=weights**0.5)
    residuals = truths[:, 0] - line[0] * sample.predicted[:, 0]
    for name in frame:
        for value, rows in frame.groupby(name).indices.items():
            found = kept.take(pd.Index(levels).get_indexer(level_hashes(name, pd.Series([value]))))
            own, mean = weights[rows], np.average(residuals[rows], weights=weights[rows])
            variance = np.average((residuals[rows] - mean) ** 2, weights=own)
            expected = np.array([own.sum() ** 2 / (own @ own), mean, variance**0.5])
            assert [x.item() for x in vars(found).values()] == pytest.approx(
                expected * (len(rows) > 2)
            )


def test_rows_that_err_together_count_as_fewer(rng):
    groups = np.arange(2000) // 4
    shared, own = rng.normal(size=(500, 1))[groups], rng.normal(size=(2000, 1))
    sample = Sample(own, own, np.ones(2000), groups)
    assert sample.n_effective(shared) == pytest.approx(500)
    assert sample.n_effective(shared + own) == pytest.approx(2000 / (1 + 3 * 0.5), rel=0.1)
    assert sample.n_effective(own) > 1800
