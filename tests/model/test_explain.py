from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel

from tabular_pretrain import PretrainedClassifier, PretrainedRegressor, load
from tabular_pretrain.io.migrations.format2 import _guess_typical_rows
from tabular_pretrain.model.attribution import sensitivities, shapley_values
from tabular_pretrain.model.typical_rows import TypicalRows
from tabular_pretrain.tables.layout import Layout
from tests.saving.write_files import orders

pytestmark = pytest.mark.usefixtures("short_searches")

SAVED = Path(__file__).parents[1] / "saving"
RELEASED = sorted(x for x in SAVED.glob("format1*/*.model") if "Transformer" not in x.name)
SOURCES = np.array([0, 1, 2, 1, 3])


@pytest.fixture
def few_references(monkeypatch):
    """Parts add up however few rows they are compared with."""
    monkeypatch.setattr("tabular_pretrain.model.model._N_REFERENCES", 2)


def pairwise(rows):
    a, b, c, d, e = rows.T
    return np.c_[a * b + np.sin(c) * d + e, a * e - b * d]


def test_shapley_values_are_the_mean_over_all_orders():
    rows, references = np.random.default_rng(0).integers(3, size=(2, 6, 5)).astype(float)
    outputs, expected = np.arange(6) % 2, np.zeros((6, 4))
    for row, output, parts in zip(rows, outputs, expected, strict=True):
        for order in permutations(range(4)):
            mixed = references
            for column in order:
                before, mixed = mixed, np.where(column == SOURCES, row, mixed)
                parts[column] += (pairwise(mixed) - pairwise(before))[:, output].mean() / 24
    found = shapley_values(pairwise, rows, outputs, references, SOURCES)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_sensitivities_of_a_linear_model():
    rows, weights = np.random.default_rng(0).normal(size=(1500, 3)), np.array([[2.0], [0], [-1]])
    expected = np.abs((rows - np.roll(rows, -1, axis=0)) * weights.T).mean(axis=0)
    np.testing.assert_allclose(sensitivities(lambda x: x @ weights, rows, np.arange(3)), expected)


def test_typical_rows_keep_means_shares_and_links_but_no_value():
    rng = np.random.default_rng(0)
    a, noise = rng.normal(size=(2, 1024))
    numbers = np.c_[np.exp(a), noise / 3 - a, rng.random(1024) < 0.25].astype(np.float32)
    names = ("a", "b", "c")
    typical = TypicalRows.fit(numbers, Layout(names, names, (0, 1, 2), ((), (), ("no", "yes"))))
    np.testing.assert_allclose(typical.rows(16).mean(axis=0)[:2], numbers.mean(axis=0)[:2], 1e-4)
    made_up = typical.rows(1000)
    assert np.bincount(made_up[:, 2].astype(int)) == pytest.approx([750, 250], abs=30)
    assert np.corrcoef(np.log(made_up[:, 0]), made_up[:, 1])[0, 1] == pytest.approx(-0.95, abs=0.02)
    assert not np.isin(typical.slices[:, :2], numbers).any()


def assert_adds_up(model, rows, atol=1e-12):
    parts = model.explain(rows)
    if not hasattr(model, "classes_"):
        total = parts.sum(axis=1) + model.baseline_prediction_
        return np.testing.assert_allclose(total, model.predict(rows), rtol=1e-12)
    probabilities = model.predict_proba(rows)
    gains = probabilities - model.baseline_prediction_
    of_predicted = gains[np.arange(len(rows)), probabilities.argmax(axis=1)]
    np.testing.assert_allclose(parts.sum(axis=1), of_predicted, atol=atol)
    of_first = model.explain(rows, target_class=model.classes_[0])
    return np.testing.assert_allclose(of_first.sum(axis=1), gains[:, 0], atol=atol)


