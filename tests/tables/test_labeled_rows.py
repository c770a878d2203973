"""Whatever a fit without the pool could learn from, a fit with it can tell apart too."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tabular_pretrain import MCLTransformer

pytestmark = pytest.mark.filterwarnings("ignore:The columns .* vary in X")


def picks(*options):
    return lambda rng, n: pd.Series(options).take(rng.integers(len(options), size=n)).tolist()


def levels(prefix, n_levels):
    return picks(*(f"{prefix}{n}" for n in range(n_levels)))


def numbers(center, spread, gaps=0.0):
    return lambda rng, n: np.where(rng.random(n) < gaps, np.nan, rng.normal(center, spread, n))


# X and the pool each draw a column from one family.
FAMILIES = [
    [
        *(levels(prefix, n) for prefix in "ab" for n in (1, 3, 30, 150)),
        picks("us", "US", None, "None"),
        picks("US"),
        picks(None),
        lambda rng, n: [f"id{each}" for each in rng.permutation(10**5)[:n]],
    ],
    [
        *(numbers(0, 1), numbers(0, 1, gaps=0.05), numbers(1e15, 1e3), numbers(0, 1e-12)),
        *(numbers(5, 0), numbers(0, 0, gaps=1), numbers(-1e9, 1e9)),
        lambda rng, n: rng.random(n) < 0.02,
    ],
    [
        picks(*map(str, range(1, 300))),
        picks(*(f"{n}.5" for n in range(300))),
        picks(*(f"{n}.5" for n in range(300)), "V57"),
        picks(*(f"{n}.5" for n in range(40)), "?"),
        picks("1.5", "2.5", "low", "high"),
        picks(*(f"{n} kg" for n in range(40))),
        picks(*(f"{n} lb" for n in range(40))),
        picks(*(f"{n} {unit}" for n in range(40) for unit in ("g", "oz", "ml"))),
        picks(*(f"2020-01-{day:02}" for day in range(1, 29))),
    ],
]


def groups(rows):
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel()


@pytest.mark.filterwarnings("ignore:X_unlabeled does not look like X", "ignore:Column 'c' h")
@pytest.mark.parametrize("family", FAMILIES, ids=["levels", "numbers", "text"])
@settings(max_examples=15)
@given(data=st.data(), n_rows=st.sampled_from([20, 60, 99]), n_pool=st.sampled_from([10, 1000]))
def test_no_pool_merges_two_labeled_rows(fit, family, data, n_rows, n_pool):
    rng = np.random.default_rng(n_rows)
    X, pool = (
        pd.DataFrame({"c": data.draw(st.sampled_from(family))(rng, n), "other": np.arange(n) == 0})
        for n in (n_rows, n_pool)
    )
    try:
        fitted = fit(X, pool)
    except ValueError as error:
        assume("X is transformed" not in str(error))
        raise
    alone, together = groups(fit(X).rows), groups(fitted.rows)
    # Where the pool has as many rare levels, those of a few rows may share a code.
    is_tail = pool["c"].dtype.kind == "O" and pool["c"].nunique() > 50
    counts = X["c"].astype(str).groupby(alone).transform("size") > 4 if is_tail else slice(None)
    assert (pd.Series(alone)[counts].groupby(together[counts]).nunique() == 1).all()
    np.testing.assert_array_equal(fitted(X), fitted.rows)


def test_small_levels_that_only_x_has_are_learned(quick):
    rng = np.random.default_rng(0)

    def rows(n_rows, share):
        small = np.where(rng.random(n_rows) < share, rng.integers(10, size=n_rows), -1)
        shops = [f"new{each}" if each >= 0 else rng.choice(["a", "b"]) for each in small]
        return pd.DataFrame({"shop": shops, "noise": rng.normal(size=n_rows)}), small % 2 == 0

    (X, y), pool, (X_test, y_test) = rows(400, 0.3), rows(40_000, 0)[0], rows(500, 0.3)
    pipe = make_pipeline(MCLTransformer(**quick), LogisticRegression(C=100))
    assert pipe.fit(X, y, mcltransformer__X_unlabeled=pool).score(X_test, y_test) == 1
    assert pipe[0].n_pretraining_rows_ == 40_400


def test_missing_values_that_only_x_has_get_a_flag(fit):
    assert fit([1, None, 3], pool=range(99)).front_end.layout.names == ("c", "c_missing")


def test_a_narrow_range_of_x_keeps_its_spread(fit):
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="does not look like X"):
        assert 0.5 < fit(rng.random(60), pool=np.r_[0.5, rng.random(599) * 1e4]).rows.std() < 2


def test_a_pool_of_one_row_repeated_is_blamed(X, quick):
    with pytest.warns(UserWarning, match="vary in X, but X_unlabeled does not"):
        features = MCLTransformer(**quick).fit_transform(X, X_unlabeled=X.iloc[[0] * 600])
    assert len(np.unique(features, axis=0)) == len(X)


@pytest.mark.parametrize(
    ("in_x", "in_pool"),
    [
        (["01", "02"], [1, 2]),
        ([1, 2], ["01", "02"]),
        ([" a", " b"], ["a", "b"]),
        ([True, False], [1, 0]),
    ],
)
@pytest.mark.parametrize("n_copies", [1, 50])
def test_two_tables_that_spell_a_level_differently_share_it(fit, in_x, in_pool, n_copies):
    fitted = fit(in_x * 5, in_pool * n_copies, categories=["c"])
    assert fitted.front_end.layout.width == 2
    np.testing.assert_array_equal(fitted(in_x), fitted(in_pool))
    assert fit(in_x * 5, in_pool * n_copies).front_end.layout.width <= 2


def test_each_table_may_settle_what_the_other_leaves_open(fit):
    doubtful, plain = ["01/02/2020", "03/02/2020"], ["13/02/2020", "14/02/2020"]
    for X, pool in [(doubtful, plain * 9), (plain, doubtful * 8)]:
        assert fit(X, pool).read_as == "date (%d/%m/%Y)"
    with pytest.warns(UserWarning, match="for the sake of a few cells"):
        assert fit(plain, doubtful * 9).read_as == "date (%d/%m/%Y)"
