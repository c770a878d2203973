"""Which labels `estimate_mean` and `auto_label` go by, and which they refuse."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

from tabular_pretrain import (
    ContrastiveMixupClassifier,
    ContrastiveMixupTransformer,
    LabelsUnlikePoolWarning,
    PretrainedRegressor,
    auto_label,
    estimate_mean,
    labels_to_review,
    load,
    rows_to_label,
)

# The shared fits come first, since other files need them with whole searches.
pytestmark = pytest.mark.usefixtures("of_plans", "of_bills", "short_searches")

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
    model = shop.make(learning_rate=0.01)
    model.fit(shop.X.iloc[close_calls], shop.plans[close_calls], pool)
    # Without a pool, it is the rows beyond the labels that differ, and those are not accepted.
    for call in (estimate_mean, auto_label) if has_pool else (estimate_mean,):
        with pytest.raises(ValueError, match=REMEDY):
            call(model, shop.pool)
    assert is_right(model, shop, shop.sampled(shop.plans, 300))


@both
def test_a_table_unlike_the_pool_is_refused(shop, of_plans, rng, call):
    with pytest.raises(ValueError, match=f"columns .'age'.*{REMEDY}"):
        call(of_plans, shop.pool[shop.pool["age"] > -0.3])
    with pytest.raises(ValueError, match=f"differ from it in the columns.*{REMEDY}"):
        call(of_plans, shop.pool.mask(rng.random(shop.pool.shape) < 0.08))


def test_a_quantity_is_refused_on_another_part_of_the_table(shop, of_bills):
    for part in (shop.pool["age"] > -0.3, shop.pool["age"].abs() > 0.5):
        with pytest.raises(ValueError, match=REMEDY):
            estimate_mean(of_bills, shop.pool[part])


@pytest.mark.filterwarnings("ignore", category=LabelsUnlikePoolWarning)
@pytest.mark.parametrize("has_pool", [True, False])
def test_a_column_that_the_model_ignores_is_tested_too(shop, has_pool):
    X = shop.table
    truth, rows = X["age"] + 4 * (X["use"] > 0.5), np.flatnonzero(X["use"] < 0)[:300]
    model = shop.make(PretrainedRegressor)
    model.fit(X.iloc[rows], truth.iloc[rows], shop.pool[1000:] if has_pool else None)
    with pytest.raises(ValueError, match=REMEDY):
        estimate_mean(model, shop.pool[1000:])
    if has_pool:
        assert model.is_like_labeled(X[X["use"] > 0.5]).mean() < 0.05


def test_so_it_is_for_another_librarys_model(echo, rng):
    X = pd.DataFrame({"guess": rng.normal(size=3000), "town": rng.choice(list("abc"), 3000)})
    X["row"], X["id"] = np.arange(3000), [f"c{each}" for each in range(3000)]
    estimate_mean(echo(), X, X["guess"][:200])
    with pytest.raises(ValueError, match=r"no random sample of X.*'town'"):
        estimate_mean(echo(), X, X["guess"][X["town"] != "c"][:200])


@pytest.mark.parametrize("slope", [0, 3], ids=["useless columns", "telling columns"])
def test_weights_that_balance_the_classes_are_set_aside(shop, rng, slope):
    scores = slope * shop.table["age"].to_numpy() + rng.normal(size=3000)
    truth = (scores > np.quantile(scores, 0.89)).astype(int)
    weights = compute_sample_weight("balanced", truth[: shop.n])
    model = shop.make().fit(shop.X, truth[: shop.n], shop.pool, sample_weight=weights)
    for each in (model, pickle.loads(pickle.dumps(model))):
        _, low, high = estimate_mean(each, shop.pool).loc[1]
        assert 0.05 < low < 0.11 < high < 0.18


@pytest.mark.parametrize("is_made_up", [False, True], ids=["undersampled", "SMOTE"])
def test_labels_that_were_evened_out_are_refused(shop, rng, is_made_up):
    X = shop.table[["age", "use"]].to_numpy()
    truth = (X[:, 0] + rng.normal(size=3000) > 1.7).astype(int)
    rare, common = X[:1500][truth[:1500] == 1][:150], X[:1500][truth[:1500] == 0][:150]
    if is_made_up:
        ends, share = rare[rng.integers(20, size=(2, 150))], rng.random((150, 1))
        rare = share * ends[0] + (1 - share) * ends[1]
    with pytest.warns(LabelsUnlikePoolWarning, match="does not hold for the pool"):
        model = shop.make(max_steps=20).fit(
            np.r_[rare, common], [1] * len(rare) + [0] * 150, X[1500:]
        )
    for call in (estimate_mean, auto_label):
        with pytest.raises(ValueError, match=REMEDY):
            call(model, X[1500:1510])


@pytest.mark.filterwarnings("ignore:These rows are unlike")
def test_values_that_go_missing_for_another_reason_are_refused(shop, rng):
    truth = (shop.table["age"].to_numpy() + rng.normal(0, 0.5, 3000) > 1).astype(int)
    use = shop.table["use"].to_numpy()
    X = shop.table.assign(use=np.where(truth & (rng.random(3000) < 0.5), np.nan, use))
    model = shop.make(max_steps=20).fit(X[:400], truth[:400], X[400:])
    estimate_mean(model, X[400:])
    later = shop.table.assign(use=np.where(rng.random(3000) < 1 / 9, np.nan, use))[400:]
    for call in (estimate_mean, auto_label):
        with pytest.raises(ValueError, match=f"missing in other kinds of row.*{REMEDY}"):
            call(model, later)


@pytest.mark.parametrize("kind", ["fine-tuned", "mixup"])
def test_a_pipeline_knows_the_labels_that_our_step_learned(shop, fine_tuned_pipeline, kind):
    X, positions = shop.table[["age", "use"]].reset_index(drop=True), np.arange(3000)
    model = fine_tuned_pipeline
    if kind == "mixup":
        small = {"hidden_layer_sizes": (8,), "max_steps": 5, "pretraining_steps": 5, "cv": None}
        step = ContrastiveMixupTransformer(**small, n_propagations=1, random_state=0)
        model = make_pipeline(make_column_transformer((step, ["use", "age"])), LogisticRegression())
        model.fit(X[:127], shop.plans[:127])
    for each in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match="fitted on"):
            auto_label(each, X[::-1], np.where(positions < 127, shop.plans, None)[::-1])
        estimate_mean(each, X, np.where(positions > 2900, shop.plans, None))


@pytest.mark.parametrize(
    "wrap",
    [CalibratedClassifierCV, lambda model: VotingClassifier([("ours", model)], voting="soft")],
)
def test_so_does_a_container_around_that_pipeline(shop, fine_tuned_pipeline, wrap):
    X, positions = shop.table[["age", "use"]].reset_index(drop=True), np.arange(3000)
    model = wrap(FrozenEstimator(fine_tuned_pipeline)).fit(X[:127], shop.plans[:127])
    with pytest.raises(ValueError, match="fitted on"):
        auto_label(model, X, np.where(positions < 127, shop.plans, None))


def test_a_new_table_with_its_labels_in_the_same_order_is_new(shop):
    (X, y), (new, _) = (
        make_blobs(200, centers=[[0, 0], [5, 5]], shuffle=False, random_state=n) for n in (0, 1)
    )
    model = shop.make().fit(X, y)
    table, _ = make_blobs(2000, centers=[[0, 0], [5, 5]], random_state=2)
    found = estimate_mean(model, np.r_[new, table], pd.Series(y))
    assert found["estimate"].tolist() == pytest.approx([0.5, 0.5], abs=0.02)
    new[7] = 5, 5
    assert labels_to_review(model, new, y, n_rows=1).index.tolist() == [7]


def test_classes_may_come_from_pd_cut(shop):
    truth = pd.cut(pd.Series(shop.bills), [0, 50, 100])
    model = shop.make().fit(shop.X, truth[: shop.n].array, shop.pool)
    X, y = shop.pool.reset_index(drop=True), truth[shop.n :].reset_index(drop=True)
    for given in (None, y[:300]):
        assert estimate_mean(model, X, given).index.tolist() == list(truth.cat.categories)
        accepted = auto_label(model, X, given, accuracy=0.9).dropna()
        assert (accepted.astype(object) == y[accepted.index].astype(object)).mean() > 0.9
    assert labels_to_review(model, X, y[:300], n_rows=1)["given"].item() in truth.cat.categories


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
        batch_size=64,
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
    model.set_params(max_steps=2)  # a review fits it again
    with pytest.raises(ValueError, match=f"Fit it again.*{REMEDY}"):
        estimate_mean(model, X)
    assert len(labels_to_review(model, X, model.classes_[np.arange(len(X)) % 2], n_rows=3)) == 3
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
    masks = np.arange(2700) % 2, pd.Series(["yes", None] * 1350)
    for exclude, message in (shop.pool.index[:9], "isin"), *((mask, "bools") for mask in masks):
        with pytest.raises(ValueError, match=message):
            rows_to_label(of_plans, shop.pool, n_rows=5, exclude=exclude)
