"""Labels with the slips that a labelling loop invites."""

import warnings

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import rows_to_label, split_unlabeled
from tabular_pretrain.model.targets.labels import encode_classes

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
}


@pytest.fixture
def classifier(subject_named):
    return subject_named("PretrainedClassifier").make()


@pytest.mark.parametrize("name", CALLS)
def test_an_index_in_another_order_is_told(classifier, X, y, name):
    with pytest.warns(UserWarning, match=f"^{name.split()[0]} has the index of X.* by position"):
        CALLS[name](classifier, X, y, pd.Series(y)[::-1])


@pytest.mark.parametrize(
    "index",
    [range(100, 160), [0] * 60, list(map(str, range(60))), [[0, 1] * 30, [*range(60)]]],
)
def test_another_index_altogether_is_paired_by_position(X, y, index):
    labels = pd.Series(y, index)
    assert split_unlabeled(X, labels)[1].tolist() == y.tolist()
    assert split_unlabeled(X.set_axis(labels.index), pd.Series(y))[1].tolist() == y.tolist()


@pytest.mark.filterwarnings("ignore::tabular_pretrain.LabelsUnlikePoolWarning")
@pytest.mark.parametrize(("names", "gap"), [([0, 1], np.nan), (["no", "yes"], None), ("ab", "")])
def test_the_label_column_left_in_the_table_is_named(classifier, X, y, names, gap):
    labels = pd.Series([names[each] for each in y[:30]] + [gap] * 30)
    with pytest.warns(UserWarning, match="Column 'answer' of X holds the labels"):
        classifier.fit(X.assign(answer=labels), labels)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["no", "yes", "No"], r"case or spaces, such as \['No', 'no'\]"),
        (["y", "n", "n "], r"case or spaces, such as \['n', 'n '\]"),
        (["no", "yes", "?"], r"the text '\?', which is read as a class"),
        (["no", "yes", "None"], "the text 'None', which is read as a class"),
        (["no", "yes", "<NA>"], "the text '<NA>', which is read as a class"),
    ],
)
def test_classes_that_look_like_typos_are_told_and_kept(classifier, X, pool, names, message):
    labels = pd.Series(names * 20)
    with pytest.warns(UserWarning, match=message):
        assert classifier.fit(X, labels).classes_.tolist() == sorted(names)
    with pytest.warns(UserWarning, match=message):
        rows_to_label(classifier, pool, labels.reindex(pool.index), n_rows=2)


@pytest.mark.parametrize("slip", ["negatve", "negaitve", "negatiive", "negativ", "megative"])
def test_a_rare_class_one_letter_from_a_common_one_is_told(slip):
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


def test_rows_dropped_from_only_one_of_the_two_are_told(X, y):
    with pytest.warns(UserWarning, match="other rows dropped.*row 2 with 1"):
        split_unlabeled(X.drop(index=1), pd.Series(y).drop(index=58))
    with pytest.warns(UserWarning, match="other rows dropped"):
        split_unlabeled(X.drop(index=1), pd.Series(y).drop(index=59))
    in_step = X.drop(index=[1, 5]).reset_index(drop=True), pd.Series(y).drop(index=[1, 5])
    assert len(split_unlabeled(*in_step)[1]) == 58


def test_letters_and_none_are_ordinary_classes(classifier, X):
    with warnings.catch_warnings(action="error"):
        assert len(classifier.fit(X, ["a", "A", "none"] * 20).classes_) == 3
