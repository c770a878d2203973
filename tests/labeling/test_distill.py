import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tabular_pretrain import MCLTransformer, PretrainedClassifier, distill
from tabular_pretrain.labeling.distilling import draw_labels, with_every_class
from tabular_pretrain.labeling.teaching import can_repeat_rows


class Recorder(BaseEstimator):
    def fit(self, X, y):
        self.X_, self.y_ = X, np.asarray(y)
        return self

    def transform(self, X):
        return X

    def predict(self, X):
        return self.y_[: len(X)]


class ClassRecorder(ClassifierMixin, Recorder):
    pass


class QuantityRecorder(RegressorMixin, Recorder):
    pass


def encoded(estimator):
    encoder = make_column_transformer((OneHotEncoder(), ["region"]), remainder=StandardScaler())
    return make_pipeline(encoder, estimator)


@pytest.fixture(scope="module")
def pool(shop):
    return shop.pool[:800].reset_index(drop=True)


@pytest.fixture(scope="module")
def distance(shop, of_plans):
    """The mean total variation between a clone's probabilities and the model's, on new rows."""
    rows = shop.pool[-1000:]
    wanted = of_plans.predict_proba(rows)
    return lambda taught, prepare=lambda rows: rows: (
        np.abs(taught.predict_proba(prepare(rows)) - wanted).sum(axis=1).mean() / 2
    )


def test_draws_follow_each_rows_probabilities_and_each_class_total(rng):
    probabilities = rng.dirichlet([3, 1, 0.5, 0.02], 500)
    probabilities[:10] = [0, 1, 0, 0]
    draws = np.stack([draw_labels(probabilities, 4, rng) for _ in range(200)])
    is_class = draws[..., None] == np.arange(4)
    assert (draws[..., :10] == 1).all()
    assert np.abs(is_class.mean(axis=(0, 1)) - probabilities).max() < 0.04
    assert np.abs(is_class[:, 0].mean(axis=(0, 1)) - probabilities.mean(axis=0)).max() < 0.005
    assert np.abs(is_class[..., 0].sum(axis=1) - 4 * probabilities[:, 0]).max() < 1
    assert np.abs(is_class[..., 0].sum(axis=(1, 2)) - 4 * probabilities[:, 0].sum()).max() < 1


def test_equal_rows_get_no_pattern_from_their_order(rng):
    (labels,) = draw_labels(np.full((1000, 2), 0.5), 1, rng)
    assert labels.sum() == 500
    assert labels[::2].mean() == pytest.approx(0.5, abs=0.06)


def test_a_class_that_was_not_drawn_takes_its_likeliest_free_rows():
    rare = np.linspace(0, 1e-4, 200)
    labels = with_every_class(np.zeros(200, int), np.c_[1 - rare, rare], np.arange(200) != 198)
    assert np.flatnonzero(labels).tolist() == [194, 195, 196, 197, 199]


