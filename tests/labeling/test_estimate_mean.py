import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from tabular_pretrain import PretrainedRegressor, estimate_mean, load
from tabular_pretrain.labeling.intervals import halls_quantile


def sample_of(truth, n_rows, rng):
    positions = rng.choice(len(truth), n_rows, replace=False)
    return pd.Series(truth[positions], positions)


def holds(found, true):
    return (found["low"] <= true + 1e-12) & (true - 1e-12 <= found["high"])


def width(found):
    return found["high"] - found["low"]


def test_a_quantity_gets_the_regression_estimator_and_students_interval(echo, rng):
    X, noise = rng.normal(size=(1000, 1)), rng.normal(size=500)
    X[1::2] = X[::2]  # in pairs with opposite noise, so that the residuals have no skew
    X[200:] = np.tile(X[:200], (4, 1)) * 0.9 + 0.05  # they vary no more than the labelled ones
    truth = 0.8 * X[:, 0] + np.c_[noise, -noise].ravel()
    found = estimate_mean(echo(), X, pd.Series(truth[:200]), confidence=0.9).loc["mean"]

    line = stats.linregress(X[:200, 0], truth[:200])
    rest = line.intercept + line.slope * X[200:, 0].mean()
    assert found["estimate"] == pytest.approx((truth[:200].sum() + 800 * rest) / 1000)
    half = stats.t.isf(0.05, 198) * noise[:100].std() * (1 / 199 + 1 / 800) ** 0.5 * 0.8
    assert width(found) == pytest.approx(2 * half, rel=0.04)


def test_a_useless_classifier_leaves_the_exact_binomial_interval(echo, rng):
    truth = (rng.random(100_000) < 0.1).astype(int)
    y = pd.Series(truth[:80])
    found = estimate_mean(echo([0, 1]), np.full((len(truth), 2), 0.5), y).loc[1]
    exact = stats.binomtest(y.sum(), 80).proportion_ci(method="exact")
    assert found.tolist() == pytest.approx([y.mean(), *exact], abs=2e-3)


@pytest.mark.parametrize(("slope", "most"), [(3, 0.85), (0, 1.1), (-3, 1.1)])
def test_shares_hold_however_poor_the_model_is(echo, rng, slope, most):
    signal = rng.normal(size=3000)
    truth = (rng.random(3000) < expit(3 * signal - 1)).astype(int)
    chances = expit(slope * signal + rng.normal(0.5, 0.3, 3000))
    X, samples = np.c_[1 - chances, chances], [sample_of(truth, 100, rng) for _ in range(60)]
    found = pd.DataFrame([estimate_mean(echo([0, 1]), X, y).loc[1] for y in samples])
    assert holds(found, truth.mean()).mean() >= 0.92
    assert width(found).mean() < most * 2 * 1.96 * truth.std() / 10


def test_a_rare_class_that_the_model_misses_is_allowed_for(echo, rng):
    predicted = rng.integers(2, size=3000)
    truth = np.where(rng.random(3000) < 0.015, 2, predicted)
    for _ in range(20):
        found = estimate_mean(echo([0, 1, 2]), np.eye(3)[predicted], sample_of(truth, 50, rng))
        assert found["estimate"].sum() == pytest.approx(1)
        assert (found["low"] >= 0).all() & (found["high"] <= 1).all()
        assert found.loc[2, "high"] > (truth == 2).mean()


def test_halls_quantile_inverts_his_cubic():
    skews = np.array([0.05, 0.2, 0.4])
    t = -halls_quantile(np.array(1.96), skews)
    assert t + skews * t**2 / 3 + skews**2 * t**3 / 27 + skews / 6 == pytest.approx([-1.96] * 3)
    assert (np.diff(halls_quantile(np.array(1.96), np.linspace(-1, 3, 50))) >= 0).all()


