import io
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from tabular_pretrain import ContrastiveMixupTransformer, MCLTransformer, UnlabeledRows
from tabular_pretrain.pretrain.nets import loop
from tabular_pretrain.pretrain.nets.checkpoint import Checkpoint
from tabular_pretrain.pretrain.nets.mcl import MCLNet
from tabular_pretrain.tables.parquet import files as files_module
from tabular_pretrain.tables.source import draw_rows

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.fixture
def batches(monkeypatch):
    """Every batch that an MCL trains on, in epochs of three steps."""
    seen, batch_loss = [], MCLNet.batch_loss

    def recorded(net, batch, training):
        seen.append(batch.numpy())
        return batch_loss(net, batch, training)

    monkeypatch.setattr(MCLNet, "batch_loss", recorded)
    monkeypatch.setattr(loop.StepSchedule, "steps_per_epoch", 3)
    return seen


def test_a_small_pool_on_disk_gives_the_same_model(reader, X, y, pool, write):
    on_disk = reader.fit_output(X, y, UnlabeledRows(write(pool)))
    np.testing.assert_array_equal(on_disk, reader.fit_output(X, y, pool))


def test_every_estimator_takes_a_large_pool(subject, X, y, pool, write, little_memory):
    fitted = subject.make().fit(X, y, X_unlabeled=UnlabeledRows(write(pool)))
    assert getattr(fitted, "transformer_", fitted).n_pretraining_rows_ == len(pool)
    assert np.isfinite(subject.output(fitted, X)).all()


def test_batches_mix_a_sorted_pool_and_go_past_the_sample(quick, write, little_memory, batches):
    table = pd.DataFrame({"time": np.linspace(0, 1, 3000), "kind": np.repeat(list("abc"), 1000)})
    fitted = MCLTransformer(**quick | {"max_steps": 60}).fit(UnlabeledRows(write(table)))
    assert sorted(fitted.layout_.levels[1]) == list("abc")
    assert all(len(np.unique(batch[:, 1])) == 3 for batch in batches)
    assert len(np.unique(np.vstack(batches)[:, 0])) > 1000


def test_a_resumed_fit_repeats_an_unbroken_one(
    X, pool, quick, write, little_memory, batches, tmp_path, monkeypatch
):
    on_disk, mcl = UnlabeledRows(write(pool)), MCLTransformer(**quick | {"max_steps": 24})
    unbroken = clone(mcl).fit(on_disk).transform(X)
    save = Checkpoint.save

    def break_once(checkpoint, net, dataset):
        save(checkpoint, net, dataset)
        if net.n_steps_ == 18:
            raise TimeoutError

    monkeypatch.setattr(Checkpoint, "save", break_once)
    with pytest.raises(TimeoutError):
        mcl.set_params(checkpoint=tmp_path / "run").fit(on_disk)
    np.testing.assert_array_equal(mcl.fit(on_disk).transform(X), unbroken)
    assert len(batches) == 2 * 24


def test_folds_share_a_pretraining_until_the_files_change(
    X, y, pool, quick, write, little_memory, pretrainings, tmp_path
):
    folder = write(pool)
    pipe = make_pipeline(MCLTransformer(**quick, memory=tmp_path / "cache"), LogisticRegression())
    given = {"mcltransformer__X_unlabeled": UnlabeledRows(folder)}
    cross_val_score(pipe, X, y, cv=2, params=given)
    assert len(pretrainings) == 1
    unsampled = np.setdiff1d(np.arange(200), draw_rows(np.full(12, 50), 200, 600, seed=0))[0]
    pool.loc[unsampled, "age"] = 99
    pool[:200].to_parquet(folder / "0.parquet", index=False, row_group_size=50)
    pipe.fit(X, y, **given)
    assert len(pretrainings) == 2


def test_pseudo_labels_are_indexed_by_row_number(X, y, pool, quick, write, little_memory):
    mixup = ContrastiveMixupTransformer(**quick | {"max_steps": 60}, cv=None)
    labels = mixup.fit(X, y, X_unlabeled=UnlabeledRows(write(pool))).pseudo_labels_.dropna()
    assert 100 < len(labels) <= 200 < labels.index.max()
    assert (labels == (pool["job"][labels.index] == "pilot")).mean() > 0.8


def test_partition_folders_are_columns(X, pool, quick, tmp_path):
    pool.to_parquet(tmp_path / "pool", partition_cols=["job"])
    (tmp_path / "pool" / "_SUCCESS").touch()
    on_disk = MCLTransformer(**quick).fit(X, X_unlabeled=UnlabeledRows(tmp_path / "pool"))
    assert on_disk.layout_ == MCLTransformer(**quick).fit(X, X_unlabeled=pool).layout_


