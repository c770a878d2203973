import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from tabular_pretrain import (
    AMCLTransformer,
    ContrastiveMixupClassifier,
    MCLTransformer,
    PretrainedClassifier,
)
from tabular_pretrain.inspection import (
    ContributionDisplay,
    EmbeddingDisplay,
    ImportanceDisplay,
    MaskCorrelationDisplay,
    TrainingCurveDisplay,
)
from tabular_pretrain.inspection._plotting import short_labels

AWKWARD = [r"$\nonsense{$", "_hidden", "$5 to $10"]


@pytest.fixture(autouse=True)
def _no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def mcl(X, quick):
    return MCLTransformer(**quick).fit(X)


def legend_of(display):
    display.figure_.canvas.draw()
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def test_training_curve_draws_the_history_on_the_given_axes(pool, quick):
    mcl = MCLTransformer(**quick | {"max_steps": 150}).fit(pool)
    ax = plt.subplots()[1]
    train, held_out = TrainingCurveDisplay.from_estimator(mcl, ax=ax).lines_
    assert train.axes is ax
    assert train.get_ydata()[:100].mean() == pytest.approx(mcl.net_.history[0, "train_loss"])
    assert list(held_out.get_xdata()) == [100, 150]
    assert list(held_out.get_ydata()) == mcl.net_.history[:, "valid_loss"]


def test_training_curve_marks_where_pseudo_labels_join(X, y, pool, quick):
    model = ContrastiveMixupClassifier(**quick, cv=None).fit(X, y, X_unlabeled=pool)
    display = TrainingCurveDisplay.from_estimator(model)
    assert legend_of(display) == ["training batches", "new pseudo-labels"]


def test_embedding_shows_labels_as_plain_text_and_keeps_the_few_labelled_rows(mcl, pool):
    y = AWKWARD * 5 + [None] * 585
    display = EmbeddingDisplay.from_estimator(mcl, pool, y, max_rows=50)
    assert legend_of(display) == ["unlabelled", *sorted(AWKWARD)]
    assert [len(dots.get_offsets()) for dots in display.scatters_] == [35, 5, 5, 5]


def test_embedding_points_get_their_own_rows_class(mcl, X):
    display = EmbeddingDisplay.from_estimator(mcl, X, X["job"], method="pca")
    for dots, job in zip(display.scatters_, legend_of(display), strict=True):
        np.testing.assert_array_equal(dots.get_offsets(), display.points[X["job"] == job])


def test_a_quantity_gets_a_colour_bar(mcl, X):
    display = EmbeddingDisplay.from_estimator(mcl, X, X["income"], method="pca")
    assert display.figure_.axes[1].get_ylabel() == "income"
    np.testing.assert_array_equal(display.scatters_[-1].get_array(), X["income"].dropna())


def test_mask_correlations_are_labelled_by_column(X, quick):
    amcl = AMCLTransformer(**quick).fit(X.set_axis([*AWKWARD, "city"], axis=1))
    display = MaskCorrelationDisplay.from_estimator(amcl)
    display.figure_.canvas.draw()
    assert [text.get_text() for text in display.ax_.get_yticklabels()] == [*AWKWARD, "city"]
    np.testing.assert_array_equal(display.image_.get_array(), amcl.mask_correlation_)
    with pytest.raises(ValueError, match=r"columns holds \['town'\]"):
        MaskCorrelationDisplay.from_estimator(amcl, columns=["city", "town"])


def test_a_predictor_shows_the_masks_of_its_transformer(X, y, quick, brief):
    model = PretrainedClassifier(**brief | {"transformer": AMCLTransformer(**quick)}).fit(X, y)
    shown = MaskCorrelationDisplay.from_estimator(model).correlation
    assert shown.equals(model.transformer_.mask_correlation_)


def test_a_wide_table_is_cut_and_says_so(quick):
    amcl = AMCLTransformer(**quick).fit(np.random.default_rng(0).normal(size=(40, 50)))
    assert MaskCorrelationDisplay.from_estimator(amcl).ax_.get_title() == "30 of 50 columns"


def test_the_wrong_estimator_is_refused(mcl):
    with pytest.raises(TypeError, match="Pass a fitted AMCLTransformer"):
        MaskCorrelationDisplay.from_estimator(mcl)
    with pytest.raises(NotFittedError):
        TrainingCurveDisplay.from_estimator(MCLTransformer())


def test_without_matplotlib_the_error_says_what_to_install(mcl, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        TrainingCurveDisplay.from_estimator(mcl)


def test_every_display_tells_long_names_apart():
    names = [f"How satisfied were you with the {each}?" for each in ("food", "room")]
    values = pd.Series([0.6, 0.4], names)
    displays = [
        ImportanceDisplay(importances=values),
        ContributionDisplay(contributions=values, baseline=0),
        MaskCorrelationDisplay(correlation=pd.DataFrame(np.eye(2), names, names)),
    ]
    expected = ["How satisfied…food?", "How satisfied…room?"]
    for display in displays:
        assert [text.get_text() for text in display.plot().ax_.get_yticklabels()] == expected
    assert legend_of(EmbeddingDisplay(points=np.eye(2), labels=names).plot()) == expected


def test_a_label_keeps_each_part_that_sets_its_name_apart():
    name = "How satisfied were you with the {} during your most recent stay in {} with us?"
    parts = [(what, where) for what in ("room", "food") for where in ("Bonn", "Lyon")]
    labels = short_labels(name.format(*each) for each in parts)
    for label, (what, where) in zip(labels, parts, strict=True):
        assert (what in label, where in label, len(label) < 50) == (True, True, True)


def test_only_equal_names_share_a_label():
    names = ["a" * 40, "a" * 70, "a" * 100, "a" * 29 + "…", "ab" * 50, "ab" * 51, "b", "b"]
    assert len(set(short_labels(names))) == len(set(names))