@pytest.mark.parametrize("share_of_zeros", [0, 0.8])
def test_a_long_tail_lengthens_its_side_of_the_interval(echo, rng, share_of_zeros):
    X = rng.lognormal(0, 0.7, (3000, 1))
    truth = X[:, 0] * rng.lognormal(0, 0.7, 3000) * (rng.random(3000) > share_of_zeros)
    found = pd.concat([estimate_mean(echo(), X, sample_of(truth, 200, rng)) for _ in range(100)])
    assert holds(found, truth.mean()).mean() >= 0.92
    assert (found["high"] - found["estimate"] > found["estimate"] - found["low"]).all()


def test_wild_predictions_for_unlabelled_rows_lose_their_weight(echo, rng):
    X = rng.normal(40, 10, (5000, 1))
    truth = X[:, 0] + rng.normal(0, 3, 5000)
    X[-5:] = 20_000
    found = estimate_mean(echo(), X, pd.Series(truth[:200])).iloc[0]
    assert holds(found, truth.mean())
    assert width(found) < 1.1 * 2 * 1.96 * truth.std() / 200**0.5


def test_a_sample_of_whole_groups_is_worth_its_groups(echo, rng):
    people = np.arange(10_000) // 10
    truth, X = rng.normal(size=1000)[people], np.zeros((10_000, 1))
    y = pd.Series(truth).where(people < 50)
    found = estimate_mean(echo(), X, y, groups=people)
    one_each = estimate_mean(echo(), X[:1000], pd.Series(truth[:500:10]))
    pd.testing.assert_frame_equal(found, one_each)
    some = y.dropna().sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(estimate_mean(echo(), X, some, groups=people[some.index]), found)


def test_weights_undo_unequal_chances(echo, rng):
    X = rng.normal(size=(5000, 1))
    truth, chances = X[:, 0] ** 2 + X[:, 0], np.where(X[:, 0] > 0.5, 0.2, 0.04)
    y = pd.Series(truth).where(rng.random(5000) < chances)
    with pytest.raises(ValueError, match=r"no random sample.*sample_weight"):
        estimate_mean(echo(), X, y)
    found = estimate_mean(echo(), X, y, sample_weight=np.where(y.isna(), np.nan, 1 / chances))
    assert holds(found, truth.mean()).all()
    some = y.dropna().sample(frac=1, random_state=0)
    scaled = estimate_mean(echo(), X, some, sample_weight=7 / chances[some.index])
    pd.testing.assert_frame_equal(scaled, found)


def test_a_small_noisy_part_gets_its_own_variance(echo, rng):
    is_noisy = np.arange(2000) < 80
    truth, X = rng.normal(size=2000) * np.where(is_noisy, 10, 1), np.zeros((2000, 1))
    samples = (sample_of(truth, 200, rng) for _ in range(100))
    found = pd.DataFrame([estimate_mean(echo(), X, y, by=is_noisy).iloc[1] for y in samples])
    assert holds(found, truth[is_noisy].mean()).mean() >= 0.92


@pytest.mark.parametrize("classes", [None, [0, 1]])
def test_groups_hold_with_few_labels_or_none_where_the_model_is_blind(echo, rng, classes):
    keys, signal = rng.geometric(0.15, 3000), rng.normal(size=3000)
    truth = signal + rng.normal(0, 0.7, 100)[keys] + rng.normal(0, 0.5, 3000)
    X = np.c_[expit(-3 * signal), expit(3 * signal)] if classes else signal[:, None]
    truth = (truth > 0).astype(int) if classes else truth
    shares = []
    for _ in range(20):
        found = estimate_mean(echo(classes), X, sample_of(truth, 100, rng), by=keys)
        if classes:
            assert found["estimate"].groupby(level=0).sum().tolist() == pytest.approx(
                [1] * len(set(keys))
            )
            found = found.xs(1, level="class")
        shares.append(holds(found, pd.Series(truth).groupby(keys).mean()).mean())
    assert np.mean(shares) >= 0.93
    assert width(found)[1] < width(found)[20:].median() / 1.5