def test_files_may_differ_in_width_and_in_empty_columns(X, pool, quick, write):
    pool.loc[:199, "city"] = None
    folder = write(pool)
    pool[200:400].astype({"age": "int8", "job": "category"}).to_parquet(folder / "1.parquet")
    on_disk = MCLTransformer(**quick).fit(UnlabeledRows(folder)).transform(X)
    np.testing.assert_array_equal(on_disk, MCLTransformer(**quick).fit(pool).transform(X))


def test_codes_in_folder_names_keep_their_zeros(pool, quick, tmp_path):
    pool["job"] = pool["job"].map({"cook": "007", "nurse": "7", "pilot": "12"})
    pool.to_parquet(tmp_path / "pool", partition_cols=["job"])
    MCLTransformer(**quick).fit(pool[["age"]]).transform_parquet(
        tmp_path / "pool", tmp_path / "out", keep="job", verbose=False
    )
    assert pd.read_parquet(tmp_path / "out")["job"].tolist() == sorted(pool["job"])


@pytest.mark.parametrize(
    ("names", "values", "dtype"),
    [
        (["01", "02", "11"], [1, 2, 11], "int64"),
        (["01", "02", "11"], [1, 2, 11], "category"),
        (["01", "02", "__HIVE_DEFAULT_PARTITION__"], [1, 2, None], "float64"),
        (["01", "1", "11"], ["01", "1", "11"], "object"),
        (["0.50", "1", "2.5"], [0.5, 1, 2.5], "category"),
        (["true", "false", "true"], [True, False, True], "bool"),
        (["2024-01-05", "2024-03-01", "2025-01-01"], None, "datetime64[ns]"),
    ],
)
def test_a_folders_name_is_read_as_x_has_that_column(names, values, dtype, pool, quick, tmp_path):
    pool["month"] = pd.Series(np.repeat(np.array(values or names, object), 200)).astype(dtype)
    for number, name in enumerate(names):
        (folder := tmp_path / f"part={number}" / f"month={name}").mkdir(parents=True)
        pool.drop(columns="month")[200 * number :][:200].to_parquet(folder / "0.parquet")
    X, mcl = pool[::2], MCLTransformer(**quick)
    expected = mcl.fit_transform(X, X_unlabeled=pool)
    on_disk = mcl.fit_transform(X, X_unlabeled=UnlabeledRows(tmp_path))
    np.testing.assert_array_equal(on_disk, expected)


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_is_refused_from_above_and_below(log, kind, pool, quick, tmp_path):
    table = tmp_path / "lake" / "people"
    data = table / "data" if kind == "Iceberg" else table
    pool.to_parquet(data, partition_cols=["job"])
    mcl = MCLTransformer(**quick).fit(UnlabeledRows(data))
    (table / log).parent.mkdir()
    (table / log).write_text("{}")
    for folder in (table.parent, table, data, data / "job=cook"):
        with pytest.raises(ValueError, match=f"the log of an? {kind} table"):
            clone(mcl).fit(UnlabeledRows(folder))
    with pytest.raises(ValueError, match=f"{kind} table"):
        mcl.transform_parquet(table, tmp_path / "features")
    mcl.fit(UnlabeledRows(next(data.rglob("*.parquet"))))  # a file is just its rows


@pytest.mark.parametrize(
    ("group_rows", "n_bytes", "most_reads"),
    [(2000, 2**26, 3), (2000, 2**20, 8), (20_000, 2**20, 99)],
)
def test_a_file_takes_few_reads_of_bounded_size(
    group_rows, n_bytes, most_reads, tmp_path, monkeypatch
):
    sizes = []

    class Counted(io.FileIO):
        def read(self, size):
            sizes.append(size)
            return super().read(size)

    table = pd.DataFrame(np.random.default_rng(0).random((20_000, 20))).add_prefix("x")
    table.to_parquet(tmp_path / "pool", row_group_size=group_rows, use_dictionary=False)
    monkeypatch.setattr(files_module, "_BYTES_AT_ONCE", n_bytes)
    files = files_module.ParquetFiles(tmp_path / "pool")
    store = SimpleNamespace(open_input_file=lambda path: pa.PythonFile(Counted(path), "r"))
    pieces = replace(*files.segments(), filesystem=store).read(files.select(files.names))
    pd.testing.assert_frame_equal(pa.concat_tables(pieces).to_pandas(), table)
    assert len(sizes) <= most_reads
    assert max(sizes) <= n_bytes


