import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from tabular_pretrain import MCLTransformer, PretrainedClassifier
from tabular_pretrain.tables.lost_columns import lost_columns

pytestmark = pytest.mark.usefixtures("short_searches")


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": rng.normal(size=n_rows),
            "shop": rng.choice(list("pqr"), n_rows),
            "product": [f"p{each}" for each in (rng.random(n_rows) ** 4 * 900).astype(int)],
            "key": [f"k{seed}-{n}" for n in range(n_rows)],
            "year": 2020,
            "later": np.nan,
        }
    )


@pytest.fixture(scope="module")
def front_end(fit):
    return fit(table(3000, 0)).front_end


@pytest.mark.parametrize("n_rows", [10, 60, 400])
def test_other_rows_of_the_same_kind_lose_nothing(front_end, n_rows):
    assert not any(lost_columns(front_end, table(n_rows, seed)) for seed in range(1, 6))


@pytest.mark.parametrize(
    ("name", "values"),
    [("shop", ["s", "t"]), ("size", [np.nan]), ("year", [2021]), ("later", [1.5, 2.5])],
)
def test_many_new_values_lose_a_column_and_a_few_do_not(front_end, name, values):
    for n_changed, expected in [(4, []), (130, [name])]:
        X = table(320, 1)
        X.loc[: n_changed - 1, name] = np.resize(values, n_changed)
        assert lost_columns(front_end, X) == expected


@pytest.mark.parametrize(("factor", "shift"), [(1e-4, 0), (1, 30)])
def test_so_does_another_scale(front_end, factor, shift):
    X = table(320, 1)
    assert lost_columns(front_end, X.assign(size=factor * X["size"] + shift)) == ["size"]


def test_a_fold_with_a_few_rows_of_a_rare_level_shares_the_pretraining(
    brief, tmp_path, pretrainings
):
    X, pool = (table(*each)[["size", "shop"]] for each in [(400, 1), (3000, 0)])
    X.loc[:3, "shop"] = pool.loc[:6, "shop"] = "rare"
    model = PretrainedClassifier(**brief, cv=2, memory=str(tmp_path))
    cross_val_score(model, X, X["size"] > 0, cv=3, params={"X_unlabeled": pool})
    assert len(pretrainings) == 1


def test_where_it_cannot_be_shared_that_is_told(quick, tmp_path):
    X, pool = (table(*each)[["size", "shop"]] for each in [(100, 1), (3000, 0)])
    X.loc[:19, "shop"] = "new"
    with pytest.warns(UserWarning, match="'shop'.*cannot share one pretraining"):
        MCLTransformer(**quick, memory=str(tmp_path)).fit(X, X_unlabeled=pool)


@pytest.mark.filterwarnings("ignore:The columns .* vary in X")
@pytest.mark.filterwarnings("ignore::tabular_pretrain.LabelsUnlikePoolWarning")
def test_importances_agree_with_explain_where_the_pool_lacks_a_column(able, rng):
    X = pd.DataFrame(rng.normal(size=(900, 2)), columns=["a", "b"])
    X, pool = X[:200], X[200:].assign(a=np.nan)
    model = PretrainedClassifier(**able | {"max_steps": 100}).fit(X, X["a"] > 0, pool)
    sizes = model.explain(X).abs().mean()
    np.testing.assert_allclose(model.feature_importances_, sizes / sizes.sum(), atol=0.1)