def test_held_out_rows_stand_in_for_y(shop, of_plans, of_bills):
    found, plans = estimate_mean(of_plans, shop.pool), pd.Series(shop.plans[shop.n :])
    assert found.index.tolist() == ["basic", "family", "pro"]
    assert holds(found, plans.value_counts(normalize=True).sort_index()).all()
    assert width(found)["basic"] < 0.7 * 2 * 1.96 * 0.5 / shop.n**0.5
    found = estimate_mean(of_bills, shop.pool).iloc[0]
    assert holds(found, shop.bills[shop.n :].mean())
    assert width(found) == pytest.approx(2 * 1.96 * 2 / shop.n**0.5, rel=0.25)


def test_the_students_own_bias_is_taken_out(shop, of_bills):
    model, evaluation = copy.copy(of_bills), of_bills._model.evaluation
    fidelity = replace(
        evaluation.fidelity, shifts=evaluation.fidelity.shifts + 1, errors=np.ones(1)
    )
    model._model = replace(model._model, evaluation=replace(evaluation, fidelity=fidelity))
    before, after = (estimate_mean(each, shop.pool).iloc[0] for each in (of_bills, model))
    assert after["estimate"] - before["estimate"] == pytest.approx(1, abs=0.05)
    assert width(after) > 3.5


def test_a_column_needs_neither_y_nor_the_labelled_rows(shop, of_bills):
    found, regions = estimate_mean(of_bills, shop.pool, by="region"), shop.pool["region"]
    assert holds(found, pd.Series(shop.bills[shop.n :]).groupby(regions.to_numpy()).mean()).all()
    assert width(found).is_monotonic_increasing
    assert width(found)["west"] < 2
    pd.testing.assert_frame_equal(estimate_mean(of_bills, shop.pool, by=regions), found)


def test_other_keys_need_the_labelled_rows_in_x(shop, of_bills):
    is_old = shop.table["age"].to_numpy() > 0
    found = estimate_mean(of_bills, shop.table, by=is_old)
    assert holds(found, pd.Series(shop.bills).groupby(is_old).mean()).all()
    with pytest.raises(ValueError, match=r"no column of the fit.*X lacks them.*pass it as y"):
        estimate_mean(of_bills, shop.pool, by=is_old[shop.n :])
    with pytest.raises(ValueError, match="a loaded model does not know them"):
        estimate_mean(pickle.loads(pickle.dumps(of_bills)), shop.table, by=is_old)


def test_a_column_without_common_values_is_refused(shop, of_bills):
    with pytest.raises(ValueError, match=r"any of the values of 'age'.*Merge the values"):
        estimate_mean(of_bills, shop.pool, by="age")


def test_the_rows_of_the_fit_count_with_their_own_labels(shop, of_bills):
    found = estimate_mean(of_bills, shop.X[::-1]).iloc[0]
    assert found.tolist() == pytest.approx([shop.bills[: shop.n].mean()] * 3)
    whole, pool = (estimate_mean(of_bills, X).iloc[0] for X in (shop.table, shop.pool))
    assert whole.tolist() == pytest.approx((0.9 * pool + 0.1 * found).tolist(), rel=1e-4)


def test_rows_that_repeat_by_nature_are_not_taken_for_those_of_the_fit(shop, rng):
    table = pd.DataFrame(rng.integers(3, size=(700, 2)), columns=["a", "b"])
    truth = table["a"] + rng.normal(size=700)
    model = shop.make(PretrainedRegressor).fit(table[:400], truth[:400], X_unlabeled=table[400:])
    expected = 2 * 1.96 * (1 / 400 + 1 / 300) ** 0.5
    assert width(estimate_mean(model, table[400:])).item() == pytest.approx(expected, rel=0.15)
    for by in table["a"].to_numpy(), "other":
        with pytest.raises(ValueError, match=r"too many copies.*as a column, fit again"):
            estimate_mean(model, table.assign(other=table["a"]), by=by)
    assert holds(estimate_mean(model, table, by="a"), truth.groupby(table["a"]).mean()).all()


