import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

from tabular_pretrain.tables.source import open_source


@pytest.mark.parametrize("index", [range(600), np.arange(600)[::-1] * 2])
def test_a_frame_and_its_file_answer_alike(pool, tmp_path, index):
    table = pool[["age", "income"]].set_axis(index)
    table.to_parquet(tmp_path / "pool", row_group_size=100)
    positions = np.array([599, 3, 3, 250])
    sources = open_source(table), open_source(tmp_path / "pool")
    for source in sources:
        assert (len(source), source.names) == (600, ["age", "income"])
        assert source.index.equals(table.index)
        assert source.has_own_index == (index[0] != 0)
        assert source.column("age").tolist() == table["age"].tolist()
        assert_frame_equal(source.take(positions), table.iloc[positions].set_axis(positions))
        places, blocks = zip(*source.blocks(np.unique(positions)), strict=True)
        assert np.concatenate(places).tolist() == [3, 250, 599]
        np.testing.assert_array_equal(pd.concat(blocks), table.iloc[[3, 250, 599]])
    np.testing.assert_array_equal(*(source.draw(50, seed=0) for source in sources))


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_blocks_keep_the_type_of_the_table(rows, form):
    table = form(rows)
    assert {type(block) for _, block in open_source(table).blocks()} == {type(table)}
