import numpy as np
import pandas as pd
import pytest

from tabular_pretrain.tables.frames import Schema
from tabular_pretrain.tables.front_end import FrontEnd
from tests.saving.write_files import orders


def front_end_of(table):
    return FrontEnd.fit(table, Schema.of(table))[0]


def test_a_gap_shows_in_every_kind_of_column_but_text(rng):
    front_end, table = front_end_of(orders(600, seed=0)), orders(40, seed=1)
    table = table.mask(rng.random(table.shape) < 0.3)
    expected = table[list(front_end.layout.columns)].isna().assign(note=False)
    batch = front_end.batch(table)
    np.testing.assert_array_equal(batch.gaps, expected)
    np.testing.assert_array_equal(front_end.gaps_in(table), expected)
    np.testing.assert_array_equal(batch.rows, front_end.transformer.transform(table))
    assert np.isfinite(batch.rows).all()


@pytest.mark.parametrize("cell", [None, np.nan, "", " ", "NA", "null"])
def test_one_row_shows_its_gaps_however_they_are_written(pool, cell):
    row = pd.DataFrame([{"age": cell, "job": cell, "income": 1e4, "city": cell}])
    assert front_end_of(pool).batch(row).gaps.tolist() == [[True, True, False, True]]


def test_a_level_that_is_called_none_is_no_gap(pool):
    front_end = front_end_of(pool.assign(job=pool["job"].replace("cook", "None")))
    assert not front_end.batch(pool.assign(job=["None", None] * 300)).gaps[:, 1].any()


def test_a_cell_in_another_unit_is_no_gap(rng):
    sizes = [f"{each:.1f} {unit}" for each in rng.uniform(1, 9, 100) for unit in ("GB", "cores")]
    front_end = front_end_of(pd.DataFrame({"size": sizes}))
    gaps = front_end.batch(pd.DataFrame({"size": ["2 GB", "3 cores", None]})).gaps
    assert len(front_end.layout.names) == 4
    assert gaps[:, 0].tolist() == [False, False, True]