def test_class_weight_changes_no_count(shop, of_plans):
    weighted = shop.fit(shop.plans, class_weight={"pro": 20}, **shop.THOROUGH)
    assert (weighted.predict(shop.pool) == "pro").mean() > 1.3 * (shop.plans == "pro").mean()
    found, plain = (estimate_mean(each, shop.pool) for each in (weighted, of_plans))
    pd.testing.assert_frame_equal(found, plain, atol=1e-3)


def test_sample_weight_undoes_labels_that_were_kept_by_their_class(shop, rng):
    chances = np.where(shop.plans == "pro", 0.4, 0.08)
    kept, model = rng.random(len(chances)) < chances, shop.make()
    model.fit(shop.table[kept], shop.plans[kept], sample_weight=1 / chances[kept])
    assert holds(estimate_mean(model, shop.table).loc["pro"], (shop.plans == "pro").mean())
    with pytest.raises(ValueError, match="no fair sample"):
        estimate_mean(model.fit(shop.table[kept], shop.plans[kept]), shop.table)


@pytest.mark.parametrize("are_named", [False, True])
def test_copies_and_groups_count_once(shop, of_bills, are_named):
    rows = np.arange(shop.n).repeat(3)
    model = shop.make(PretrainedRegressor, cv=5, max_steps=30)
    model.fit(shop.X.iloc[rows], shop.bills[rows], shop.pool, groups=rows if are_named else None)
    found, plain = (width(estimate_mean(each, shop.pool)).item() for each in (model, of_bills))
    assert found == pytest.approx(plain, rel=0.15)


def test_a_loaded_model_counts_a_parquet_file_as_it_does_the_frame(shop, of_plans, tmp_path):
    table = shop.pool.assign(team=np.where(shop.pool["use"] > 0, "day", None))
    table.to_parquet(tmp_path / "table", index=False, row_group_size=700)
    of_plans.save(tmp_path / "model")
    known = pd.Series(shop.plans[shop.n :])[-100:]
    for y, by in [(None, None), (None, "region"), (known, "team")]:
        found = estimate_mean(load(tmp_path / "model"), tmp_path / "table", y, by=by)
        expected = estimate_mean(of_plans, table.reset_index(drop=True), y, by=by)
        pd.testing.assert_frame_equal(found, expected, atol=1e-6)
    assert found.index.names == ["team", "class"]
    assert len(found) == 6  # the rows without a key are a group


def test_a_class_that_the_model_lacks_is_counted(shop, of_plans):
    truth = np.where(shop.table["region"] == "west", "trial", shop.plans)
    found = estimate_mean(of_plans, shop.pool, shop.sampled(truth, 200))
    assert holds(found.loc["trial"], (truth[shop.n :] == "trial").mean())
    assert found["estimate"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"confidence": 95}, "between 0 and 1"),
        ({"by": "town"}, "by is 'town', but X has the columns"),
        ({"by": ["age", "use"]}, "name one column, or give a key for each"),
        ({"y": [None] * 2700}, "All of y is missing"),
        ({"y": [1.0, 2.0] + [None] * 2698}, "needs 20 labels"),
        ({"y": [0.0] * 50 + [None] * 2650}, "All 50 labels are 0.*Label more"),
        ({"y": [0.0] * 48 + [1, 2] + [None] * 2650}, "All but 2 of the 50"),
        ({"groups": np.arange(2700)}, "but y is None"),
        ({"y": [1.0] * 5}, "y has 5 labels, but X has 2700 rows"),
    ],
)
def test_bad_arguments_are_named(shop, of_bills, arguments, message):
    with pytest.raises(ValueError, match=message):
        estimate_mean(of_bills, shop.pool, **arguments)
