"""Labels from one part of the pool."""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import tabular_pretrain as tp
from tabular_pretrain.inspection import LabelReachDisplay

pytestmark = pytest.mark.usefixtures("short_searches")

SMALL = {"hidden_layer_sizes": (32, 32), "max_steps": 10, "random_state": 0}
FITS = {
    "transformer": tp.MCLTransformer(**SMALL),
    "teachers": ["linear"],
    "max_steps": 30,
    "learning_rate": 0.02,
    "cv": 2,
}
MODELS = {
    "classifier": lambda: tp.PretrainedClassifier(**FITS, random_state=0),
    "regressor": lambda: tp.PretrainedRegressor(**FITS, random_state=0),
    "mixup": lambda: tp.ContrastiveMixupClassifier(**SMALL, cv=2, n_propagations=1),
}


def table(n_rows=1500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["heat", "load", "noise"])
    return X, X["heat"] + X["load"] + 0.3 * rng.normal(size=n_rows)


def fitted(model, X, values, is_labeled):
    y = (
        values
        if isinstance(model, tp.PretrainedRegressor)
        else values > values[is_labeled].median()
    )
    return model.fit(X[is_labeled][:200], y[is_labeled][:200], X_unlabeled=X)


@pytest.fixture(scope="module", params=MODELS)
def biased(request):
    (X, values), model = table(), MODELS[request.param]()
    with pytest.warns(tp.LabelsUnlikePoolWarning) as caught:
        fitted(model, X, values, X["heat"] < -0.3)
    return model, X, caught


def test_one_warning_gives_the_share_the_column_and_its_ranges(biased):
    model, X, caught = biased
    (warning,) = caught
    message = str(warning.message)
    assert message.startswith(f"{1 - model.share_like_labeled_:.0%} of the pool is unlike")
    assert "'heat' is -2" in message
    assert all(word in message for word in ("held_out_scores_", "rows_to_label"))
    assert "'load'" not in message
    assert warning.filename == __file__
    is_like = model.is_like_labeled(X)
    assert model.share_like_labeled_ == pytest.approx(is_like.mean())
    assert is_like[X["heat"] < -0.5].mean() > 0.97
    assert is_like[X["heat"] > 0.5].mean() < 0.03


def test_beyond_the_labels_it_is_less_confident_also_when_loaded(biased, tmp_path):
    model, X, _ = biased
    model.save(tmp_path / "model")
    loaded, far = tp.load(tmp_path / "model"), X[X["heat"] > 1]
    np.testing.assert_array_equal(loaded.is_like_labeled(X), model.is_like_labeled(X))
    assert loaded.share_like_labeled_ == model.share_like_labeled_
    if hasattr(model, "classes_"):
        assert loaded.predict_proba(far).max() < 0.97
        assert loaded.predict_set(far).sum(axis=1).mean() > 1.9
    else:
        widths = [np.diff(loaded.predict_interval(x)).mean() for x in (far, X[X["heat"] < -1])]
        assert widths[0] > 3 * widths[1]


def test_beyond_the_labels_a_rare_class_stays_rare_unless_it_is_weighted(rng):
    X, _ = table()
    y = X["load"] + rng.logistic(size=len(X)) > 3
    is_labeled, far = X["heat"] < -0.3, X[X["heat"] > 1]
    flagged = []
    for class_weight in (None, "balanced"):
        model = MODELS["classifier"]().set_params(class_weight=class_weight)
        with pytest.warns(tp.LabelsUnlikePoolWarning):
            model.fit(X[is_labeled], y[is_labeled], X_unlabeled=X)
        flagged.append(model.predict(far).mean())
    assert flagged[0] < y.mean() < flagged[1] / 2


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_the_first_rows_by_a_counter_are_a_fair_sample(name):
    X, values = table()
    X["row"] = np.arange(len(X))
    assert fitted(MODELS[name](), X, values, X["row"] < 200).share_like_labeled_ > 0.97


def test_a_column_whose_effect_the_labels_cannot_show_is_checked_too(rng):
    X = pd.DataFrame(rng.normal(size=(3000, 4)), columns=["c0", "c1", "c2", "c3"])
    y, model = X["c0"] + 4 * (X["c1"] > 0.5), MODELS["regressor"]()
    with pytest.warns(tp.LabelsUnlikePoolWarning, match="'c1' is -"):
        model.fit(X, y[X["c1"] < 0][:400].reindex(X.index))
    is_like = model.is_like_labeled(X)
    assert not is_like[X["c1"] > 0.5].any()
    assert is_like[X["c1"] < -0.2].mean() > 0.97


