"""Warnings of batches, and `check_rows`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import OrdinalEncoder

from tabular_pretrain import MCLTransformer, load
from tests.saving.write_files import orders

pytestmark = pytest.mark.usefixtures("short_searches")


def awkward(n_rows, seed, first_id=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": first_id + np.arange(n_rows),
            "seldom": np.where(rng.random(n_rows) < 0.97, np.nan, rng.random(n_rows)),
            "count": rng.poisson(rng.lognormal(3, 2, n_rows)),
            "gain": rng.lognormal(8, 1, n_rows) * (rng.random(n_rows) < 0.1),
            "height": rng.normal(1.7, 0.1, n_rows),
            "shop": rng.choice(["Bonn", "Lyon", "Oslo"], n_rows, p=[0.6, 0.398, 0.002]),
            "title": [f"t{each}" for each in rng.zipf(1.2, n_rows)],
            "note": rng.choice(np.array(["late", None]), n_rows, p=[0.03, 0.97]),
        }
    )


@pytest.fixture
def fitted(fit):
    return fit(awkward(400, 0), awkward(3000, 1).sample(frac=1, random_state=0))


@pytest.mark.parametrize("n_rows", [1, 5, 25, 300])
def test_ordinary_batches_draw_no_warning(fitted, n_rows):
    rows = awkward(40 * n_rows, seed=2, first_id=10**6)
    for start in range(0, len(rows), n_rows):
        fitted(rows[start : start + n_rows])
    assert fitted.odd(rows).any(axis=1).mean() <= 0.03


@pytest.mark.parametrize("n_background", [1, 10])
def test_rows_spliced_from_a_few_draw_no_warning(fitted, n_background):
    """As shap makes them, here of the most unusual rows of the fit."""
    pool, rng = awkward(3000, 1), np.random.default_rng(0)
    background = pd.concat([pool[:n_background]] * (200 // n_background), ignore_index=True)
    for position in (pool["count"].idxmax(), (pool["shop"] == "Oslo").idxmax(), 2999):
        row = pool.iloc[[position] * 200].reset_index(drop=True)
        fitted(row.where(rng.random(row.shape) < 0.9, background))


@pytest.mark.parametrize(
    ("name", "change", "fault"),
    [
        ("height", lambda column: column * 100, "has another scale"),
        ("height", lambda column: column * 3.28, "has another scale"),
        ("gain", lambda column: column / 1000, "has another scale"),
        ("gain", lambda column: column * 1000, "has another scale"),
        ("count", lambda column: -999, "has another scale"),
        ("count", lambda column: "?", "is all missing"),
        ("shop", lambda column: column.str[0], "holds mostly levels"),
    ],
)
def test_real_changes_draw_one(fitted, name, change, fault):
    rows = awkward(100 if name == "gain" else 8, seed=2)
    with pytest.warns(UserWarning, match=f"column {name!r} {fault}"):
        fitted(rows.assign(**{name: change(rows[name])}))


def test_a_category_that_has_mostly_gone_missing_is_not_said_to_have_new_levels(quick, pool):
    mcl = MCLTransformer(**quick).fit(pool)
    with pytest.warns(UserWarning, match="column 'job' is mostly missing"):
        mcl.transform(pool.assign(job=pool["job"].head(100)))


@pytest.mark.parametrize(
    ("name", "odd", "ordinary"),
    [
        ("shop", ["Bon", None, "", ["Bonn"]], ["Lyon", " bonn"]),
        ("count", [-999, -1, 1e9, None, "many", np.inf], [0, "12"]),
        ("height", [170, 0, "5 ft"], [1.5, 1.95]),
        ("id", [-999], [10**7]),
        ("seldom", [99], [None, 0.5]),
        ("title", [None], ["never seen"]),
    ],
)
def test_the_odd_cell_is_found_and_no_other(fitted, name, odd, ordinary):
    rows = awkward(1, seed=3).iloc[[0] * (len(odd) + len(ordinary))].reset_index(drop=True)
    expected = pd.DataFrame(False, rows.index, rows.columns)
    expected.loc[: len(odd) - 1, name] = True
    rows[name] = pd.Series(odd + ordinary, dtype=object)
    pd.testing.assert_frame_equal(fitted.odd(rows), expected)
    for position in rows.index:
        pd.testing.assert_frame_equal(fitted.odd(rows.loc[[position]]), expected.loc[[position]])


def test_a_row_with_nothing_in_it_is_found_though_each_column_has_gaps(fit):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)))
    fitted = fit(table.mask(table > 1.2))
    assert fitted.odd(pd.DataFrame([[None] * 3, [None, 0, 0]])).sum(axis=1).tolist() == [3, 0]


def test_check_rows_has_the_shape_of_x(reader, X, y, tmp_path):
    with pytest.raises(NotFittedError):
        reader.make().check_rows(X)
    estimator = reader.make().fit(X, y)
    rows = X[:3].set_axis(list("abb")).assign(extra=1, job=["cook", "cok", "cook"]).iloc[:, ::-1]
    expected = pd.DataFrame(False, rows.index, rows.columns).assign(job=[False, True, False])
    pd.testing.assert_frame_equal(estimator.check_rows(rows), expected)
    for form in (pl.from_pandas(rows), rows.to_dict("records")):
        pd.testing.assert_frame_equal(estimator.check_rows(form), expected.reset_index(drop=True))


def test_a_preprocessor_of_your_own_is_not_vouched_for(X, quick):
    mcl = MCLTransformer(**quick, preprocessor=OrdinalEncoder()).fit(X[["job"]])
    with pytest.raises(ValueError, match="check_rows needs the built-in front end"):
        mcl.check_rows(X)


@pytest.mark.parametrize("arrange", [np.sort, np.asarray])
def test_prices_are_no_counter(fit, arrange):
    prices = arrange(np.random.default_rng(1).integers(1000, 900_000, 100))
    with pytest.warns(UserWarning, match="has another scale"):
        fit(prices)(prices * 1000)


def test_time_may_move_on_as_a_number(fit):
    seconds = 1.6e9 + np.arange(2000) * 3600.5
    table = pd.DataFrame({"epoch": seconds, "year": 2015 + np.arange(2000) // 100})
    fitted = fit(table[:300])
    fitted(table[-100:])
    assert not fitted.odd(table[-100:]).any(axis=None)
    assert fitted.odd(table[-100:] * 1000).all(axis=None)


def test_each_of_several_units_is_watched(fit):
    fitted = fit([f"{n} {unit}" for n in range(50, 90) for unit in ("kg", "lb")])
    assert fitted.odd(["-999 kg", "60 kg", "60 lb"])["c"].tolist() == [True, False, False]
    with pytest.warns(UserWarning, match="is all missing"):
        fitted([None] * 9)


def test_the_warning_comes_at_every_call(fitted):
    for _ in range(2):
        with pytest.warns(UserWarning, match="'height' has another scale"):
            fitted(awkward(8, seed=2).assign(height=170))


def test_reading_rows_changes_no_part_of_the_front_end(quick, tmp_path):
    fitted = MCLTransformer(**quick).fit(orders(300, seed=0))
    fitted.save(tmp_path / "model")
    for model in (fitted, load(tmp_path / "model")):
        front_end = model._front_end
        parts = front_end.steps, front_end.layout, front_end.drift
        before = pickle.dumps(parts)
        with pytest.warns(UserWarning, match="'items' has another scale"):
            model.transform(orders(30, seed=1).assign(items=-999))
        assert pickle.dumps(parts) == before
