import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from tabular_pretrain import (
    ContrastiveMixupTransformer,
    MCLTransformer,
    PretrainedClassifier,
    PretrainedRegressor,
    compare_pretraining,
)
from tabular_pretrain.inspection import PretrainingComparison, baselines, comparison
from tabular_pretrain.inspection.baselines import BOOSTING, CONSTANT, LINEAR
from tabular_pretrain.inspection.comparison import _our_model
from tabular_pretrain.inspection.comparison_result import WITH_POOL, WITHOUT_POOL, paired_interval

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.fixture(autouse=True)
def _small_booster(monkeypatch):
    def small(*arguments, make=baselines.make_booster):
        return make(*arguments).set_params(max_iter=3, learning_rate=0.5)

    monkeypatch.setattr(baselines, "make_booster", small)


@pytest.fixture
def ours(quick):
    transformer = MCLTransformer(**quick | {"max_steps": 2})
    return PretrainedClassifier(transformer=transformer, teachers=["linear"], cv=2, max_steps=3)


def result_of(without, with_pool, noise, n_labels=400, boosting=-0.6):
    means = {CONSTANT: -1, LINEAR: -0.7, BOOSTING: boosting, WITHOUT_POOL: without}
    errors = noise * stats.zscore(np.random.default_rng(0).normal(size=(10, 5)))
    scores = pd.DataFrame(means | {WITH_POOL: with_pool}, index=range(10)) + errors
    return PretrainingComparison(
        fold_scores=scores, n_labels=n_labels, test_to_train=0.25, scoring="neg_log_loss"
    )


def test_the_interval_is_students_widened_for_shared_rows():
    differences = np.random.default_rng(0).normal(size=10)
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    assert paired_interval(differences, 0) == pytest.approx((low, high))
    assert np.ptp(paired_interval(differences, 0.3)) == pytest.approx(2 * (high - low))


@pytest.mark.parametrize(
    ("result", "start", "end"),
    [
        (result_of(-0.5, -0.4, 0.01), "Pretraining helped:", "behind ours."),
        (result_of(-0.5, -0.4, 0.01, boosting=-0.2), "Pretraining helped:", "better than ours."),
        (result_of(-0.5, -0.5, 0.001), "No gain:", "behind ours."),
        (result_of(-0.4, -0.5, 0.01), "No gain, but a loss:", "behind ours."),
        (result_of(-1.2, -1.01, 0.01), "No gain, even over a constant guess:", "than ours."),
        (result_of(-0.5, -0.48, 0.2), "Too few labels to tell:", "too close to call."),
        (result_of(-0.5, -0.4, 0.01, 20), "Too few labels to tell:", "too close to call."),
    ],
    ids=range(7),
)
def test_verdicts(result, start, end):
    assert result.verdict.startswith(start)
    assert result.verdict.endswith(end)
    assert "\n" not in result.verdict


def test_scores_are_those_of_cross_validation_with_one_pretraining(ours, X, y, pool, pretrainings):
    settings = {"cv": KFold(2), "scoring": "neg_brier_score"}
    ours.set_params(random_state=0, max_steps=20)  # fewer would use only a sample of the pool
    result = compare_pretraining(X, y, pool, estimator=ours, verbose=0, **settings)
    assert len(pretrainings) == 1 + 2
    for name, given in [(WITH_POOL, pool), (WITHOUT_POOL, None)]:
        expected = cross_val_score(ours, X, y, params={"X_unlabeled": given}, **settings)
        np.testing.assert_allclose(result.fold_scores[name], expected)
    leads = result.scores["score"][WITH_POOL] - result.scores["score"]
    np.testing.assert_allclose(result.scores["lead"], leads, atol=1e-12)


def test_a_transformer_that_uses_labels_is_fitted_in_each_fold(
    ours, quick_mixup, X, y, pool, pretrainings
):
    ours.set_params(transformer=ContrastiveMixupTransformer(**quick_mixup))
    compare_pretraining(X, y, pool[:100], estimator=ours, cv=KFold(2), verbose=0)
    assert len(pretrainings) == 2 + 2
    ours.set_params(transformer=FrozenEstimator(ours.transformer.fit(X, y)))
    with pytest.raises(ValueError, match="may have seen the labels"):
        compare_pretraining(X, y, pool, estimator=ours)


def test_the_last_of_two_named_classes_is_the_positive_one(ours, X, y, pool):
    settings = {"estimator": ours, "cv": KFold(2), "scoring": "average_precision", "verbose": 0}
    result = compare_pretraining(X, np.array(["No", "Yes"])[y], pool, **settings)
    assert result.scores["score"][CONSTANT] == pytest.approx(y.mean())


