import numpy as np
import pytest


def test_each_class_gets_the_conformal_quantile_of_its_own_rows(shop, of_plans):
    X = shop.pool[of_plans.is_like_labeled(shop.pool)]
    sets, chances = of_plans.predict_set(X, per_class=True), of_plans.predict_proba(X)
    for number, name in enumerate(of_plans.classes_):
        own = np.sort(of_plans.held_out_predictions_[shop.plans[: shop.n] == name, number])
        least = own[(len(own) + 1) // 10 - 1]
        expected = (chances[:, number] >= least) | (chances.argmax(axis=1) == number)
        assert (sets[:, number] == expected).all()


def test_a_rare_class_is_covered_too(shop, rng):
    truth = (rng.random(3000) < 0.25 * (shop.table["age"] > 0)).astype(int).to_numpy()
    model, is_rare = shop.fit(truth), truth[shop.n :] == 1
    assert model.predict_set(shop.pool)[is_rare, 1].mean() < 0.6
    assert model.predict_set(shop.pool, per_class=True)[is_rare, 1].mean() > 0.82


def test_a_class_with_too_few_labels_is_in_every_set(shop, of_plans):
    with pytest.warns(UserWarning, match=r"classes \['pro'\].*at least 99 held-out labels"):
        sets = of_plans.predict_set(shop.pool, coverage=0.99, per_class=True)
    assert sets.all(axis=0).tolist() == [False, False, True]


def test_bad_arguments_are_refused(shop, of_plans):
    with pytest.raises(ValueError, match="'per_class'"):
        of_plans.predict_set(shop.pool, per_class="yes")
    with pytest.raises(ValueError, match="between 0 and 1"):
        of_plans.predict_set(shop.pool, coverage=90, per_class=True)
