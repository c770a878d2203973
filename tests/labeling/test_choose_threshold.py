import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC

from tabular_pretrain import auto_label, choose_threshold, load
from tabular_pretrain.labeling.ranking import PairedScores


def two_columns(scores):
    return np.c_[1 - scores, scores]


def calibrated(rng, n_rows):
    """A class of about a tenth, and its true probability."""
    scores = rng.beta(0.15, 1.35, n_rows)
    return two_columns(scores), (rng.random(n_rows) < scores).astype(int)


def with_probabilities(model, tmp_path, change):
    """Return a loaded copy, whose record of the teachers and the student is changed."""
    model.save(tmp_path / "model")
    evaluation = (model := load(tmp_path / "model"))._fitted.evaluation
    changed = replace(evaluation.fidelity, probabilities=change(evaluation.fidelity.probabilities))
    object.__setattr__(evaluation, "fidelity", changed)
    return model


@pytest.mark.parametrize(("recall", "confidence"), [(0.8, 0.9), (0.5, 0.99), (0.93, 0.6)])
def test_the_threshold_for_recall_is_the_binomial_order_statistic(echo, rng, recall, confidence):
    X, y = calibrated(rng, 600)
    found = choose_threshold(echo([0, 1]), X, y, recall=recall, confidence=confidence)
    own = np.sort(X[y == 1, 1])
    n_missed = max(
        k for k in range(len(own)) if stats.binom.cdf(k, len(own), 1 - recall) <= 1 - confidence
    )
    is_flagged = X[:, 1] >= own[n_missed]
    assert own[n_missed] * 0.999 < found["threshold"] < own[n_missed]
    expected = recall_score(y, is_flagged), precision_score(y, is_flagged), is_flagged.mean()
    assert found[["recall", "precision", "share_flagged"]].tolist() == pytest.approx(expected)


def test_a_precision_is_reached_and_not_by_luck(echo, rng):
    X, truth = calibrated(rng, 20_000)
    found = choose_threshold(echo([0, 1]), X, pd.Series(truth[:2000]), precision=0.5)
    assert 0.5 < truth[X[:, 1] >= found["threshold"]].mean() < 0.6
    n_lucky = 0
    for _ in range(30):
        y = (rng.random(400) < 0.29).astype(int)
        try:
            choose_threshold(echo([0, 1]), X[:400], y, precision=0.3)
            n_lucky += 1
        except ValueError:
            pass
    assert n_lucky <= 4


def test_the_best_precision_in_the_error_can_be_had(echo, rng):
    X, y = calibrated(rng, 1000)
    with pytest.raises(ValueError, match="best that can be promised") as refusal:
        choose_threshold(echo([0, 1]), X, y, precision=0.95)
    best = float(re.search(r"precision=([\d.]+)\.$", str(refusal.value))[1])
    assert choose_threshold(echo([0, 1]), X, y, precision=best)["precision"] > best
    with pytest.raises(ValueError, match=f"is precision={best}"):
        choose_threshold(echo([0, 1]), X, y, precision=best + 0.01)