def test_a_failing_model_is_named(ours, X, y, pool):
    with pytest.raises(ValueError, match="the model 'mine'"):
        compare_pretraining(X, y, pool, estimator=ours, others={"mine": LogisticRegression()})


def test_other_models_get_the_pool_and_whole_groups(ours, quick, X, y, pool, monkeypatch):
    monkeypatch.setattr(comparison, "_N_REPEATS", 1)
    seen = []

    def scoring(model, X_test, y_test):
        seen.append((model, X_test.index))
        return model.score(X_test, y_test)

    others = {"mine": make_pipeline(MCLTransformer(**quick), LogisticRegression())}
    groups = X.index // 10
    compare_pretraining(
        X, y, pool, estimator=ours, others=others, cv=2, groups=groups, scoring=scoring, verbose=0
    )
    assert seen[3][0][0].n_pretraining_rows_ == len(pool)
    assert all(set(groups[index].value_counts()) == {10} for _, index in seen)


def test_a_curve_with_progress_and_a_plot(ours, X, y, pool, capsys):
    table, target = pd.concat([X, pool]), [*np.array(["no", "yes"])[y], *[None] * len(pool)]
    others = {"_$mine$": DummyClassifier(strategy="uniform")}
    result = compare_pretraining(
        table, target, estimator=ours, others=others, cv=KFold(2), n_labels=[10]
    )
    assert "24/24" in capsys.readouterr().err
    assert result.curve.index.tolist() == [10, 30]
    plt.switch_backend("agg")
    scores_ax, curve_ax = result.plot().ax_
    result.figure_.canvas.draw()
    assert "_$mine$" in [text.get_text() for text in curve_ax.get_legend().get_texts()]
    assert result.verdict.startswith(scores_ax.get_title())
    plt.close("all")


def test_a_quantity_is_scored_by_its_error(ours, X, pool):
    parameters = ours.get_params(deep=False)
    del parameters["class_weight"]
    regressor = PretrainedRegressor(**parameters)
    result = compare_pretraining(X, X["age"], pool, estimator=regressor, cv=KFold(2), verbose=0)
    assert result.scores["score"][CONSTANT] < -15
    assert result.scores["score"][LINEAR] > -1


@pytest.mark.parametrize(
    ("y", "scoring", "cls"),
    [
        (["a", "b"], None, PretrainedClassifier),
        ([0.0, 1.0], None, PretrainedClassifier),
        ([0.5, 1.0], None, PretrainedRegressor),
        (range(30), None, PretrainedRegressor),
        (range(30), "accuracy", PretrainedClassifier),
        ([3, 4], "r2", PretrainedRegressor),
        ([3, 4], make_scorer(mean_absolute_error), PretrainedRegressor),
    ],
)
def test_the_kind_of_target_is_inferred(y, scoring, cls):
    assert type(_our_model(None, pd.Series(y), scoring, 0)) is cls


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X_unlabeled": None}, "needs unlabelled rows"),
        ({"estimator": LogisticRegression()}, "Other models go in others"),
        ({"others": [LogisticRegression()]}, "a dict from names"),
        ({"others": {LINEAR: LogisticRegression()}}, "built-in models"),
        ({"n_labels": [500]}, "from 2 to 48"),
        ({"scoring": "rmse"}, "'rmse' is not a valid scoring value"),
        ({"cv": 1}, "'cv' parameter of compare_pretraining"),
    ],
)
def test_bad_arguments_are_named(X, y, pool, arguments, message):
    with pytest.raises(ValueError, match=message):
        compare_pretraining(X, y, **{"X_unlabeled": pool} | arguments)


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "roc_auc_ovo_weighted", "top_k_accuracy"])
def test_a_score_that_a_class_of_one_rules_out_is_refused_first(
    ours, X, pool, scoring, pretrainings
):
    with pytest.raises(ValueError, match="The rarest class, 'rare', has 1 of the rows"):
        compare_pretraining(X, ["rare", *X["job"][1:]], pool, estimator=ours, scoring=scoring)
    assert not pretrainings


def test_intervals_are_classes_like_any_other(ours, X, y, pool):
    settings = {"estimator": ours, "cv": KFold(2), "scoring": "accuracy", "verbose": 0}
    ours.set_params(class_weight={1: 9})
    expected = compare_pretraining(X, y, pool, **settings).fold_scores
    ours.set_params(class_weight={pd.cut(y, 2).categories[1]: 9})
    result = compare_pretraining(X, pd.cut(y, 2), pool, **settings)
    pd.testing.assert_frame_equal(result.fold_scores, expected)


def test_a_target_too_small_to_score_is_refused(X, pool):
    with pytest.raises(ValueError, match="Multiply it by a constant"):
        compare_pretraining(X, X["age"] * 1e-200, pool, estimator=PretrainedRegressor())
