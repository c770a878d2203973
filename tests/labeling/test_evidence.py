"""Which labels `estimate_mean` and `auto_label` go by, and which they refuse."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from tabular_pretrain import (
    ContrastiveMixupClassifier,
    LabelsUnlikePoolWarning,
    auto_label,
    estimate_mean,
    labels_to_review,
    load,
    rows_to_label,
)

REMEDY = "random sample.*pass it as y"
both = pytest.mark.parametrize("call", [estimate_mean, auto_label])


def is_right(model, shop, y=None):
    plans = shop.plans[shop.n :]
    share, found = estimate_mean(model, shop.pool, y).loc["basic"], auto_label(model, shop.pool, y)
    accepted = found.notna().to_numpy()
    holds = share["low"] < (plans == "basic").mean() < share["high"]
    return holds and accepted.mean() > 0.2 and (found[accepted] == plans[accepted]).mean() > 0.95


@pytest.fixture(scope="module")
def close_calls(shop):
    return np.argsort(np.abs(shop.X["age"].to_numpy()))[:150]


@pytest.mark.filterwarnings("ignore", category=LabelsUnlikePoolWarning)
@pytest.mark.parametrize("has_pool", [True, False])
def test_chosen_labels_are_refused_until_there_is_a_sample(shop, close_calls, has_pool):
    pool = shop.pool if has_pool else None
    model = shop.make().fit(shop.X.iloc[close_calls], shop.plans[close_calls], pool)
    # Without a pool, it is the rows beyond the labels that differ, and those are not accepted.
    for call in (estimate_mean, auto_label) if has_pool else (estimate_mean,):
        with pytest.raises(ValueError, match=REMEDY):
            call(model, shop.pool)
    assert is_right(model, shop, shop.sampled(shop.plans, 300))


@both
def test_a_table_unlike_the_pool_is_refused(shop, of_plans, rng, call):
    with pytest.raises(ValueError, match=f"predicts otherwise.*{REMEDY}"):
        call(of_plans, shop.pool[shop.pool["age"] > -0.3])
    with pytest.raises(ValueError, match=f"0% of their cells are missing.*{REMEDY}"):
        call(of_plans, shop.pool.mask(rng.random(shop.pool.shape) < 0.08))


def test_a_quantity_is_refused_on_another_part_of_the_table(shop, of_bills):
    for part in (shop.pool["age"] > -0.3, shop.pool["age"].abs() > 0.5):
        with pytest.raises(ValueError, match=REMEDY):
            estimate_mean(of_bills, shop.pool[part])


def test_small_random_parts_are_not_refused(shop, of_plans, of_bills):
    for n_rows in (1, 2, 5, 20, 100, 500):
        for model in (of_plans, of_bills):
            found = estimate_mean(model, shop.pool.sample(n_rows, random_state=n_rows))
            assert (found["low"] <= found["estimate"]).all()


@both
def test_the_labels_of_the_fit_are_no_sample(shop, of_plans, call):
    with pytest.raises(ValueError, match=r"300 of the 400 labels.*was fitted on"):
        call(of_plans, shop.table, np.where(np.arange(3000) < 400, shop.plans, None))
    call(of_plans, shop.table, np.where(np.arange(3000) % 10, None, shop.plans))


def test_validation_rows_stand_in(shop):
    validation = {"X_val": shop.X, "y_val": shop.plans[: shop.n]}
    model = shop.make().fit(shop.pool[:150], shop.plans[shop.n :][:150], shop.pool, **validation)
    assert is_right(model, shop)


def test_contrastive_mixup_keeps_its_held_out_rows_too(shop):
    model = ContrastiveMixupClassifier(
        hidden_layer_sizes=(16,),
        pretraining_steps=5,
        max_steps=10,
        n_propagations=1,
        cv=3,
        random_state=0,
    )
    model.fit(shop.X, shop.plans[: shop.n], X_unlabeled=shop.pool[:500])
    assert is_right(model, shop)
    model.set_params(cv=None).fit(shop.X[:40], shop.plans[:40])
    with pytest.raises(ValueError, match="held no rows out"):
        estimate_mean(model, shop.pool)


@pytest.mark.parametrize("head", [LogisticRegression(), LinearSVC()], ids=type)
def test_any_classifier_serves_with_y(shop, head):
    model = make_pipeline(make_column_transformer(("passthrough", ["age", "use"])), head)
    with pytest.raises(NotFittedError):
        estimate_mean(model, shop.pool, shop.sampled(shop.plans, 300))
    model.fit(shop.X[["age", "use"]], shop.plans[: shop.n])
    assert is_right(model, shop, shop.sampled(shop.plans, 400))
    with pytest.raises(ValueError, match=f"needs y.*{REMEDY}"):
        estimate_mean(model, shop.pool)


def test_x_reaches_another_model_as_it_was_given():
    texts, truth = ["good day", "bad day", "bad luck", "bad news"] * 50, np.tile([1, 0, 0, 0], 50)
    words = CountVectorizer().fit(texts)
    linear = LogisticRegression().fit(words.transform(texts), truth)
    for model, X in [
        (make_pipeline(words, linear), texts),
        (linear, words.transform(texts).tocoo()),
    ]:
        assert auto_label(model, X, pd.Series(truth[:100])).tolist() == truth.tolist()


@pytest.mark.filterwarnings("ignore")
def test_an_autogluon_predictor_serves_with_y(shop, tmp_path, monkeypatch):
    tabular = pytest.importorskip("autogluon.tabular")
    monkeypatch.setenv("AG_CPU_COUNT", "1")

    def fit(label, truth):
        predictor = tabular.TabularPredictor(label, path=tmp_path / label, verbosity=0)
        train = shop.X.assign(**{label: truth[: shop.n]}).reset_index(drop=True)
        return predictor.fit(train, hyperparameters={"LR": {}}, fit_weighted_ensemble=False)

    assert is_right(fit("plan", shop.plans), shop, shop.sampled(shop.plans, 400))
    found = estimate_mean(fit("bill", shop.bills), shop.pool, shop.sampled(shop.bills, 100))
    assert found["estimate"].item() == pytest.approx(shop.bills[shop.n :].mean(), abs=0.6)


@pytest.mark.filterwarnings("ignore:These rows are unlike")
@pytest.mark.parametrize("name", ["PretrainedClassifier", "ContrastiveMixupClassifier"])
def test_an_older_file_needs_y(name):
    folder = Path(__file__).parents[1] / "saving" / "format1"
    model, X = load(folder / f"{name}.model"), pd.read_csv(folder / "rows.csv")
    with pytest.raises(ValueError, match=f"Fit it again.*{REMEDY}"):
        estimate_mean(model, X)
    with pytest.raises(ValueError, match="Fit it again"):
        labels_to_review(model, X, model.predict(X), n_rows=3)
    found = estimate_mean(model, X, pd.Series(model.predict(X)[:6]))
    assert found["estimate"].sum() == pytest.approx(1)


@both
def test_the_fits_own_labels_are_refused_after_a_change_of_cells_too(call, shop, of_plans):
    y = np.r_[shop.plans[: shop.n], [None] * len(shop.pool)]
    with pytest.raises(ValueError, match="fitted on"):
        call(of_plans, shop.table.round(4), y)


def test_a_review_knows_the_fits_rows_after_a_change_of_cells(shop, of_plans):
    as_fitted, rounded = (
        labels_to_review(of_plans, X, shop.plans[: shop.n], n_rows=20)
        for X in (shop.X, shop.X.round(4))
    )
    pd.testing.assert_frame_equal(rounded, as_fitted)


@both
def test_close_calls_are_refused_as_a_sample(call, shop, of_plans):
    sureness = of_plans.predict_proba(shop.pool).max(axis=1)
    y = np.where(sureness.argsort().argsort() < 100, shop.plans[shop.n :], None)
    with pytest.raises(ValueError, match=f"no random sample of X.*{REMEDY}"):
        call(of_plans, shop.pool, y)


def test_a_mark_for_unlabelled_rows_is_no_class(shop, of_plans):
    with pytest.raises(ValueError, match=r"Most of y is .'todo'"):
        estimate_mean(of_plans, shop.pool, shop.sampled(shop.plans, 100).fillna("todo"))


def test_a_parquet_file_keeps_its_index(shop, of_plans, tmp_path):
    shop.pool.to_parquet(path := tmp_path / "pool.parquet")
    pd.testing.assert_series_equal(auto_label(of_plans, path), auto_label(of_plans, shop.pool))
    with pytest.raises(ValueError, match="reindex"):
        estimate_mean(of_plans, path, shop.sampled(shop.plans, 100).dropna())


def test_exclude_is_never_misread(shop, of_plans):
    for exclude, message in (shop.pool.index[:9], "isin"), (np.arange(2700) % 2, "bools"):
        with pytest.raises(ValueError, match=message):
            rows_to_label(of_plans, shop.pool, n_rows=5, exclude=exclude)