@pytest.mark.parametrize("sampling", ["by class", "oversampled", "interpolated"])
def test_labels_that_favour_a_rare_class_draw_the_warning(sampling, rng):
    X, values = table(3000)
    X, y = X.to_numpy(), (values > 1.8).to_numpy()  # about 11%
    common, rare = (X[:400][y[:400] == each] for each in (False, True))
    first, second = rare[rng.integers(len(rare), size=(2, 200))]
    rare = {
        "by class": X[y][:200],
        "oversampled": first,
        "interpolated": first + rng.random((200, 1)) * (second - first),  # as SMOTE does
    }[sampling]
    with pytest.warns(tp.LabelsUnlikePoolWarning, match="held_out_scores_ does not hold"):
        MODELS["classifier"]().fit(np.r_[common[:200], rare], np.arange(400) >= 200, X[400:])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.repeat(["Bonn", "Lyon", "Oslo"], 500), "'Bonn' in 100% of the labelled rows, but 0%"),
        (pd.date_range("2020-01-01", periods=1500).astype(str), "2020-01-11 to 2020-07-08 in the"),
    ],
)
def test_labels_from_one_clinic_or_one_season_draw_the_warning(column, message):
    X, values = table()
    with pytest.warns(tp.LabelsUnlikePoolWarning, match=f"'it' is {message}"):
        fitted(MODELS["regressor"](), X.assign(it=column), values, X.index < 200)


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_chosen_rows_cover_the_part_that_had_no_labels(name):
    (X, values), model = table(), MODELS[name]()
    y = values if name == "regressor" else (values > -1) * 1.0
    known = y[X["heat"] < -0.3][:200].reindex(X.index)
    with pytest.warns(tp.LabelsUnlikePoolWarning):
        model.fit(X, known)
    picked = tp.rows_to_label(model, X, known, n_rows=50, random_state=0)
    known[picked] = y[picked]
    with warnings.catch_warnings(action="ignore", category=tp.LabelsUnlikePoolWarning):
        assert model.fit(X, known).share_like_labeled_ > 0.9


def test_a_level_without_a_label_draws_the_warning_even_with_few_labels():
    X, values = table()
    X["shop"] = np.resize(list("aabbc"), len(X))
    values, is_labeled = values + 4 * (X["shop"] == "a"), (X["shop"] != "c") & (X.index < 70)
    with pytest.warns(tp.LabelsUnlikePoolWarning, match="'shop' is 'c' in 0%"):
        fitted(MODELS["regressor"](), X, values, is_labeled)


def test_a_constant_target_or_an_idle_date_leaves_later_rows_alone():
    X, values = table()
    X.insert(0, "created", pd.date_range("2020-01-01", periods=len(X), freq="h"))
    assert MODELS["regressor"]().fit(X[:200], np.ones(200)).is_like_labeled(X).mean() > 0.97
    y = values[:200] + np.random.default_rng(0).normal(size=200) > 0
    assert MODELS["classifier"]().fit(X[:200], y).is_like_labeled(X).mean() > 0.97


def test_without_a_pool_and_in_an_older_file_there_is_no_share(brief, X, y):
    assert np.isnan(tp.PretrainedClassifier(**brief).fit(X, y).share_like_labeled_)
    folder = Path(__file__).parents[1] / "saving/format2"
    released = tp.load(folder / "PretrainedClassifier.model")
    assert not hasattr(released, "share_like_labeled_")
    with pytest.raises(ValueError, match="Fit it again"):
        released.is_like_labeled(pd.read_csv(folder / "rows.csv"))


def test_the_display_leads_with_the_column_and_shows_both_sides(biased):
    model, X, _ = biased
    plt.switch_backend("agg")
    display = LabelReachDisplay.from_estimator(model, X[X["heat"] < -0.3][:200], X, max_columns=2)
    assert display.axes_[0].get_title() == "heat"
    like, beyond = (sum(bar.get_height() for bar in x) for x in display.axes_[0].containers)
    assert (like, like + beyond) == pytest.approx((model.share_like_labeled_, 1))
    plt.close("all")
