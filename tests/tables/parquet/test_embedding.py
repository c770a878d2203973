from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tabular_pretrain import MCLTransformer, UnlabeledRows


@pytest.fixture
def mcl(pool, quick):
    return MCLTransformer(**quick).fit(pool)


def test_the_file_holds_the_keys_and_the_features_in_order(mcl, pool, write, tmp_path, capsys):
    keys = pd.DataFrame({"id": pd.array([None, *(2**60 + np.arange(599))], "Int64"), "code": "007"})
    mcl.transform_parquet(write(pool.join(keys)), tmp_path / "out", keep=["id", "code"])
    written = pd.read_parquet(tmp_path / "out", dtype_backend="numpy_nullable")
    assert list(written) == ["id", "code", *mcl.get_feature_names_out()]
    pd.testing.assert_frame_equal(
        written[["id", "code"]], keys, check_dtype=False, check_exact=True
    )
    np.testing.assert_array_equal(written.iloc[:, 2:].to_numpy(np.float32), mcl.transform(pool))
    assert "600/600" in capsys.readouterr().err


def test_far_dates_of_spark_and_lists_are_kept(mcl, pool, tmp_path):
    (folder := tmp_path / "pool").mkdir()
    never = datetime(9999, 12, 31)
    for name, tags in (("0", ["a"]), ("1", [])):
        table = pa.table(pool[:2]).append_column("tags", [[tags] * 2])
        table = table.append_column("until", [[never] * 2])
        pq.write_table(table, folder / name, use_deprecated_int96_timestamps=True)
    mcl.transform_parquet(folder, tmp_path / "out", keep=["until", "tags"], verbose=False)
    written = pq.read_table(tmp_path / "out", columns=["until", "tags"]).to_pydict()
    assert written == {"until": [never] * 4, "tags": [["a"], ["a"], [], []]}


def test_long_codes_with_gaps_are_not_rounded(pool, quick, write, tmp_path):
    pool["code"] = pd.array([None, *(2**60 + np.arange(599) % 3)], "Int64")
    mcl = MCLTransformer(**quick, categorical_features=["code"]).fit(pool)
    mcl.transform_parquet(write(pool), tmp_path / "out", verbose=False)
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "out"), mcl.transform(pool))


def test_keys_may_lie_outside_the_columns_for_an_array(rows, quick, write, tmp_path):
    mcl, table = MCLTransformer(**quick).fit(rows), pd.DataFrame(rows, columns=list("abcde"))
    source = UnlabeledRows(write(table.assign(id=table.index)), columns=list(table))
    mcl.transform_parquet(source, tmp_path / "out", keep="id", verbose=False)
    written = pd.read_parquet(tmp_path / "out")
    np.testing.assert_array_equal(written, np.c_[table.index, mcl.transform(rows)])


def test_a_key_keeps_its_name_before_a_feature(mcl, pool, write, tmp_path):
    with pytest.warns(UserWarning, match="age.1"):
        mcl.transform_parquet(write(pool), tmp_path / "out", keep="age", verbose=False)
    written = pd.read_parquet(tmp_path / "out")
    assert written["age"].tolist() == pool["age"].tolist()
    assert written["age.1"].dtype == np.float32


def test_a_failure_names_the_file_and_leaves_the_old_output(mcl, pool, write, tmp_path):
    pool["age"] = [*pool["age"][:-1].astype(str), "old"]
    folder = write(pool)
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(ValueError, match=r"2\.parquet.*'age'.*'old'"):
        mcl.transform_parquet(folder, tmp_path / "out", verbose=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "pool"]
    assert (tmp_path / "out").read_text() == "earlier"


def test_wrong_destinations_and_keys_are_refused(mcl, pool, write, tmp_path):
    folder = write(pool)
    with pytest.raises(ValueError, match="outside the source"):
        mcl.transform_parquet(folder, folder / "0.parquet")
    (folder / "link").symlink_to((folder / "0.parquet").rename(tmp_path / "linked"))
    with pytest.raises(ValueError, match="outside the source"):
        mcl.transform_parquet(folder, tmp_path / "linked")
    for destination in (tmp_path, f"{tmp_path}/new/"):
        with pytest.raises(IsADirectoryError):
            mcl.transform_parquet(folder, destination)
    with pytest.raises(ValueError, match=r"lacks the columns \['id'\]"):
        mcl.transform_parquet(folder, tmp_path / "out", keep="id")


def test_a_column_that_the_fit_left_out_is_not_needed(pool, quick, write, tmp_path):
    mcl = MCLTransformer(**quick).fit(pool.assign(year=2021))
    mcl.transform_parquet(write(pool), tmp_path / "out", verbose=False)
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "out"), mcl.transform(pool))
