import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import MCLTransformer, PretrainedRegressor
from tabular_pretrain.inspection import ContributionDisplay, ImportanceDisplay, LabelReachDisplay

pytestmark = pytest.mark.usefixtures("short_searches")

TEX = r"$\nonsense{$"


@pytest.fixture(autouse=True)
def _no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def X(X):
    return X.rename(columns={"job": TEX})


@pytest.fixture
def model(X, subject_named):
    y = X[TEX] == "pilot"
    return subject_named("PretrainedClassifier").make().fit(X, np.where(y, TEX, "other"))


def labels_of(display):
    display.figure_.canvas.draw()
    return [text.get_text() for text in display.ax_.get_yticklabels()]


@pytest.mark.parametrize("target_class", [None, TEX])
def test_the_waterfall_runs_from_the_baseline_to_the_prediction(model, X, target_class):
    row = X[X[TEX] == "cook"][:1]
    display = ContributionDisplay.from_estimator(
        model, row, target_class=target_class, max_columns=2
    )
    first, _, last = display.bars_
    position = 0 if target_class else 1
    assert first.get_x() == pytest.approx(model.baseline_prediction_[position])
    assert last.get_x() + last.get_width() == pytest.approx(model.predict_proba(row)[0, position])
    assert labels_of(display)[-1] == "2 other columns"
    assert f"{TEX} = cook" in labels_of(display.plot())


def test_a_row_that_is_matched_by_position_may_have_its_training_only_columns(brief, rng):
    X = rng.integers(100, size=(80, 4)).astype(float)
    model = PretrainedRegressor(**brief, training_only_features=[1, 2])
    model.fit(X[:20], X[:20, 3], X_unlabeled=X[20:])
    expected = model.explain(X[:1, [0, 3]]).iloc[0].tolist()
    of_array = ContributionDisplay.from_estimator(model, X[:1])
    assert of_array.contributions.tolist() == expected
    assert of_array.cells == X[0, [0, 3]].tolist()
    of_frame = ContributionDisplay.from_estimator(model, pd.DataFrame(X[:1]))
    assert of_frame.contributions.tolist() == [expected[0], 0, 0, expected[1]]
    is_odd = model.check_rows(pd.DataFrame([[*X[0, :1], 1e9, 1e9, 1e9]]))
    assert is_odd.iloc[0].tolist() == [False, False, False, True]


def test_importances_are_drawn_by_size_on_the_given_axes(model, X):
    ax = plt.subplots()[1]
    display = ImportanceDisplay.from_estimator(model, ax=ax)
    expected = pd.Series(model.feature_importances_, X.columns).sort_values(ascending=False)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(expected.tolist())
    assert labels_of(display) == expected.index.tolist()


def test_every_panel_shows_the_rows_that_are_not_like_the_labeled(able, rng):
    X, pool = (pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc")) for n in (200, 400))
    model = PretrainedRegressor(**able | {"cv": 2, "max_steps": 30}).fit(X, 3 * X["b"] + X["a"])
    pool.loc[:99, "b"], pool.loc[100:119, "a"] = np.nan, 50
    is_like = model.is_like_labeled(pool)
    assert not is_like[:120].any()
    display = LabelReachDisplay.from_estimator(model, X, pool)
    np.testing.assert_array_equal(display.is_like_labeled, is_like)
    assert display.axes_[0].get_title() == "b"
    for ax in display.axes_:
        shares = [sum(bar.get_height() for bar in bars) for bars in ax.containers]
        assert shares == pytest.approx([is_like.mean(), 1 - is_like.mean()])


def test_what_cannot_be_drawn_is_named(model, X, quick):
    with pytest.raises(ValueError, match="one row"):
        ContributionDisplay.from_estimator(model, X)
    with pytest.raises(ValueError, match="max_columns"):
        ImportanceDisplay.from_estimator(model, max_columns=0)
    with pytest.raises(TypeError, match="MCLTransformer has no `explain`"):
        ImportanceDisplay.from_estimator(MCLTransformer(**quick).fit(X))