@pytest.mark.parametrize(
    "name", ["PretrainedClassifier", "PretrainedRegressor", "ContrastiveMixupClassifier"]
)
def test_parts_add_up_by_the_users_columns_also_when_saved(
    name, subject_named, tmp_path, few_references
):
    X, rows = orders(60, seed=0), orders(4, seed=1).set_axis(list("abca")).assign(extra=1)
    model, rows = subject_named(name).make(), rows.iloc[:, ::-1]
    assert not hasattr(model, "feature_importances_")
    with pytest.raises(NotFittedError):
        model.explain(rows)
    assert_adds_up(model.fit(X, X["items"] % 3), rows, atol=1e-9)
    parts, importances = model.explain(rows), model.feature_importances_
    assert (parts.index.tolist(), list(parts)) == (list("abca"), list(rows))
    assert parts.columns[~parts.any()].tolist() == ["extra", "year", "order"]
    assert X.columns[importances == 0].tolist() == ["order", "year"]
    assert importances.sum() == pytest.approx(1)
    np.testing.assert_allclose(model.explain(rows.iloc[1].to_dict()), parts[1:2], atol=1e-5)
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(load(tmp_path / "model").explain(rows), parts)
    np.testing.assert_allclose(load(tmp_path / "model").feature_importances_, importances)


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_released_files_explain(file):
    model, rows = load(file), pd.read_csv(file.with_name("rows.csv"))
    assert_adds_up(model, rows, atol=1e-6)  # some of them compute in float32
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_a_guessed_summary_has_the_means_of_the_fit(X, y, pool, brief):
    encoder = PretrainedClassifier(**brief).fit(X, y, pool)._model.encoder
    rows, guessed = encoder.front_end.encode(pool).values, _guess_typical_rows(encoder, 0)
    np.testing.assert_allclose(guessed.rows(128).mean(axis=0), rows.mean(axis=0), atol=0.03)


def test_true_columns_lead_and_are_selected_anew_by_each_fit(able):
    X = np.random.default_rng(0).normal(size=(300, 20))
    model = PretrainedRegressor(**able | {"max_steps": 60, "cv": 2})
    for true in ([2, 7, 11], [0, 5, 19]):
        model.fit(X, X[:, true] @ [3, -2, 2])
        assert SelectFromModel(model, prefit=True).get_support(indices=True).tolist() == true
    parts = model.explain(X[:30])
    np.testing.assert_allclose(parts["x5"], -2 * X[:30, 5], atol=0.7)


def test_a_text_is_credited_with_its_words(brief):
    X = orders(80, seed=0)[["price", "note"]]
    y = X["note"].str.count("red")
    untaught = {"learning_rate": 1e-9, "teachers": ["gaussian_process"], "cv": 2}
    model = PretrainedRegressor(**brief | untaught).fit(X, y)
    assert_adds_up(model, X[:5])
    assert model.explain(X[:20])["note"].corr(y[:20]) > 0.8
    assert model.feature_importances_[1] > 0.99


def test_a_class_must_be_one_of_the_fit(X, y, brief):
    brief |= {"cv": 2, "max_steps": 1}
    with pytest.raises(ValueError, match=r"'pilot', but the classes are \[0, 1\]"):
        PretrainedClassifier(**brief).fit(X, y).explain(X, target_class="pilot")
    with pytest.raises(ValueError, match="for classifiers"):
        PretrainedRegressor(**brief).fit(X, y).explain(X, target_class=1)


def test_a_preprocessor_that_mixes_columns_is_refused(rows, subject_named):
    model = subject_named("PretrainedRegressor").make(preprocessor=PCA(2)).fit(rows, rows[:, 0])
    assert not hasattr(model, "feature_importances_")
    with pytest.raises(ValueError, match=r"'pca0'.*shap"):
        model.explain(rows)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_several_targets_are_pointed_to_their_recipe(kind, form, X, y, subject_named):
    with pytest.raises(ValueError, match=rf"\(60, 2\).*MultiTargetPredictor\(Pretrained{kind}"):
        subject_named(f"Pretrained{kind}").make().fit(X, form(np.c_[y, y]))
