import threading

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC

from tabular_pretrain import PretrainedClassifier, PretrainedRegressor, load
from tabular_pretrain.learn.teachers.own import OwnTeacher
from tabular_pretrain.learn.teachers.teacher import Teacher
from tabular_pretrain.model.targets.classes import Classes

pytestmark = pytest.mark.usefixtures("short_searches")


class KnowsPilots(ClassifierMixin, BaseEstimator):
    """Only the raw table has what it reads."""

    def fit(self, X, y):
        self.column_ = X["job"].name
        return self

    def predict_proba(self, X):
        return np.eye(2)[(X[self.column_] == "pilot").to_numpy(int)]

    predict = predict_proba


class Broken(KnowsPilots):
    def fit(self, X, y):
        raise RuntimeError("out of order")


def test_an_own_teacher_reads_the_raw_table_and_the_file_does_not_need_it(
    able, X, y, pool, tmp_path
):
    model = PretrainedClassifier(**able | {"teachers": [DummyClassifier(), KnowsPilots()]})
    model.fit(X, y, X_unlabeled=pool).save(tmp_path / "model")
    assert model.teacher_weights_.idxmax() == "KnowsPilots"
    assert model.score(pool, (pool["job"] == "pilot").astype(int)) == 1
    loaded = load(tmp_path / "model")  # with nothing trusted
    assert loaded.teachers == ["DummyClassifier", "KnowsPilots"]
    assert isinstance(model.teachers[1], KnowsPilots)
    np.testing.assert_array_equal(loaded.predict_proba(pool), model.predict_proba(pool))


@pytest.mark.parametrize(
    ("teacher", "has_pool"), [(LogisticRegression(), False), (LinearSVC(), True)]
)
def test_a_teacher_that_cannot_read_the_table_gets_encoded_columns(
    able, X, pool, teacher, has_pool
):
    model = PretrainedClassifier(**able | {"teachers": [teacher]})
    model.fit(X, X["job"], X_unlabeled=pool if has_pool else None)
    assert model.score(pool, pool["job"]) > 0.95


def test_a_teacher_that_fails_only_on_the_pool_gets_encoded_columns(able):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 2)), columns=["a", "b"])
    table.loc[800, "b"] = np.nan
    model = PretrainedRegressor(**able | {"teachers": [LinearRegression()]})
    model.fit(table[:50], table["a"][:50], X_unlabeled=table[50:])
    assert model.score(table, table["a"]) > 0.98


@pytest.mark.parametrize(
    ("teacher", "sign"), [(PoissonRegressor(alpha=0), 1), (LinearRegression(), -1)]
)
def test_a_regressor_is_given_the_target_in_its_own_unit(able, X, pool, teacher, sign):
    def pay(table):
        return sign * table["job"].map({"cook": 1e3, "nurse": 2e3, "pilot": 3e4})

    jobs = make_column_transformer((OneHotEncoder(drop="first"), ["job"]))
    model = PretrainedRegressor(**able | {"teachers": [make_pipeline(jobs, teacher)]})
    model.fit(X[:40], pay(X[:40]), X_unlabeled=pool, X_val=X[40:], y_val=pay(X[40:]))
    assert list(model.teacher_weights_.index) == [type(teacher).__name__]
    assert model.score(pool, pay(pool)) > 0.98


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        (Broken(), "teacher Broken failed on the table as given .RuntimeError: out of order"),
        (LinearRegression(), "teacher LinearRegression must be a classifier"),
        (FrozenEstimator(DummyClassifier().fit([[0]], [0])), "is frozen"),
        (LogisticRegression, "'teachers' parameter"),
    ],
)
def test_a_teacher_that_fails_is_named(brief, X, y, teacher, message):
    with pytest.raises(ValueError, match=message):
        PretrainedClassifier(**brief | {"teachers": ["linear", teacher]}).fit(X, y)


class Ruled(ClassifierMixin, BaseEstimator):
    """It knows the three classes of `teach`. As CatBoost does, it copies its list."""

    def __init__(self, spoil=None, order=(0, 1, 2)):
        self.spoil, self.order = spoil, list(order)

    def fit(self, X, y):
        self.classes_ = np.array(self.order)
        return self

    def decision_function(self, X):
        scores = np.asarray(X)[:, self.order]
        return self.spoil(scores) if self.spoil else scores

    def predict(self, X):
        return np.asarray(X).argmax(axis=1)


