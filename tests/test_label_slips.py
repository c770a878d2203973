"""Labels with the slips that a labelling loop invites."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import (
    MCLTransformer,
    MultiTargetPredictor,
    auto_label,
    estimate_mean,
    labels_to_review,
    rows_to_label,
    split_unlabeled,
)
from tabular_pretrain.model.targets.labels import as_quantities, encode_classes, is_quantity
from tabular_pretrain.tables.labels import (
    RowOrder,
    as_labels,
    drop_missing_labels,
    find_missing_labels,
)

pytestmark = pytest.mark.usefixtures("short_searches")

CALLS = {
    "y": lambda model, X, y, odd: model.fit(X, odd),
    "sample_weight": lambda model, X, y, odd: model.fit(X, y, sample_weight=odd + 1),
    "groups": lambda model, X, y, odd: model.fit(X, y, groups=odd * 0 + np.arange(len(X))),
    "y_val": lambda model, X, y, odd: model.fit(X, y, X_val=X, y_val=odd),
    "y to score": lambda model, X, y, odd: model.fit(X, y).score(X, odd),
    "y to split": lambda model, X, y, odd: split_unlabeled(X, odd),
    "y to choose by": lambda model, X, y, odd: rows_to_label(
        model.fit(X, y), X, odd.where(odd.index < 30), n_rows=2
    ),
    "y to review": lambda model, X, y, odd: labels_to_review(model.fit(X, y), X, odd, n_rows=2),
    "y to count by": lambda model, X, y, odd: estimate_mean(model.fit(X, y), X, odd),
}


@pytest.fixture
def classifier(subject_named):
    return subject_named("PretrainedClassifier").make()


@pytest.mark.parametrize("name", CALLS)
def test_an_index_in_another_order_is_refused(classifier, X, y, name):
    with pytest.raises(ValueError, match=f"^{name.split()[0]} has the index of X.* by position"):
        CALLS[name](classifier, X, y, pd.Series(y)[::-1])


@pytest.mark.parametrize(
    "index",
    [range(100, 160), [0] * 60, list(map(str, range(60))), [[0, 1] * 30, [*range(60)]]],
)
def test_another_index_altogether_is_paired_by_position(X, y, index):
    labels = pd.Series(y, index)
    assert split_unlabeled(X, labels)[1].tolist() == y.tolist()
    assert split_unlabeled(X.set_axis(labels.index), pd.Series(y))[1].tolist() == y.tolist()


@pytest.mark.parametrize(("names", "blank"), [([0, 1], np.nan), (["no", "yes"], None), ("ab", "")])
def test_the_label_column_left_in_the_table_is_refused(classifier, X, y, names, blank):
    labels = pd.Series([names[each] for each in y[:30]] + [blank] * 30)
    for given in (labels, np.where(np.arange(60) < 30, y + 5, np.nan)):  # also if y is recoded
        for call in (classifier.fit, partial(rows_to_label, classifier, n_rows=2)):
            with pytest.raises(ValueError, match=r"holds the labels.*drop\(columns='answer'\)"):
                call(X.assign(answer=labels), given)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["no", "yes", "No"], r"case or spaces, such as \['No', 'no'\]"),
        (["y", "n", "n "], r"case or spaces, such as \['n', 'n '\]"),
        (["no", "yes", "?"], r"the text '\?', which is how a missing value is printed"),
        (["no", "yes", "None"], "the text 'None', which is how a missing value is printed"),
        (["no", "yes", "<NA>"], "the text '<NA>', which is how a missing value is printed"),
    ],
)
def test_classes_that_look_like_slips_are_refused(classifier, X, pool, names, message):
    labels = pd.Series(names * 20)
    with pytest.raises(ValueError, match=message):
        classifier.fit(X, labels)
    with pytest.raises(ValueError, match=message):
        rows_to_label(classifier, pool, labels.reindex(pool.index), n_rows=2)


@pytest.mark.parametrize("slip", ["negatve", "negaitve", "negatiive", "negativ", "megative"])
def test_a_rare_class_one_letter_from_a_common_one_draws_a_warning(slip):
    with pytest.warns(UserWarning, match=f"{slip!r}, which is one letter from 'negative'"):
        encode_classes(pd.Series(["negative", "positive"] * 20 + [slip]), "it")


@pytest.mark.parametrize(
    "labels",
    [
        *([common] * 30 + [rare] for common, rare in [("type A", "type B"), ("step 1", "step 2")]),
        ["normal"] * 30 + ["abnormal"],
        ["gold", "cold"] * 15,
    ],
)
def test_classes_that_are_alike_on_purpose_are_not(labels):
    assert encode_classes(pd.Series(labels), "it")[0].tolist() == sorted(set(labels))


@pytest.mark.parametrize("names", [[0, 1], ["no", "yes"]])
def test_a_masked_label_is_a_missing_one(X, y, names):
    labels = np.array(names)[y]
    _, kept, pool = split_unlabeled(X, np.ma.array(labels, mask=np.arange(60) >= 40))
    assert (kept.tolist(), len(pool)) == (labels[:40].tolist(), 20)


def test_rows_dropped_from_only_one_of_the_two_are_refused(X, y):
    with pytest.raises(ValueError, match=r"other rows dropped.*row 2 with 1"):
        split_unlabeled(X.drop(index=1), pd.Series(y).drop(index=58))
    with pytest.raises(ValueError, match="other rows dropped"):
        split_unlabeled(X.drop(index=1), pd.Series(y).drop(index=59))
    with pytest.raises(ValueError, match="other rows dropped"):  # small samples share few rows
        split_unlabeled(X.sample(20, random_state=0), pd.Series(y).sample(20, random_state=1))
    in_step = X.drop(index=[1, 5]).reset_index(drop=True), pd.Series(y).drop(index=[1, 5])
    assert len(split_unlabeled(*in_step)[1]) == 58


def test_letters_and_none_are_ordinary_classes(classifier, X):
    with warnings.catch_warnings(action="error"):
        assert len(classifier.fit(X, ["a", "A", "none"] * 20).classes_) == 3


def marked(names, share=0.85, n_rows=200):
    """Labels among which -1 marks the last rows as unlabelled."""
    labels = np.resize(np.array(names, object), n_rows)
    labels[round((1 - share) * n_rows) :] = -1
    return pd.Series(labels).infer_objects()


@pytest.mark.parametrize(
    "labels",
    [
        marked([0, 1]),
        marked([0, 1], share=0.5),
        marked([0, 1]).astype(float),
        marked([0, 1]).astype("category"),
        marked([1, 2]),
        marked([0, 1, 2], share=0.25),
        marked(range(10), share=0.05),
        marked(["no", "yes"]),
        marked(["no", "yes"], share=0.1).astype(str),
    ],
)
def test_minus_one_is_refused_where_it_may_mark_unlabelled_rows(labels):
    with pytest.raises(ValueError, match=r"y holds -1 in \d+ of 200 rows.*unlabeled=-1.*recode"):
        encode_classes(labels, "it")


@pytest.mark.parametrize(
    "labels", [marked([1]), marked([0, 1], 1 / 3), marked([0, 1], 0.1), marked([-2, 0, 1, 2])]
)
def test_minus_one_is_a_class_where_it_is_plainly_one(labels):
    assert -1 in encode_classes(labels, "it")[0]


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("PretrainedClassifier", {}),
        ("PretrainedRegressor", {}),
        ("ContrastiveMixupClassifier", {}),
        ("ContrastiveMixupTransformer", {}),
        ("MCLTransformer", {"fine_tune": True}),
        ("MCLTransformer", {"fine_tune": "regression"}),
    ],
)
def test_whatever_learns_from_y_refuses_the_mark(subject_named, pool, name, parameters):
    with pytest.raises(ValueError, match="y holds -1 in 170 of 200 rows"):
        subject_named(name).make(**parameters).fit(pool[:200], marked([0, 1]))


def test_a_quantity_may_be_minus_one_by_chance():
    for values in ([-1, *range(99)], [-1] * 50 + [-2, *range(49)]):
        assert as_quantities(pd.Series(values), "y", "it").tolist() == values


@pytest.mark.filterwarnings("ignore::tabular_pretrain.LabelsUnlikePoolWarning")
def test_both_remedies_for_minus_one_work(classifier, pool):
    y = marked([0, 1])
    masked = pd.Series(y).mask(lambda v: v.isin([-1, "-1"]))
    assert classifier.fit(pool[:200], masked).classes_.tolist() == [0, 1]
    assert classifier.fit(pool[:200], y + 1).classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize("n_mistyped", [1, 60])
def test_a_class_in_another_case_than_the_fit_had_is_refused(classifier, X, y, n_mistyped):
    names = np.where(y == 1, "YES", "NO")
    later = np.where(np.arange(60) < n_mistyped, np.char.lower(names), names)
    classifier.fit(X, names)
    for call in classifier.score, partial(estimate_mean, classifier):
        with pytest.raises(ValueError, match=r"holds '(yes|no)', but the model's class is '[YN]"):
            call(X, later)


def test_a_minus_one_that_the_fit_lacks_is_refused_in_later_calls(classifier, X, y):
    later = np.where(np.arange(60) < 50, y, -1)
    with pytest.raises(ValueError, match="y holds -1 in 50 of 60"):
        rows_to_label(classifier, X, np.where(np.arange(60) < 10, np.arange(60) % 2, -1), n_rows=2)
    with pytest.raises(ValueError, match="y_val holds -1 although the fit has no such class"):
        classifier.fit(X, y, X_val=X, y_val=later)
    classifier.fit(X, y)
    for call in (
        classifier.score,
        partial(rows_to_label, classifier, n_rows=2),
        partial(labels_to_review, classifier, n_rows=2),
        *(partial(each, classifier) for each in (estimate_mean, auto_label)),
    ):
        with pytest.raises(ValueError, match="y holds -1 although the fit has no such class"):
            call(X, later)


def test_a_transformer_without_labels_passes_the_mark_on_and_does_not_read_it(quick, pool):
    mcl, X, y = MCLTransformer(**quick), pool[:200], marked([0, 1], share=0.5)
    features = mcl.fit_transform(X, y)
    ratios = features.std(axis=0) / mcl.fit_transform(X).std(axis=0).clip(1e-9)
    assert ratios.max() < 1  # the first hundred labels are noise, which shrinks the features
    assert np.isfinite(mcl.fit_transform(X, np.full(200, -1))).all()


DIGITS = np.arange(400) % 10
COUNTS = np.random.default_rng(0).negative_binomial(1, 0.2, 400)
IS_LABELED = np.arange(400) < 200


def fine_tunes_a_quantity(y):
    labels = as_labels(y, RowOrder(None, 400))
    return is_quantity(y, drop_missing_labels(labels, find_missing_labels(labels)))


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (np.where(IS_LABELED, DIGITS % 2, np.nan), False),
        (DIGITS % 2 + 0.5, False),
        (DIGITS, False),
        (pd.Series(DIGITS, dtype="Int64").where(IS_LABELED), False),
        (pd.Categorical(COUNTS), False),
        (np.r_[DIGITS[:398], 10, 11], False),
        (np.where(IS_LABELED, DIGITS / 4, np.nan), True),
        (np.where(IS_LABELED, np.arange(400), np.nan), True),
        (COUNTS.astype(float), True),
    ],
)
def test_fine_tune_tells_classes_from_a_quantity(y, expected):
    assert fine_tunes_a_quantity(y) == expected


@pytest.mark.parametrize("y", [np.where(IS_LABELED, DIGITS, np.nan), COUNTS, np.arange(400) % 70])
def test_fine_tune_refuses_whole_numbers_that_may_be_either(quick, rows, y):
    with pytest.raises(ValueError, match=r'fine_tune="classification" or fine_tune="regression"'):
        MCLTransformer(**quick, fine_tune=True).fit(rows[:400], y)


@pytest.mark.filterwarnings("ignore::tabular_pretrain.LabelsUnlikePoolWarning")
def test_the_remedy_for_several_targets_takes_missing_labels(subject_named, X, pool):
    model = subject_named("PretrainedRegressor").make()
    y = np.c_[X["income"], X["age"].where(X.index < 40)]
    with pytest.raises(ValueError, match=r"MultiTargetPredictor\(PretrainedRegressor\(\)\)"):
        model.fit(X, y)
    assert MultiTargetPredictor(model).fit(X, y, pool).predict(X).notna().all(axis=None)
