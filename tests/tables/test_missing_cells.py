import numpy as np
import pandas as pd
import pytest

from tests.saving.write_files import orders
from tests.tables.conftest import Fitted


def front_end_of(table):
    return Fitted(table).front_end


def test_a_missing_value_shows_in_every_kind_of_column(rng):
    front_end, table = front_end_of(orders(600, seed=0)), orders(40, seed=1)
    table = table.mask(rng.random(table.shape) < 0.3)
    expected = table[list(front_end.layout.columns)].isna()
    rows = front_end.encode(table)
    np.testing.assert_array_equal(rows.missing, expected)
    np.testing.assert_array_equal(rows.values, front_end.transformer.transform(table))
    assert np.isfinite(rows.values).all()


@pytest.mark.parametrize("cell", [None, np.nan, "", " ", "NA", "null"])
def test_one_row_shows_its_missing_values_however_they_are_written(pool, cell):
    row = pd.DataFrame([{"age": cell, "job": cell, "income": 1e4, "city": cell}])
    assert front_end_of(pool).encode(row).missing.tolist() == [[True, True, False, True]]


def test_a_level_that_is_called_none_is_not_missing(pool):
    front_end = front_end_of(pool.assign(job=pool["job"].replace("cook", "None")))
    assert not front_end.encode(pool.assign(job=["None", None] * 300)).missing[:, 1].any()


def test_a_cell_in_another_unit_is_not_missing(rng):
    sizes = [f"{each:.1f} {unit}" for each in rng.uniform(1, 9, 100) for unit in ("GB", "cores")]
    front_end = front_end_of(pd.DataFrame({"size": sizes}))
    missing = front_end.encode(pd.DataFrame({"size": ["2 GB", "3 cores", None]})).missing
    assert len(front_end.layout.names) == 4
    assert missing[:, 0].tolist() == [False, False, True]
