"""No word, level, phrase or unit from fewer than five rows is in a fitted model."""

import hashlib
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from tabular_pretrain import MCLTransformer
from tabular_pretrain.tables.cells.rarity import is_common
from tabular_pretrain.tables.drift import UsualValues

N_ROWS = 900
SECRETS = {
    "note": "zqxjv",
    "city": "vxqzton",
    "shop": "jqzx@mail.org",
    "amount": "ask qzjxv",
    "size": "7 xzqj",
    "day": "wqzxj",
    "limit": "<98765",
}


def table_with_secrets(n_rows_each):
    rng, numbers = np.random.default_rng(0), range(N_ROWS)
    table = pd.DataFrame(
        {
            "note": map(" ".join, rng.choice(["left", "at", "the", "red", "door"], (N_ROWS, 6))),
            "city": rng.choice(["Bonn", "Lyon"], N_ROWS),
            "shop": [f"s{n % 150}" for n in numbers],
            "amount": [f"{n}.5" for n in numbers],
            "size": [f"{n} kg" for n in numbers],
            "day": pd.date_range("2020-01-01", periods=N_ROWS).astype(str),
            "limit": [f"{n}.5" for n in numbers],
        }
    )
    for name, secret in SECRETS.items():
        table.loc[: n_rows_each - 1, name] = secret
    table.loc[: n_rows_each - 1, "note"] += " zqxjv zqxjv"  # Rows count, and not occurrences.
    return table


def traces(secret):
    """The secret, its rare word, a piece of that, and its hash."""
    word = secret.split()[-1]
    texts = [secret, word, f" {word[:3]}"]
    return [*map(str.encode, texts), hashlib.blake2b(secret.encode(), digest_size=8).digest()]


@pytest.mark.filterwarnings("ignore:Column '")
def test_no_file_holds_what_four_rows_have(quick, tmp_path):
    table = table_with_secrets(4)
    model = MCLTransformer(**quick).fit(table[:100], X_unlabeled=table[100:])
    assert (model.column_report_["width"] > 0).all()
    assert np.isfinite(model.transform(table[:9])).all()
    model.save(tmp_path / "model")
    model.to_onnx(tmp_path / "onnx")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        saved = b"".join(map(archive.read, archive.namelist()))
    for content in (saved, pickle.dumps(model), (tmp_path / "onnx").read_bytes()):
        assert b"Lyon" in content
        assert [x for secret in SECRETS.values() for x in traces(secret) if x in content] == []


@pytest.mark.filterwarnings("ignore:Column '")
def test_five_rows_are_enough_unless_two_of_them_count_as_one(quick):
    table = table_with_secrets(5)
    for groups, is_held in ((None, True), (np.r_[1, 1:N_ROWS], False)):
        model = MCLTransformer(**quick).fit(table, groups=groups)
        pickled = pickle.dumps((model, UsualValues.from_levels([table["city"]], [groups])))
        for name in ("note", "shop", "city", "amount", "size", "day"):
            assert (SECRETS[name].split()[-1].encode() in pickled) == is_held, name


def test_rows_are_counted_as_a_literal_count_does(rng):
    holds = rng.integers(3, size=(12, 200)) * (rng.random((12, 200)) < 0.3)
    positions = rng.integers(-1, 12, 25)
    for row_ids in (None, rng.integers(9, size=25) * 1000):
        pairs = list(zip(range(25) if row_ids is None else row_ids, positions, strict=True))
        expected = [
            len({row for row, value in pairs if value >= 0 and holds[value, item]}) >= 5
            for item in range(200)
        ]
        assert 0 < sum(expected) < 200
        assert_array_equal(is_common(sparse.csr_array(holds), positions, row_ids), expected)


def test_a_category_of_rare_levels_is_left_out_with_the_reason(fit):
    fitted = fit(pd.DataFrame({"c": list("abc") * 4, "n": range(12)}))
    reason = fitted.front_end.report.loc["c", "left_out_because"]
    assert reason == "each level stands in fewer than 5 rows"


def test_the_only_unit_of_a_tiny_table_is_dropped_and_its_numbers_are_kept(fit):
    with pytest.warns(UserWarning, match="that of '1 xzqj' is dropped"):
        fitted = fit(["1 xzqj", "2 xzqj", "4 xzqj"])
    assert_array_equal(fitted.rows, fit([1, 2, 4]).rows)
    assert b"xzqj" not in pickle.dumps(fitted.front_end)


@pytest.mark.filterwarnings("ignore:Column 'c' holds")
@pytest.mark.parametrize("odd", ["12B", "5 kg", "2,5", "ask us"])
def test_a_rare_odd_cell_is_missing_in_the_fit_and_later(fit, odd):
    fitted = fit([f"{n}.5" for n in range(200)] + [odd])
    assert_array_equal(fitted.rows[-1:], fitted([None]))
    assert_array_equal(fitted([odd]), fitted([None]))
