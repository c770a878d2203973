"""Using a fitted estimator never changes it."""

import pickle

import pytest

from tabular_pretrain import load

pytestmark = pytest.mark.usefixtures("short_searches", "small_parts")

METHODS = (
    "transform",
    "predict",
    "predict_proba",
    "predict_set",
    "predict_interval",
    "explain",
    "is_like_labeled",
    "check_rows",
    "onnx_inputs",
)
ATTRIBUTES = ("feature_importances_", "baseline_prediction_", "held_out_scores_", "column_report_")


def test_the_pickle_is_the_same_after_every_kind_of_use(subject, X, y, pool, tmp_path):
    fitted = subject.make(max_steps=2).fit(X, y, X_unlabeled=pool[:200])
    fitted.save(tmp_path / "model")
    for estimator in (fitted, load(tmp_path / "model")):
        before = pickled(estimator)
        for name in filter(set(dir(estimator)).__contains__, METHODS):
            getattr(estimator, name)(X[:5])
            getattr(estimator, name)(X.iloc[0].to_dict())
        for name in filter(set(dir(estimator)).__contains__, ATTRIBUTES):
            getattr(estimator, name)
        assert pickled(estimator) == before


def pickled(estimator):
    return pickle.dumps(estimator)


def test_the_warning_about_unusual_rows_comes_at_each_call(reader, X, y, pool):
    fitted = reader.make().fit(X, y, X_unlabeled=pool)
    before, unusual = pickled(fitted), pool.assign(age=pool["age"] * 12)
    for _ in range(2):
        with pytest.warns(UserWarning, match="These rows are unlike.*'age'"):
            reader.output(fitted, unusual)
    assert pickled(fitted) == before
