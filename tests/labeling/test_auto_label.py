import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from tabular_pretrain import auto_label, load
from tabular_pretrain.labeling.thresholds import Cuts, lost_by_copying
from tabular_pretrain.model.residuals import Answers, Sample
from tabular_pretrain.model.summary import SampleSummary

by_accuracy = partial(auto_label, max_rare_lost=1)


def test_cuts_count_the_rows_at_or_above_them_and_never_part_ties(rng):
    sureness = rng.integers(20, size=300) / 20
    is_wrong, weights = rng.random(300) > sureness, rng.uniform(1, 3, 300)
    truths, picks = np.eye(2)[is_wrong * 1], np.zeros(300, int)
    sample = Sample(truths, Answers(truths, truths, picks, sureness), weights, np.arange(300))
    cuts = Cuts.of(replace(SampleSummary.fit(sample), worth=0.5))
    assert len(cuts.thresholds) > 10
    for threshold, n_rows, rate in zip(*cuts, strict=True):
        own = weights[above := sureness >= threshold]
        assert n_rows == pytest.approx(0.5 * own.sum() ** 2 / (own**2).sum())
        assert rate == pytest.approx(np.average(is_wrong[above], weights=own))


def test_the_test_is_binomial_for_many_rows_and_hypergeometric_for_few():
    cuts, allowed = Cuts(np.zeros(1), np.array([200.0]), np.array([0.03])), np.array([0.05])
    many, few = (1 - cuts.p_values(allowed, np.array([n]))[0] for n in (10**7, 100))
    assert many == pytest.approx(stats.binom.sf(6, 200, 0.05), abs=0.003)
    assert few == pytest.approx(stats.hypergeom.sf(6, 300, 6 + 6, 200))


def test_a_sequence_ends_at_its_first_failure_and_hands_on_its_risk():
    cuts = Cuts(np.zeros(8), 25.0 * np.arange(1, 9), np.zeros(8))  # they start at 100 and 200 rows

    def last(*p_values):
        return cuts.last_to_pass(np.array(p_values), 0.95, 0.1)

    assert last(0, 0, 0, 0.06, 0, 0, 0, 0.06) is None
    assert last(1, 1, 1, 0.04, 0.04, 0.06, 0, 0.06) == 4
    assert last(1, 1, 1, 0.04, 0.04, 0.04, 0.04, 0.09) == 7
    assert last(1, 1, 1, 1, 1, 1, 1, 0.04) == 7
    assert last(1, 0.09) == 1  # both start at the last cut that may be tested
    assert last(1, 1, 1, 0.06, 0.06) is last() is None


def test_the_students_loss_is_measured_among_the_rows_that_each_would_accept():
    theirs, own, own_is_right = np.array([[0.99, 0.9, 0.6], [0.95, 0.7, 0.97], [0.99, 0.9, 0.4]])
    lost = lost_by_copying((theirs, theirs), (own, own_is_right), np.array([0.9, -np.inf]))
    assert lost == pytest.approx([(0.99 + 0.9) / 2 - (0.99 + 0.4) / 2, 0.2 / 3])


@pytest.mark.filterwarnings("ignore:No row is accepted")
@pytest.mark.parametrize(
    ("accuracy_at", "least_share"),
    [
        (lambda sureness: sureness, 0.3),
        (lambda sureness: expit(0.6 * np.log(sureness / (1 - sureness))), 0.02),
        (lambda sureness: 0.945, 0),
        (lambda sureness: np.minimum(sureness, 0.92), 0),
    ],
    ids=["calibrated", "too sure", "just short everywhere", "sure and wrong"],
)
def test_the_promise_holds_as_often_as_stated(echo, rng, accuracy_at, least_share):
    kept, shares = [], []
    for _ in range(40):
        sureness = expit(np.abs(rng.normal(0, 4, 3000))).clip(max=1 - 1e-9)
        truth = (rng.random(3000) < accuracy_at(sureness)).astype(int)
        found = by_accuracy(echo([0, 1]), np.c_[1 - sureness, sureness], pd.Series(truth[:300]))
        accepted = found[300:].dropna()
        kept.append(accepted.empty or truth[accepted.index].mean() >= 0.95)
        shares.append(len(accepted) / 2700)
    assert np.mean(kept) >= 0.85
    assert np.mean(shares) >= least_share


