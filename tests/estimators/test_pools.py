import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)

from tabular_pretrain import MCLTransformer, UnlabeledRows

NUMERIC = ["age", "income"]


@pytest.fixture
def mcl(quick):
    return MCLTransformer(**quick)


@pytest.mark.parametrize(("n_pool", "n_used"), [(0, 60), (179, 239), (180, 180)])
def test_x_joins_only_a_small_pool(mcl, X, pool, n_pool, n_used):
    assert mcl.fit(X, X_unlabeled=pool[:n_pool]).n_pretraining_rows_ == n_used


def test_with_a_large_pool_neither_x_nor_y_matters(mcl, X, y, pool):
    features = mcl.fit_transform(X, y, X_unlabeled=pool)
    np.testing.assert_array_equal(mcl.fit(X[:20], X_unlabeled=pool).transform(X), features)


def test_a_wrapped_pool_as_long_as_x_reaches_each_fold_whole(mcl, X, y, pool):
    params = {"mcltransformer__X_unlabeled": UnlabeledRows(pool[:60])}
    pipe = make_pipeline(mcl, LogisticRegression())
    results = cross_validate(pipe, X, y, cv=2, params=params, return_estimator=True)
    assert [fitted[0].n_pretraining_rows_ for fitted in results["estimator"]] == [90, 90]


def test_a_cached_search_pretrains_once_a_candidate(mcl, X, y, pool, tmp_path, pretrainings):
    def scores(memory):
        pipe = make_pipeline(mcl.set_params(memory=memory), LogisticRegression())
        grid = {"mcltransformer__mask_probability": [0.2, 0.6]}
        search = GridSearchCV(pipe, grid, scoring="neg_log_loss", cv=2)
        return search.fit(X, y, mcltransformer__X_unlabeled=pool).cv_results_["mean_test_score"]

    cached = scores(tmp_path)
    assert pretrainings == [0.2, 0.6]
    np.testing.assert_array_equal(cached, scores(None))


def test_memory_tells_pools_apart(mcl, X, pool, tmp_path, pretrainings):
    mcl.set_params(memory=str(tmp_path)).fit(X, X_unlabeled=pool)
    mcl.set_params(passthrough=False, verbose=False).fit(X, X_unlabeled=pool.copy())
    assert len(pretrainings) == 1
    pool.loc[300, "age"] += 1
    mcl.fit(X, X_unlabeled=pool)
    assert len(pretrainings) == 2


def test_unseeded_fits_are_not_stored(mcl, X, tmp_path):
    mcl.set_params(memory=tmp_path, random_state=None).fit(X)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize(
    ("step", "columns", "message"),
    [
        (StandardScaler(), NUMERIC, "X is scaled and X_unlabeled is not"),
        (MinMaxScaler(), NUMERIC, "X is scaled"),
        (RobustScaler(), NUMERIC, "X is scaled"),
        (OrdinalEncoder(), ["job"], "holds numbers in X, but '[a-z]+' in X_unlabeled"),
        (OneHotEncoder(sparse_output=False), ["job"], "X_unlabeled (has 1 features|lacks)"),
        (
            make_column_transformer(
                (StandardScaler(), ["age"]),
                remainder="passthrough",
                verbose_feature_names_out=False,
            ),
            NUMERIC,
            "X is scaled",
        ),
    ],
)
def test_a_pool_that_missed_an_earlier_step_is_refused(
    mcl, X, pool, step, columns, message, output
):
    with (
        config_context(transform_output=output),
        pytest.raises(ValueError, match=f"(?s){message}.*preprocessor=.*transform_input"),
    ):
        make_pipeline(step, mcl).fit(X[columns], mcltransformer__X_unlabeled=pool[columns])


def test_a_pool_far_from_x_is_refused(mcl, X, pool):
    pipe = make_pipeline(FunctionTransformer(np.log), mcl)
    with pytest.raises(ValueError, match=r"(?s)X is transformed.*transform_input"):
        pipe.fit(X[NUMERIC], mcltransformer__X_unlabeled=pool[NUMERIC])


def test_both_remedies_work_with_a_pool_from_another_population(mcl, X, y, pool):
    X, pool = X[NUMERIC].fillna(0), pool[NUMERIC].fillna(0).query("age > 40") * 1.2
    with config_context(enable_metadata_routing=True):
        steps = [("scale", StandardScaler()), ("mcl", mcl), ("head", LogisticRegression())]
        Pipeline(steps, transform_input=["X_unlabeled"]).fit(X, y, X_unlabeled=pool)
    assert mcl.n_pretraining_rows_ == len(pool)
    mcl.set_params(preprocessor=StandardScaler()).fit(X, X_unlabeled=pool)
    np.testing.assert_allclose(mcl.preprocessor_.mean_, pool.mean())


def test_a_row_number_that_differs_between_the_tables_is_ordinary(mcl, X, pool):
    mcl.fit(X.assign(row=range(60)), X_unlabeled=pool.assign(row=range(60, 660)))
    assert mcl.n_pretraining_rows_ == 600


@pytest.mark.parametrize(
    "step", [StandardScaler(), StandardScaler(with_std=False), StandardScaler(with_mean=False)]
)
@pytest.mark.parametrize("n_rows", [8, 100])
def test_a_scaler_is_noticed_even_where_it_moves_little(mcl, rows, step, n_rows):
    recorded = (1.2 * rows.astype(float) + 0.3).round(3)
    with pytest.raises(ValueError, match="X is scaled"):
        make_pipeline(step, mcl).fit(recorded[:n_rows], mcltransformer__X_unlabeled=recorded)


def test_one_transformed_column_among_many_is_refused(mcl, X, pool):
    with pytest.raises(ValueError, match="X_unlabeled is not: column 'age'"):
        mcl.fit(X.assign(age=np.log(X["age"])), X_unlabeled=pool)


def test_a_scalers_mark_by_chance_or_a_rounded_export_is_ordinary(mcl, X, pool, rows):
    X = X.assign(dose=[0, 0.5, 1] * 20, noise=rows[:60, 0])
    pool = pool.assign(dose=[0] * 598 + [0.5, 3], noise=rows[:, 1].round(2))
    assert mcl.fit(X, X_unlabeled=pool).n_pretraining_rows_ == 600


def test_columns_whose_values_the_pool_lacks_are_warned_about(mcl, X, pool):
    X = X.assign(job=X["job"].str[:2], treated=[0, 1] * 30, id=[f"x{i}" for i in range(60)])
    with pytest.warns(UserWarning, match=r"columns \['job', 'treated'\] vary in X"):
        mcl.fit(X, X_unlabeled=pool.assign(treated=0, id=[f"p{i}" for i in range(600)]))
    assert mcl.unused_columns_ == ["id"]


def test_x_joins_a_pool_that_lacks_one_of_its_common_levels(mcl, X, pool):
    mcl.fit(X, X_unlabeled=pool.replace({"job": {"pilot": "cook"}}))
    assert mcl.n_pretraining_rows_ == 660
    assert "job_pilot" in mcl.get_feature_names_out()


def test_a_pool_in_the_place_of_y_is_refused(mcl, X, pool):
    with pytest.raises(ValueError, match="X_unlabeled=pool"):
        mcl.fit(X, pool)
    assert mcl.fit(X, np.ones((60, 2))).n_pretraining_rows_ == 60


@pytest.mark.parametrize("empty", [[], pd.DataFrame(), UnlabeledRows(np.empty((0, 4)))])
def test_an_empty_pool_is_no_pool(mcl, X, empty):
    np.testing.assert_array_equal(mcl.fit_transform(X, X_unlabeled=empty), mcl.fit_transform(X))
