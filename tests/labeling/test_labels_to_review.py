import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tabular_pretrain import PretrainedClassifier, PretrainedRegressor, labels_to_review, load
from tabular_pretrain.learn import folds

# The shared fits come first, since other files need them with whole searches.
pytestmark = pytest.mark.usefixtures("of_plans", "of_bills", "short_searches")


@pytest.fixture(scope="module")
def wrong(shop):
    """Clear cases, so that a wrong label can be told from a hard row."""
    return np.flatnonzero((shop.X["age"] > 1) & (shop.X["use"] < 0))[:3]


@pytest.fixture(scope="module")
def plans(shop, wrong):
    plans = shop.plans[: shop.n].copy()
    plans[wrong] = "family"
    return plans


@pytest.fixture(scope="module")
def model(shop, plans):
    return shop.fit(plans)


def test_the_fits_rows_are_judged_by_their_held_out_predictions(shop, model, plans, wrong):
    found = labels_to_review(model, shop.X, plans, n_rows=1000)
    of_given = model.held_out_predictions_[plans[:, None] == model.classes_]
    assert found["doubt"].is_monotonic_decreasing
    assert found["doubt"].sort_index().to_numpy() == pytest.approx(1 - of_given)
    assert set(wrong) <= set(found.index[:12])
    assert found.loc[wrong, ["given", "suggested"]].to_numpy().tolist() == [["family", "basic"]] * 3
    assert (found["given"] != found["suggested"]).all()


def test_rows_are_known_in_any_order_after_a_csv_file(shop, model, plans, rng, tmp_path):
    order = rng.permutation(len(shop.table))
    labels = np.r_[plans, [None] * len(shop.pool)]
    shop.table.assign(label=labels).iloc[order].to_csv(tmp_path / "table.csv")
    table = pd.read_csv(tmp_path / "table.csv")
    found = labels_to_review(model, table, table["label"], n_rows=20)
    expected = labels_to_review(model, shop.X, plans, n_rows=20)
    pd.testing.assert_frame_equal(found.set_axis(order[found.index]), expected, check_names=False)


def test_a_corrected_label_leaves_the_list_and_a_misspelt_one_heads_it(shop, model, wrong):
    labels = shop.plans[: shop.n].copy()
    labels[0] = "bsaic"
    with pytest.warns(UserWarning, match="one letter from"):
        found = labels_to_review(model, shop.X, labels, n_rows=20)
    assert (found.index[0], found["doubt"].iloc[0]) == (0, 1)
    assert not set(wrong) & set(found.index)


def test_new_rows_are_judged_by_the_model_itself(shop, model):
    labels = shop.plans[shop.n :]
    found = labels_to_review(model, shop.pool, labels, n_rows=len(labels)).sort_index()
    of_given = model.predict_proba(shop.pool)[labels[:, None] == model.classes_]
    assert found["doubt"].to_numpy() == pytest.approx(1 - of_given)


def test_a_wrong_quantity_is_found_and_its_prediction_suggested(shop, of_bills):
    bills = shop.bills[: shop.n].copy()
    bills[[4, 9]] += 30, -15
    found = labels_to_review(of_bills, shop.X, bills, n_rows=shop.n)
    assert found.index[:2].tolist() == [4, 9]
    assert found["given"][:2].tolist() == bills[[4, 9]].tolist()
    assert found["suggested"].sort_index().to_numpy() == pytest.approx(
        of_bills.held_out_predictions_
    )
    assert found["doubt"].median() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("has_classes", [True, False])
def test_rows_that_were_never_held_out_are_cross_validated(
    shop, plans, wrong, monkeypatch, has_classes
):
    monkeypatch.setattr(folds, "_ENOUGH_HELD_OUT", 50)
    y = plans if has_classes else shop.bills[: shop.n] - 30 * np.isin(range(shop.n), wrong)
    cls = PretrainedClassifier if has_classes else PretrainedRegressor
    model = shop.fit(y, cls, cv="auto", max_steps=20)
    assert np.isnan(model.held_out_predictions_[wrong]).any()
    assert set(wrong) <= set(labels_to_review(model, shop.X, y, n_rows=15).index)
    with pytest.raises(ValueError, match="too few to cross-validate"):
        labels_to_review(model, shop.X[:5], y[:5], n_rows=2)


def test_a_loaded_model_cross_validates_a_parquet_file(shop, model, plans, wrong, tmp_path):
    shop.table.to_parquet(tmp_path / "table", index=False, row_group_size=70)
    model.save(tmp_path / "model")
    found = labels_to_review(
        load(tmp_path / "model"), tmp_path / "table", pd.Series(plans), n_rows=15
    )
    assert set(wrong) <= set(found.index)


def test_bad_arguments_are_named(shop, model, plans):
    with pytest.raises(TypeError, match="must be a PretrainedClassifier"):
        labels_to_review(LogisticRegression(), shop.X, plans, n_rows=3)
    with pytest.raises(ValueError, match="'n_rows'"):
        labels_to_review(model, shop.X, plans, n_rows=0)
    with pytest.raises(ValueError, match="all of y is missing"):
        labels_to_review(model, shop.X, [None] * shop.n, n_rows=3)
