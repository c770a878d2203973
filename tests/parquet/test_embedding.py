import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import MCLTransformer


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
    with pytest.raises(IsADirectoryError):
        mcl.transform_parquet(folder, tmp_path)
    with pytest.raises(ValueError, match=r"lacks the columns \['id'\]"):
        mcl.transform_parquet(folder, tmp_path / "out", keep="id")
