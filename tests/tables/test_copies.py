"""A row counts once, however often it is passed."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import MCLTransformer, PretrainedClassifier
from tabular_pretrain.tables.copies import find_copies, identify_rows
from tabular_pretrain.tables.hashing import row_hashes

pytestmark = pytest.mark.usefixtures("short_searches")

WORD, LEVEL = "zqxjv", "vxqzton"


def notes(n_rows_with_a_secret, n_rows=120):
    """The first rows share a name in their text, and a city."""
    rng = np.random.default_rng(0)
    words = rng.choice(["left", "at", "the", "red", "door", "by", "noon"], (n_rows, 8))
    table = pd.DataFrame(
        {
            "note": map(" ".join, words),
            "city": rng.choice(["Bonn", "Lyon"], n_rows),
            "size": rng.normal(size=n_rows),
        }
    )
    table.loc[: n_rows_with_a_secret - 1, "note"] += f" {WORD}"
    table.loc[: n_rows_with_a_secret - 1, "city"] = LEVEL
    return table


@pytest.fixture
def secrets_in(tmp_path):
    def found(model):
        model.save(tmp_path / "model")
        with zipfile.ZipFile(tmp_path / "model") as archive:
            saved = b"".join(map(archive.read, archive.namelist()))
        files = saved, pickle.dumps(model)
        assert all(b"Lyon" in content for content in files)
        return [secret.encode() in content for secret in (WORD, LEVEL) for content in files]

    return found


@pytest.mark.filterwarnings("ignore::tabular_pretrain.LabelsUnlikePoolWarning")
@pytest.mark.parametrize("name", ["MCLTransformer", "PretrainedClassifier"])
@pytest.mark.parametrize("n_rows", [4, 5])
def test_a_row_in_both_x_and_the_pool_counts_once(subject_named, secrets_in, name, n_rows):
    table = notes(n_rows)
    model = subject_named(name).make().fit(table[:60], table["size"][:60] > 0, X_unlabeled=table)
    assert secrets_in(model) == [n_rows == 5] * 4


@pytest.mark.parametrize("n_rows", [4, 5])
def test_copies_count_once_even_with_ids_of_their_own(quick, secrets_in, n_rows):
    table = pd.concat([notes(n_rows, 60)] * 3).assign(id=range(180))
    assert secrets_in(MCLTransformer(**quick).fit(table)) == [n_rows == 5] * 4


@pytest.mark.parametrize("n_rows", [4, 5])
def test_a_join_that_copied_the_rows_of_x_copied_those_of_the_pool(quick, secrets_in, n_rows):
    table = pd.concat([notes(n_rows)] * 3)
    model = MCLTransformer(**quick).fit(table[table.index >= 60], X_unlabeled=table)
    assert secrets_in(model) == [n_rows == 5] * 4


@pytest.mark.parametrize("n_groups", [4, 5])
def test_the_rows_of_a_group_count_once(quick, secrets_in, n_groups):
    model = MCLTransformer(**quick).fit(notes(2 * n_groups), groups=np.arange(120) // 2)
    assert secrets_in(model) == [n_groups == 5] * 4


@pytest.mark.parametrize("ids", [range(200), np.arange(200.0), [f"u{n}" for n in range(200)]])
def test_an_id_does_not_hide_copies(rng, ids):
    X = pd.concat([pd.DataFrame(rng.normal(size=(100, 3)))] * 2).assign(id=ids)
    numbers = find_copies(X, X[:0])
    assert (numbers[:100] == numbers[100:]).all()
    assert len(set(numbers)) == 100


def test_copies_with_a_numeric_id_do_not_flatter_the_held_out_scores(brief, rng):
    X = pd.DataFrame(np.tile(rng.normal(size=(60, 4)), (4, 1))).add_prefix("c")
    y = np.tile(rng.integers(2, size=60), 4)  # noise, which only a copy gives away
    model = PretrainedClassifier(**brief | {"teachers": ["forest"], "cv": 3})
    model.fit(X.assign(id=rng.permutation(240)), y)
    assert np.mean(model.held_out_predictions_.argmax(axis=1) == y) < 0.75


@pytest.mark.filterwarnings("error")
def test_an_infinity_draws_no_warning_from_numpy():
    X = pd.DataFrame({"size": [*range(30), np.inf]})
    assert find_copies(X, X[:0]) is None


def test_rows_of_a_few_small_categories_repeat_by_nature(rng):
    X = pd.DataFrame(rng.integers(3, size=(200, 3)))
    assert find_copies(X, X[:0]) is None
    assert len(set(identify_rows(X, X[:0], None))) == 200


def test_each_row_of_x_has_at_most_one_twin_among_equal_rows_of_the_pool():
    X, pool = pd.DataFrame({"c": list("aab")}), pd.DataFrame({"c": list("caaab")})
    assert identify_rows(X, pool, None).tolist() == [0, 1, 2, 3, 0, 1, 6, 2]
    assert identify_rows(X, pool, np.array([7, 7, 7])).tolist() == [0, 0, 0, 3, 0, 0, 6, 0]


def test_a_rows_hash_does_not_depend_on_how_its_cells_are_typed():
    typed = pd.DataFrame(
        {"n": [1, 2], "ok": [True, None], "day": pd.to_datetime(["2020-01-31"] * 2)}
    )
    text = pd.DataFrame({"n": ["1.0", "2"], "ok": ["True", ""], "day": ["2020-01-31"] * 2})
    np.testing.assert_array_equal(row_hashes(typed), row_hashes(text))
    assert len(set(row_hashes(typed))) == 2
