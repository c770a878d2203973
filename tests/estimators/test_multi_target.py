"""Several targets share one pretraining and learn from each other, without flattered scores."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tabular_pretrain import (
    MCLTransformer,
    MultiTargetPredictor,
    PretrainedClassifier,
    PretrainedRegressor,
    UnlabeledRows,
    load,
)
from tabular_pretrain.tables.front_end import FrontEnd

pytestmark = [
    pytest.mark.usefixtures("short_searches", "small_parts", "few_trees"),
    # A student of a few steps answers unlike its teachers, which passes for a biased sample.
    pytest.mark.filterwarnings("ignore::tabular_pretrain.LabelsUnlikePoolWarning"),
]


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.normal(size=(700, 3)), rng.permutation(700), list("abc"))


@pytest.fixture
def truth(X, rng):
    """Both targets follow a rule that no linear model finds."""
    is_yes = (X["a"] > -0.4) ^ (X["b"] > 0.3)
    amount = is_yes + rng.normal(0, 0.2, len(X))
    return pd.DataFrame({"answer": np.where(is_yes, "yes", "no"), "amount": amount})


@pytest.fixture
def Y(truth):
    """The answer is known for 60 rows, and the amount for 470, of which 30 have both."""
    row = np.arange(len(truth))
    return truth.where(np.c_[row < 60, (row >= 30) & (row < 500)])


@pytest.fixture
def classifier(brief):
    return PretrainedClassifier(**brief, cv=2)


@pytest.fixture
def model(classifier, brief):
    regressor = PretrainedRegressor(**brief, cv=2)
    return MultiTargetPredictor({"answer": classifier, "amount": regressor})


def test_a_scarce_target_learns_from_a_plentiful_one_after_one_pretraining(
    model, classifier, X, Y, truth, pretrainings
):
    given = X.copy(), Y.copy()
    model.fit(X[:500], Y[:500], X_unlabeled=X[500:600])
    assert len(pretrainings) == 1
    assert X.equals(given[0]) and Y.equals(given[1])  # noqa: PT018
    new, known = X[600:], truth[600:]
    predicted = model.predict(new)
    assert predicted.index.equals(new.index)
    assert list(predicted) == list(Y)
    assert list(model.feature_names_in_) == list(X)
    assert list(model.predict_proba(new)) == ["answer"]
    assert model.estimators_["amount"].predict_interval(new).shape == (100, 2)

    accuracy = (predicted["answer"] == known["answer"]).mean()
    assert accuracy > classifier.fit(X[:500], Y["answer"][:500]).score(new, known["answer"]) + 0.15
    r2 = r2_score(known["amount"], predicted["amount"])
    assert model.score(new, known[["amount", "answer"]]) == pytest.approx((accuracy + r2) / 2)
    assert model.score(new, known.assign(amount=np.nan)) == pytest.approx(accuracy)


@pytest.mark.parametrize("case", ["same rows", "copied rows", "groups", "no weight"])
def test_a_copy_of_a_target_raises_no_score(case, classifier, X, truth, rng):
    X, answer, arguments = X[:300].copy(), truth["answer"][:300], {}
    Y = pd.DataFrame({"answer": answer[:100], "copy": answer}, X.index)
    if case == "same rows":
        Y["copy"] = Y["answer"]
    elif case == "no weight":
        arguments["sample_weight"] = np.arange(300) < 100
    else:
        X[:] = np.tile(X[:100], (3, 1))
        Y["copy"] = np.tile(answer[:100], 3)
    if case == "groups":
        X += rng.normal(0, 0.01, X.shape)
        arguments["groups"] = np.arange(300) % 100
    fitted = MultiTargetPredictor(classifier).fit(X, Y, **arguments).estimators_["answer"]
    alone = MultiTargetPredictor(classifier).fit(X, Y[["answer"]], **arguments)
    assert fitted.training_only_gain_ == 1
    assert fitted.held_out_scores_.equals(alone.estimators_["answer"].held_out_scores_)


def test_arrays_work_and_the_users_own_training_only_columns_stay(classifier, X, truth):
    rows = np.c_[X["a"], truth["amount"], X[["b", "c"]]]
    Y = np.c_[truth["answer"] == "yes", X["c"] > 0][:60].astype(float)
    Y[:5, 1] = np.nan
    classifier.set_params(training_only_features=[1], categorical_features=[False] * 4)
    model = MultiTargetPredictor(classifier).fit(rows[:60], Y, X_unlabeled=UnlabeledRows(rows[60:]))
    assert model.estimators_[0].training_only_gain_ < 0.8
    assert model.n_features_in_ == 3
    assert not hasattr(model, "feature_names_in_")
    assert model.predict(rows).equals(model.predict(X.to_numpy()))
    assert 0.5 < model.score(rows[:60], Y) <= 1


def test_a_file_and_a_pickle_answer_alike_and_hold_the_encoder_once(
    model, X, Y, tmp_path, monkeypatch
):
    model.fit(X, Y).save(tmp_path / "model")
    for other in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert other.predict(X).equals(model.predict(X))
        first, second = (each._fitted.encoder for each in other.estimators_.values())
        assert first is second
        assert not hasattr(clone(other), "estimators_")
    monkeypatch.setattr(FrontEnd, "may_hold_rare_values", True)  # as in an old, frozen transformer
    with pytest.warns(UserWarning, match="An earlier release fitted this model"):
        model.save(tmp_path / "model")


def test_predictors_that_would_pretrain_differently_do(model, X, Y, quick, pretrainings, tmp_path):
    transformer = MCLTransformer(**quick, mask_probability=0.6)
    model.set_params(estimator__amount__transformer=transformer)
    model.set_params(estimator__amount__checkpoint=tmp_path).fit(X[:100], Y[:100])
    assert len(set(pretrainings)) == 2


def test_contrastive_mixup_may_be_the_predictor(subject_named, X, truth):
    Y = pd.DataFrame({"answer": truth["answer"][:40], "sign": X["c"] > 0}, X.index)[:120]
    model = MultiTargetPredictor(subject_named("ContrastiveMixupClassifier").make())
    assert model.fit(X[:120], Y).predict(X).shape == (700, 2)


def test_a_search_reaches_each_predictor_through_a_pipeline(model, X, Y):
    name = "multitargetpredictor__estimator__amount__max_steps"
    pipeline = make_pipeline(FunctionTransformer(), model)
    assert pipeline.get_params()[name] == 20
    split = [(np.arange(0, 100, 2), np.arange(1, 100, 2))]
    search = GridSearchCV(pipeline, {name: [3]}, cv=split, error_score="raise")
    search.fit(X[:100], Y[:100], multitargetpredictor__X_unlabeled=UnlabeledRows(X[500:]))
    assert np.isfinite(search.best_score_)
    assert search.best_estimator_[-1].estimators_["amount"].n_steps_ == 3
    assert model.estimator["amount"].max_steps == 20
    with pytest.raises(ValueError, match=r"begins with one of .'estimator__answer'"):
        model.set_params(estimator__max_steps=3)


def test_bad_arguments_are_refused_before_any_training(model, classifier, X, Y, pretrainings):
    one_label = Y.assign(amount=Y["amount"][30:31])
    for estimator, rows, targets, message in [
        (classifier, X, Y, "column 'amount' of Y: Unknown label type.* a dict by column"),
        (model.estimator["amount"], X, Y, "column 'answer' of Y: .* a dict by column"),
        (model.estimator, X, one_label, "column 'amount' of Y: .* at least 2 labels"),
        (model.estimator, X, Y.assign(answer=" "), "column 'answer' of Y: All of its labels"),
        (model.estimator, X.assign(amount=1), Y, r"X.drop\(columns=\['amount'\]\)"),
        (model.estimator, X, Y.sort_index(), "Y has the index of X in another order"),
        (model.estimator, X, Y[["answer"]], "has the keys .* Y has the columns"),
        (classifier, X, Y["answer"], "Y must be a table"),
        (classifier, X, Y[["answer", "answer"]], "more than one column named"),
        (MCLTransformer(), X, Y, "must be one of this library's predictors"),
    ]:
        with pytest.raises(ValueError, match=message):
            MultiTargetPredictor(estimator).fit(rows, targets)
    assert not pretrainings