@pytest.mark.parametrize(
    ("estimator", "limit"),
    [
        (LogisticRegression(C=10), 0.03),
        (LinearDiscriminantAnalysis(), 0.1),  # it takes no weights
        (RandomForestClassifier(10), 0.06),
        (HistGradientBoostingClassifier(max_iter=15, learning_rate=0.3, max_leaf_nodes=12), 0.07),
        (CalibratedClassifierCV(LogisticRegression(), cv=2), 0.1),
        (GridSearchCV(LogisticRegression(), {"C": [0.001, 10]}, cv=2), 0.05),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_clone_learns_the_probabilities(of_plans, pool, distance, estimator, limit):
    taught = distill(of_plans, encoded(estimator), pool, random_state=0)
    assert taught.classes_.tolist() == of_plans.classes_.tolist()
    assert distance(taught) < limit
    assert repr(taught) == repr(encoded(estimator))


def test_a_class_that_is_never_the_likeliest_keeps_its_share_and_its_weight(rng):
    X = rng.normal(size=(1000, 2))
    model = LogisticRegression().fit(X, np.where(rng.random(1000) < 0.02, "rare", "usual"))
    assert set(model.predict(X)) == {"usual"}
    plain = distill(model, LogisticRegression(), X, random_state=0)
    assert plain.predict_proba(X)[:, 0] == pytest.approx(model.predict_proba(X)[:, 0], rel=0.2)
    balanced = distill(model, LogisticRegression(class_weight="balanced"), X, random_state=0)
    assert balanced.predict_proba(X)[:, 0].mean() == pytest.approx(0.5, abs=0.05)


def test_a_regressor_learns_the_predictions_and_the_true_labels(of_bills, pool):
    taught = distill(of_bills, QuantityRecorder(), pool, pd.Series({5: 1234.5}))
    wanted = of_bills.predict(pool)
    wanted[5] = 1234.5
    assert taught.y_ == pytest.approx(wanted)
    pd.testing.assert_frame_equal(taught.X_, pool)


@pytest.mark.parametrize("routing", [False, True])
def test_earlier_steps_see_each_row_once(of_plans, pool, routing, tmp_path):
    inner = make_pipeline(Recorder(), "passthrough", make_pipeline(ClassRecorder()))
    with sklearn.config_context(enable_metadata_routing=routing):
        taught = distill(of_plans, make_pipeline(Recorder(), inner, memory=str(tmp_path)), pool)
    for step in (taught[0], taught[1][0]):
        pd.testing.assert_frame_equal(step.X_, pool)
        assert (step.y_ == of_plans.predict(pool)).mean() > 0.7
    assert len(taught[1][-1][0].X_) == 32 * len(pool)


def test_copies_are_merged_into_weights_where_they_count_the_same(of_plans, pool):
    class Weighing(ClassRecorder):
        def __init__(self, class_weight=None, estimator=None):
            self.class_weight, self.estimator = class_weight, estimator

        def fit(self, X, y, sample_weight=None):
            self.weights_ = sample_weight
            return super().fit(X, y)

    merged = distill(of_plans, Weighing(), pool, random_state=0)
    shares = pd.Series(merged.weights_, [merged.X_.index, merged.y_]).unstack(fill_value=0)
    assert shares.to_numpy() == pytest.approx(of_plans.predict_proba(pool), abs=2 / 32)
    assert shares.sum(axis=1).to_numpy() == pytest.approx(1)
    for apart in (Weighing(class_weight="balanced"), Weighing(estimator=SGDClassifier())):
        assert distill(of_plans, apart, pool).weights_ is None


def test_a_target_encoder_does_not_leak_a_rows_own_label(of_plans, pool):
    codes = FunctionTransformer(lambda rows: rows[["age"]].astype(str))
    taught = distill(of_plans, make_pipeline(codes, TargetEncoder(), ClassRecorder()), pool)
    assert taught[-1].X_.std(axis=0).max() < 0.02


def test_an_earlier_step_may_give_any_sparse_format(of_plans, pool, distance):
    steps = encoded(FunctionTransformer(sparse.coo_matrix))
    estimator = make_pipeline(steps, LogisticRegression(C=10))
    assert distance(distill(of_plans, estimator, pool, random_state=0)) < 0.03


@pytest.mark.parametrize(
    ("estimator", "repeats"),
    [
        (GradientBoostingClassifier(), True),
        (GradientBoostingClassifier(n_iter_no_change=3), False),
        (HistGradientBoostingClassifier(), True),
        (HistGradientBoostingClassifier(early_stopping=True), False),
        (MLPClassifier(), True),
        (MLPClassifier(early_stopping=True), False),
        (SVC(), False),
        (make_pipeline(TargetEncoder(), SGDClassifier()), True),
        (make_pipeline(StandardScaler(), CalibratedClassifierCV()), False),
        (VotingClassifier([("a", SGDClassifier())]), True),
        (VotingClassifier([("a", SGDClassifier(early_stopping=True))]), False),
        (VotingClassifier([("a", encoded(SGDClassifier()))]), False),
    ],
)
def test_rows_are_repeated_only_where_that_is_safe(estimator, repeats):
    assert can_repeat_rows(estimator) == repeats


def test_no_row_judges_its_own_copy(of_plans, pool):
    search = GridSearchCV(ClassRecorder(), {}, cv=2)
    pd.testing.assert_frame_equal(distill(of_plans, search, pool).best_estimator_.X_, pool)
    booster = distill(of_plans, encoded(HistGradientBoostingClassifier(max_iter=1)), pool)[-1]
    assert not booster.do_early_stopping_
    assert booster.early_stopping == "auto"


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_long_pool_is_sampled_and_labeled_rows_stay(of_plans, pool, on_disk, tmp_path):
    y = pd.Series(["pro"] * 20 + ["new"], np.arange(21) * 30)
    X = pool.assign(note="x")[["note", "region", "use", "age"]].astype({"region": "category"})
    if on_disk:
        X.to_parquet(X := tmp_path / "pool.parquet", row_group_size=100)
    taught = distill(of_plans, ClassRecorder(), X, y, max_rows=100, random_state=0)
    assert list(taught.X_) == ["age", "use", "region"]
    assert taught.X_["region"].dtype == "category"
    assert (len(taught.X_), taught.X_.index.nunique()) == (400, 100)
    assert taught.X_.index.difference(y.index).max() > 700
    given = pd.Series(taught.y_, taught.X_.index)
    assert (given[y.index] == y.repeat(4)).all()
    assert distill(of_plans, ClassRecorder(), X, y, max_rows=5).y_.tolist() == y.tolist()


def test_labels_that_cannot_be_meant_are_refused(of_plans, pool):
    y = pd.Series("pro", pool.index)
    with pytest.raises(ValueError, match="in another order"):
        distill(of_plans, ClassRecorder(), pool, y[::-1])
    with pytest.raises(ValueError, match="but the classes are such as 'basic'"):
        distill(of_plans, ClassRecorder(), pool, pd.Series({3: 1}))
    with pytest.raises(ValueError, match="'Pro', but the model's class is 'pro'"):
        distill(of_plans, ClassRecorder(), pool, pd.Series({3: "Pro"}))


def test_labels_may_have_gone_through_a_csv_file(rng):
    X = rng.normal(size=(20, 1))
    model = LogisticRegression().fit(X, np.where(X[:, 0] > 0, "1", "2"))
    assert distill(model, ClassRecorder(), X, pd.Series([2] * 20)).y_.tolist() == ["2"] * 20


def test_the_table_keeps_its_type(of_plans, pool):
    polars = pytest.importorskip("polars")
    seen = distill(of_plans, ClassRecorder(), polars.from_pandas(pool.assign(n=1).iloc[:, ::-1])).X_
    assert isinstance(seen, polars.DataFrame)
    assert seen.columns == list(pool)
    with pytest.warns(UserWarning, match="valid feature names"):
        assert isinstance(distill(of_plans, ClassRecorder(), pool.to_numpy()).X_, np.ndarray)


def test_columns_with_numbers_for_names_are_matched(brief, X, y):
    X = X.set_axis([3, 2, 1, 0], axis=1)
    model = PretrainedClassifier(**brief).fit(X, y)
    assert list(distill(model, ClassRecorder(), X.assign(n=1).iloc[:, ::-1]).X_) == [3, 2, 1, 0]


def test_the_model_may_end_a_pipeline(of_plans, pool):
    model = make_pipeline(FunctionTransformer().fit(pool), of_plans)
    taught = distill(model, ClassRecorder(), pool.assign(n=1), random_state=0)
    assert list(taught.X_) == list(pool)
    assert (taught.y_ == distill(of_plans, ClassRecorder(), pool, random_state=0).y_).all()


def test_a_seed_repeats_the_fit_and_nothing_else_changes(of_plans, pool):
    estimator, X = encoded(RandomForestClassifier(2)), pool[:100].copy()
    y = pd.Series(None, X.index, object).mask(X.index < 5, "pro")

    def state():
        return pickle.dumps((estimator, y, np.random.get_state()))  # noqa: NPY002

    before = state()
    first, again, other = (
        distill(of_plans, estimator, X, y, random_state=seed).predict_proba(pool)
        for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()
    assert state() == before
    pd.testing.assert_frame_equal(X, pool[:100])


def test_the_clone_is_served_without_this_library(of_plans, pool):
    taught = distill(of_plans, encoded(DecisionTreeClassifier(max_depth=3)), pool)
    script = (
        "import pickle, sys\n"
        "class Absent:\n"
        "    def find_spec(name, *_):\n"
        "        if name in ('tabular_pretrain', 'torch', 'skorch'):\n"
        "            raise ModuleNotFoundError(name)\n"
        "sys.meta_path.insert(0, Absent)\n"
        "taught, rows = pickle.load(sys.stdin.buffer)\n"
        "print(*taught.predict(rows))"
    )
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, input=pickle.dumps((taught, pool[:20])))
    assert output.decode().split() == taught.predict(pool[:20]).tolist()


def test_wrong_arguments_are_refused(of_plans, of_bills, pool):
    frozen = FrozenEstimator(make_pipeline(MCLTransformer()))
    for model, estimator, message in [
        (of_plans, encoded(Ridge()), "Ridge is a regressor. Pass a classifier"),
        (of_bills, GridSearchCV(SVC(), {}), "is a classifier. Pass a regressor"),
        (of_plans, make_pipeline(frozen, SVC()), "holds MCLTransformer.*Leave that step out"),
        (of_plans, clone(of_plans), "holds PretrainedClassifier.*your own estimator second"),
        (of_bills, HistGradientBoostingRegressor(loss="quantile"), "predicts a quantile"),
    ]:
        with pytest.raises(ValueError, match=message):
            distill(model, estimator, pool)
    with pytest.raises(TypeError, match="estimator must be"):
        distill(of_plans, StandardScaler(), pool)
    with pytest.raises(TypeError, match="model must be"):
        distill(MCLTransformer(), SVC(), pool)
    with pytest.raises(NotFittedError):
        distill(clone(of_plans), SVC(), pool)
    with pytest.raises(ValueError, match=r"lacks columns.*'use'"):
        distill(of_plans, SVC(), pool.drop(columns="use"))
    with pytest.raises(ValueError, match="'max_rows' parameter"):
        distill(of_plans, SVC(), pool, max_rows=0)


def with_categories(rows):
    return rows.astype({"region": "category"})


def test_lightgbm_reads_the_categories_itself(of_plans, pool, distance):
    booster = pytest.importorskip("lightgbm").LGBMClassifier(n_jobs=1, verbose=-1)
    taught = distill(of_plans, booster.set_params(n_estimators=40), with_categories(pool))
    assert taught.classes_.tolist() == of_plans.classes_.tolist()
    assert distance(taught, with_categories) < 0.07
    with pytest.raises(ValueError, match="Set early_stopping_rounds=None"):
        distill(of_plans, booster.set_params(early_stopping_rounds=5), with_categories(pool))
    distill(of_plans, booster.set_params(early_stopping_rounds=None), with_categories(pool[:9]))


def test_xgboost_gets_the_positions_of_the_classes(of_plans, pool, distance):
    booster = pytest.importorskip("xgboost").XGBClassifier(n_estimators=15, n_jobs=1)
    taught = distill(of_plans, encoded(booster), pool, random_state=0)
    assert taught.classes_.tolist() == [0, 1, 2]
    assert distance(taught) < 0.07
    voters = distill(of_plans, encoded(VotingClassifier([("x", booster)])), pool[:50])
    assert voters.classes_.tolist() == of_plans.classes_.tolist()


def test_catboost_is_copied_even_if_it_is_fitted(of_plans, shop, pool, distance):
    booster = pytest.importorskip("catboost").CatBoostClassifier(
        60, 0.2, 3, cat_features=["region"], thread_count=1, verbose=0, allow_writing_files=False
    )
    before = booster.fit(shop.X, shop.plans[: shop.n]).predict_proba(pool)
    assert not can_repeat_rows(type(booster)(eval_fraction=0.2))
    taught = distill(of_plans, booster, pool[:400], random_state=0)
    assert taught.classes_.tolist() == of_plans.classes_.tolist()
    assert distance(taught) < min(0.08, distance(booster))
    assert (booster.predict_proba(pool) == before).all()
