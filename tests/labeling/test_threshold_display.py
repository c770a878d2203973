import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import precision_recall_curve

from tabular_pretrain.inspection import ThresholdDisplay


@pytest.fixture(autouse=True)
def _no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_the_curve_is_scikit_learns_and_its_band_holds_the_true_one(echo, rng):
    y = (rng.random(1000) < 0.1) * 1
    scores = stats.norm.cdf(rng.normal(2 * y)).round(3)
    display = ThresholdDisplay.from_estimator(
        echo([0, 1]), np.c_[1 - scores, scores], y, threshold=0.9
    )
    curve, (precision, recall, thresholds) = display.curve, precision_recall_curve(y, scores)
    places = thresholds.searchsorted(curve["threshold"])
    np.testing.assert_allclose(curve[["precision", "recall"]], np.c_[precision, recall][places])
    false_alarms = stats.norm.sf(2 + stats.norm.isf(curve["recall"]))
    true = curve["recall"] / (curve["recall"] + 9 * false_alarms)
    assert true.between(curve["low"], curve["high"]).mean() > 0.85
    assert 0.1 < (curve["high"] - curve["low"]).median() < 0.35
    place = thresholds.searchsorted(0.9)
    marked = display.ax_.lines[-1].get_xydata()[0]
    assert marked == pytest.approx([recall[place], precision[place]])
    assert display.constant_guess == y.mean()


def test_the_held_out_rows_are_drawn_on_the_given_axes(shop, of_plans):
    ax = plt.subplots()[1]
    display = ThresholdDisplay.from_estimator(of_plans, pos_label="pro", ax=ax)
    assert display.ax_ is ax
    assert len(display.curve) == (shop.plans[: shop.n] == "pro").sum()
    with pytest.raises(ValueError, match="no fair sample"):
        ThresholdDisplay.from_estimator(of_plans, shop.pool.query("age > 0"), pos_label="pro")
    with pytest.raises(ValueError, match="but X is None"):
        ThresholdDisplay.from_estimator(of_plans, y=shop.plans, pos_label="pro")