@pytest.mark.parametrize("aim", ["recall", "precision"])
def test_too_few_labels_of_the_class_are_told_how_many_more(echo, aim):
    def choose(n_members, **parameters):
        y = (np.arange(200) < n_members) * 1
        return choose_threshold(echo([0, 1]), np.eye(2)[y], y, **{aim: 0.8}, **parameters)

    for n_members in (0, 7):
        with pytest.raises(ValueError, match=f"11 labels of the class 1.* {11 - n_members} more"):
            choose(n_members)
    assert choose(11)[aim] == 1
    with pytest.raises(ValueError, match="there are 20, worth 4 independent"):
        choose(20, groups=np.arange(200) // 5)


def test_weights_allow_for_the_heavy_rows_that_the_sample_may_have_missed(echo):
    def choose(weights, **aim):
        return choose_threshold(echo([0, 1]), X, y, sample_weight=weights, **aim)

    scores = np.linspace(1, 0, 200)
    X, y = two_columns(scores), ((scores > 0.8) & (np.arange(200) != 20)) * 1
    by_score, by_class = np.where(scores > 0.5, 1, 20), np.where(y, 1, 20)
    assert choose(by_class, recall=0.8)["threshold"] == choose(None, recall=0.8)["threshold"]
    with pytest.raises(ValueError, match="needs at least 11"):
        choose(by_score, recall=0.8)
    assert choose(by_score, precision=0.8)["recall"] == 1
    with pytest.raises(ValueError, match="No threshold"):
        choose(by_class, precision=0.8)


def test_a_threshold_carries_over_by_the_teachers_account():
    chances = np.array([0.1, 0.2, 0.3, 0.9])
    swapped = PairedScores(chances, np.array([0.1, 0.25, 0.15, 0.9]), chances)
    assert swapped.with_same_recall(0.3) == 0.15  # missing the row of 0.3 would lose too much
    assert PairedScores(chances, chances**0.5, chances).with_same_recall(0.3) == 0.3


def test_held_out_rows_stand_in_for_y_also_after_loading(shop, of_plans, tmp_path):
    found = choose_threshold(of_plans, shop.pool, recall=0.8, pos_label="pro")
    is_flagged = of_plans.predict_proba(shop.pool)[:, 2] >= found["threshold"]
    assert (found.name, found["share_flagged"]) == ("pro", is_flagged.mean())
    assert 0.8 < is_flagged[shop.plans[shop.n :] == "pro"].mean() < 0.97
    loaded = with_probabilities(of_plans, tmp_path, lambda both: both)
    assert choose_threshold(loaded, shop.pool, recall=0.8, pos_label="pro").equals(found)


def test_a_student_that_differs_from_its_teachers_is_allowed_for(shop, of_plans, tmp_path):
    def shuffled(both):
        both[1, ::4] = both[1, ::4][::-1].copy()
        return both

    poor = with_probabilities(of_plans, tmp_path, shuffled)
    for aim, sign in ("recall", 1), ("precision", -1):
        usual, careful = (
            choose_threshold(each, shop.pool, pos_label="basic", **{aim: 0.65})["share_flagged"]
            for each in (of_plans, poor)
        )
        assert sign * (careful - usual) > 0.02
    assert (
        auto_label(poor, shop.pool, accuracy=0.8).count() < auto_label(of_plans, shop.pool).count()
    )


def test_an_older_file_is_told_remedies_that_work(shop, of_plans, tmp_path):
    older, y = with_probabilities(of_plans, tmp_path, lambda _: None), shop.sampled(shop.plans, 400)
    with pytest.raises(ValueError, match=r"Fit it again\. Or: Label"):
        choose_threshold(older, shop.pool, recall=0.8, pos_label="pro")
    with pytest.raises(ValueError, match="Fit it again, or pass max_rare_lost=1"):
        auto_label(older, shop.pool)
    assert choose_threshold(older, shop.pool, y, recall=0.8, pos_label="pro")["recall"] > 0.8
    assert auto_label(older, shop.pool, max_rare_lost=1).count()
    assert auto_label(older, shop.pool, y).count()


def test_scikit_learn_flags_the_same_rows_of_the_rarer_class(shop):
    y = np.where(shop.plans == "pro", "pro", "usual")  # the rarer class comes first
    model = shop.fit(y)
    found = choose_threshold(model, shop.pool, recall=0.8)
    fixed = FixedThresholdClassifier(
        FrozenEstimator(model), threshold=found["threshold"], pos_label=found.name
    ).fit(shop.X, y[: shop.n])
    assert (fixed.predict(shop.pool) == "pro").mean() == found["share_flagged"] < 0.5


def test_bad_arguments_and_unfair_labels_are_named(shop, of_plans, of_bills, echo, rng):
    for aims in {}, {"recall": 0.8, "precision": 0.8}:
        with pytest.raises(ValueError, match="either recall or precision"):
            choose_threshold(of_plans, shop.pool, **aims)
    with pytest.raises(ValueError, match=r"'recall'.*between 0 and 1"):
        choose_threshold(of_plans, shop.pool, recall=80)
    for pos_label in None, "gold":
        with pytest.raises(ValueError, match=r"pos_label must be one of the classes \['basic'"):
            choose_threshold(of_plans, shop.pool, recall=0.8, pos_label=pos_label)
    X, y = calibrated(rng, 3000)
    for model, end in (of_bills, "Regressor"), (LinearSVC().fit(X, y), "CalibratedClassifierCV"):
        with pytest.raises(ValueError, match=f"needs a classifier with predict_proba.*{end}.$"):
            choose_threshold(model, X, y, recall=0.8)
    with pytest.raises(ValueError, match="no random sample"):
        choose_threshold(echo([0, 1]), X, pd.Series(y)[X[:, 1] > 0.2], recall=0.8)