@pytest.mark.parametrize("dtype", ["int64", "category"])
@pytest.mark.parametrize("partitions", [None, ["year"]])
def test_numbers_are_categories_where_x_has_them_so(dtype, partitions, pool, quick, tmp_path):
    pool["year"] = (2020 + pool["age"] % 5).astype(dtype)
    pool.astype({"year": int}).to_parquet(tmp_path / "pool", partition_cols=partitions)
    on_disk = MCLTransformer(**quick).fit(pool[:50], X_unlabeled=UnlabeledRows(tmp_path / "pool"))
    in_memory = MCLTransformer(**quick).fit(pool[:50], X_unlabeled=pool)
    assert on_disk.layout_ == in_memory.layout_


def test_the_types_of_what_is_empty_or_unused_do_not_matter(X, pool, quick, write):
    pool.loc[:199, "city"] = None
    folder = write(pool.assign(note="text"))
    pool[:200].assign(city=np.nan, note=1.5).to_parquet(folder / "0.parquet")
    pd.DataFrame().to_parquet(folder / "empty.parquet")
    on_disk = MCLTransformer(**quick).fit_transform(X, X_unlabeled=UnlabeledRows(folder))
    in_memory = MCLTransformer(**quick).fit_transform(X, X_unlabeled=pool)
    np.testing.assert_array_equal(on_disk, in_memory)


def damage_pages(file, part):
    content = file.read_bytes()
    file.write_bytes(content[:4] + bytes(300) + content[304:])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file, part: file.write_bytes(file.read_bytes()[:-20]), "Cannot read"),
        (lambda file, part: file.write_bytes(b""), "Cannot read"),
        (lambda file, part: part.to_csv(file), "Cannot read"),
        (damage_pages, "Cannot read"),
        (lambda file, part: part.drop(columns="age").to_parquet(file), r"lacks \['age'\]"),
        (lambda file, part: part.assign(new=1).to_parquet(file), r"adds \['new'\]"),
        (lambda file, part: part.astype({"age": str}).to_parquet(file), "Column 'age' is"),
    ],
)
def test_a_faulty_file_is_named(spoil, message, pool, quick, write):
    folder = write(pool)
    spoil(folder / "0.parquet", pool[:200])
    with pytest.raises(ValueError, match=message) as caught:
        MCLTransformer(**quick).fit(UnlabeledRows(folder))
    assert str(caught.value).index("0.parquet") == str(caught.value).index(".parquet") - 1


def test_files_may_differ_outside_the_chosen_columns(pool, quick, write):
    folder = write(pool)
    pool[:200].assign(new=1).to_parquet(folder / "0.parquet")
    fitted = MCLTransformer(**quick).fit(UnlabeledRows(folder, columns=["job", "age"]))
    assert list(fitted.feature_names_in_) == ["job", "age"]


def test_wrong_paths_are_explained(X, pool, quick, write, tmp_path):
    mcl = MCLTransformer(**quick)
    with pytest.raises(FileNotFoundError, match="absent"):
        mcl.fit(UnlabeledRows(tmp_path / "absent"))
    with pytest.raises(ValueError, match="no files"):
        mcl.fit(UnlabeledRows(tmp_path))
    folder = write(pool.drop(columns="age"))
    with pytest.raises(TypeError, match=r"UnlabeledRows\(path\)"):
        mcl.fit(X, X_unlabeled=folder)
    with pytest.raises(TypeError, match="transform_parquet"):
        mcl.fit_transform(UnlabeledRows(folder))
    with pytest.raises(ValueError, match=r"parquet lacks the columns \['age'\]"):
        mcl.fit(X, X_unlabeled=UnlabeledRows(folder))


@given(st.lists(st.integers(0, 30), min_size=1, max_size=200), st.integers(1, 300))
def test_drawn_rows_are_distinct_and_exist(sizes, n_rows):
    positions = draw_rows(np.array(sizes), n_rows, n_to_decode=4 * n_rows, seed=0)
    assert len(positions) <= n_rows
    assert (np.diff(np.r_[-1, positions, sum(sizes)]) > 0).all()


def test_rows_of_small_and_large_groups_are_drawn_alike():
    sizes = np.tile([10, 90], 500)
    drawn = np.concatenate([draw_rows(sizes, 200, n_to_decode=800, seed=n) for n in range(100)])
    assert np.mean(drawn % 100 < 10) == pytest.approx(0.1, abs=0.02)
    np.testing.assert_allclose(np.bincount(drawn // 5000) / len(drawn), 0.1, atol=0.01)