@pytest.mark.filterwarnings("ignore:No row is accepted")
def test_trying_many_thresholds_is_no_way_to_be_lucky(echo, rng):
    ranks, n_failed = rng.random(6000), 0
    X = np.c_[ranks / 2, 1 - ranks / 2]
    for _ in range(50):
        truth = (rng.random(6000) > 0.05 + 0.4 * ranks**4).astype(int)
        accepted = auto_label(echo([0, 1]), X, pd.Series(truth[:1000]))[1000:].dropna()
        n_failed += len(accepted) and truth[accepted.index].mean() < 0.95
    assert n_failed <= 5


def test_groups_and_weights_say_how_much_the_labels_are_worth(echo):
    X, y = np.tile([0.1, 0.9], (5000, 1)), pd.Series([1] * 100)
    assert by_accuracy(echo([0, 1]), X, y).notna().all()
    with pytest.raises(ValueError, match="there are 100, worth 20 independent"):
        by_accuracy(echo([0, 1]), X, y, groups=np.arange(100) // 5)
    y, weights = pd.Series([0] * 4 + [1] * 396), np.r_[[6] * 4, [1] * 396]
    assert by_accuracy(echo([0, 1]), X, y).count() > 4000
    with pytest.warns(UserWarning, match="errs too often"):
        assert not by_accuracy(echo([0, 1]), X, y, sample_weight=weights).count()


def test_held_out_rows_stand_in_for_y(shop, of_plans):
    found = auto_label(of_plans, shop.pool)
    assert found.index.equals(shop.pool.index)
    accepted = found.notna().to_numpy()
    assert 0.3 < accepted.mean() < 1
    assert (found[accepted] == of_plans.predict(shop.pool)[accepted]).all()
    assert (found[accepted] == shop.plans[shop.n :][accepted]).mean() > 0.95
    assert auto_label(of_plans, shop.pool, accuracy=0.7, max_rare_lost=1).count() > found.count()


def test_rows_beyond_the_labels_are_accepted_only_with_a_sample(shop, of_plans):
    far = shop.pool[:600].assign(age=12 + shop.pool["use"][:600].abs(), use=0.0)
    X, truth = pd.concat([shop.pool, far]), np.r_[shop.plans[shop.n :], ["basic"] * 600]
    assert not of_plans.is_like_labeled(X)[-600:].any()
    found = auto_label(of_plans, X)
    assert found[:-600].count() > 0 == found[-600:].count()
    with pytest.warns(UserWarning, match="none of them is_like_labeled"):
        auto_label(of_plans, far[:3])
    y = np.where(np.arange(len(X)) % 8, None, truth)
    assert by_accuracy(of_plans, X, y)[-600:].count() > 300


def test_a_rare_class_is_not_swallowed(echo, rng):
    scores = rng.beta(0.3, 7, 20_000)  # a class of 4%, which is hardly ever the likelier one
    X, truth = np.c_[1 - scores, scores], (rng.random(20_000) < scores).astype(int)
    given = [
        auto_label(echo([0, 1]), X, pd.Series(truth[:2000]), **limit)[2000:]
        for limit in ({"max_rare_lost": 1}, {"max_rare_lost": 0.5}, {})
    ]
    free, half, default = ((each[truth[2000:] == 1] == 0).mean() for each in given)
    assert 0.05 < default < 0.2 < half < 0.5 < free
    assert given[-1].notna().mean() > 0.5
    with pytest.raises(ValueError, match=r"11 labels of the class 1.* more of it.*max_rare_lost=1"):
        auto_label(echo([0, 1]), X, pd.Series(truth[:100]))


def test_a_rare_class_that_the_model_cannot_see_leaves_nothing_to_accept(echo):
    X, y = np.tile([0.99, 0.01], (50_000, 1)), pd.Series([1] * 15 + [0] * 985)
    with pytest.warns(UserWarning, match="misses a rare class even where it is sure"):
        assert not auto_label(echo([0, 1]), X, y).count()


def test_among_many_classes_the_table_says_which_are_rare(echo, rng):
    truth = rng.integers(10, size=3000)
    truth[:100] = np.r_[9, 9, np.arange(98) % 9]  # few by chance
    assert auto_label(echo(range(10)), np.eye(10)[truth], pd.Series(truth[:100])).notna().all()
    truth[200:] %= 9
    with pytest.raises(ValueError, match="labels of the class 9, but there are 2"):
        auto_label(echo(range(10)), np.eye(10)[truth], pd.Series(truth[:100]))


def test_a_known_label_is_never_contradicted(echo):
    truth = np.ones(1000, int)
    truth[5] = 0
    found = by_accuracy(echo([0, 1]), np.tile([0.1, 0.9], (1000, 1)), pd.Series(truth[:200]))
    assert found.index[found.isna()].tolist() == [5]


def test_too_few_labels_are_told_how_many_would_do(echo):
    X = np.tile([0.1, 0.9], (100_000, 1))
    with pytest.raises(ValueError, match=r"at least 45 random labels.*there are 44"):
        by_accuracy(echo([0, 1]), X, pd.Series([1] * 44))
    assert by_accuracy(echo([0, 1]), X, pd.Series([1] * 45)).notna().all()

    with pytest.warns(UserWarning, match=r"about \d+ random ones would do") as told:
        assert by_accuracy(echo([0, 1]), X, pd.Series([0] * 3 + [1] * 97)).isna().all()
    n_labels = int(re.search(r"about (\d+)", str(told[0].message))[1])
    assert by_accuracy(echo([0, 1]), X, pd.Series(np.arange(n_labels) % 33 > 0) * 1).count()
    with pytest.warns(UserWarning, match="errs too often"):
        by_accuracy(echo([0, 1]), X, pd.Series([0] * 10 + [1] * 90))


@pytest.mark.parametrize(
    "classes", [[False, True], [3, 7], ["1", "2"], ["no", "yes"], ["False", "True"]]
)
def test_labels_may_have_gone_through_a_csv_file(echo, rng, classes, tmp_path):
    codes = rng.integers(2, size=300)
    y = pd.Series(np.array(classes, object)[codes], name="label")
    y.where(y.index < 100).to_csv(tmp_path / "labels.csv")
    for given in (pd.read_csv(tmp_path / "labels.csv")["label"], y[:100].astype("category")):
        assert auto_label(echo(classes), np.eye(2)[codes], given).tolist() == y.tolist()


def test_a_loaded_model_labels_a_parquet_file_as_it_does_the_frame(shop, of_plans, tmp_path):
    shop.pool.to_parquet(tmp_path / "table", index=False, row_group_size=700)
    of_plans.save(tmp_path / "model")
    found = auto_label(load(tmp_path / "model"), tmp_path / "table")
    pd.testing.assert_series_equal(found, auto_label(of_plans, shop.pool).reset_index(drop=True))


def test_bad_arguments_are_named(shop, of_plans, of_bills):
    with pytest.raises(ValueError, match="needs a classifier"):
        auto_label(of_bills, shop.pool)
    with pytest.raises(ValueError, match=r"'accuracy'.*between 0 and 1"):
        auto_label(of_plans, shop.pool, accuracy=1)
    with pytest.raises(ValueError, match=r"'max_rare_lost'.*or 1 for no limit"):
        auto_label(of_plans, shop.pool, max_rare_lost=0)
    with pytest.raises(ValueError, match="y holds 1, but the classes are such as 'basic'"):
        auto_label(of_plans, shop.pool, shop.sampled(np.ones(3000), 100))