class Unsure(Ruled):
    predict_proba = Ruled.decision_function


@pytest.fixture
def teach(training_set, rng):
    def accuracy(estimator):
        X = rng.normal(size=(150, 3))
        data = training_set(X, Classes.numbered(X.argmax(axis=1)), cv=2)
        scores = OwnTeacher(data, estimator, "it").fit()
        return (scores.argmax(axis=1) == data.target.y[data.folds.held_out]).mean()

    return accuracy


@pytest.mark.parametrize(
    "teacher",
    [make_pipeline(SVC(decision_function_shape="ovo")), Ruled(), Ruled(order=(2, 0, 1))],
)
def test_a_teachers_scores_are_taken_for_the_right_classes(teach, teacher):
    assert teach(teacher) > 0.85


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        (Ruled(np.negative), "not highest for the class that it predicts"),
        (Ruled(np.diff), r"the shape \(75, 2\), not \(75, 3\)"),
        (Ruled(lambda scores: scores * np.nan), "not all finite"),
        (Unsure(), "not shares that add up to 1"),
    ],
)
def test_scores_that_mean_something_else_are_refused(teach, teacher, message):
    with pytest.raises(ValueError, match=message):
        teach(teacher)


def test_a_fault_on_the_table_draws_a_warning_though_the_encoded_columns_work(brief, X, y):
    class Mistyped(DummyClassifier):
        def fit(self, X, y):
            return super().fit(X["jbo"] if hasattr(X, "columns") else X, y)

    with pytest.warns(UserWarning, match="KeyError: 'jbo'.*gets scaled numbers"):
        PretrainedClassifier(**brief | {"teachers": [Mistyped()]}).fit(X, y)


def test_teachers_side_by_side_give_the_same_blend(brief, X, y, pool, ensembles, monkeypatch):
    pool = pool[:100]
    threads, check_time = set(), Teacher.check_time
    monkeypatch.setattr(
        Teacher, "check_time", lambda self: (threads.add(threading.get_ident()), check_time(self))
    )
    model = PretrainedClassifier(**brief | {"teachers": "auto", "cv": 2, "max_steps": 1}).fit(
        X, y, pool
    )
    torch.set_num_threads(2)
    try:
        model.fit(X, y, pool)
    finally:
        torch.set_num_threads(1)
    assert len(threads - {threading.get_ident()}) == 2
    np.testing.assert_allclose(*(each.out_of_fold for each in ensembles), atol=0.02)


def test_a_teachers_class_weights_name_the_users_classes(brief, X, ensembles):
    y = np.arange(60) % 2 + 1
    PretrainedClassifier(**brief | {"teachers": [LogisticRegression(class_weight={1: 20})]}).fit(
        X, y
    )
    assert np.exp(ensembles[0].out_of_fold[0][:, 0]).mean() > 0.8


def test_weights_go_to_a_pipelines_last_step_or_else_there_is_a_warning(brief, X, ensembles):
    y = np.arange(60) % 2
    model = PretrainedClassifier(**brief | {"teachers": [make_pipeline(DummyClassifier())]})
    model.fit(X, y, sample_weight=1 + 8 * y)
    assert np.exp(ensembles[0].out_of_fold[0][:, 1]).mean() == pytest.approx(0.9, abs=0.01)
    with pytest.warns(UserWarning, match="KnowsPilots takes no sample_weight"):
        model.set_params(teachers=[KnowsPilots()]).fit(X, y, sample_weight=1 + y)


def test_a_slow_teacher_leaves_the_student_time_and_says_so(brief, X, y, now):
    class Slow(KnowsPilots):
        def fit(self, X, y):
            now[0] += 10
            return super().fit(X, y)

    with pytest.warns(UserWarning, match="though max_time=20. Your own teachers"):
        model = PretrainedClassifier(**brief | {"teachers": [Slow()]}, max_time=20).fit(X, y)
    assert model.n_steps_ == 20
