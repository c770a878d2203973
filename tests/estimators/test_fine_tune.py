import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

import tabular_pretrain as tp
from tabular_pretrain.learn import budget, learn, teachers
from tests.simulated_gpu import simulated_gpu

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.fixture(autouse=True)
def short_fine_tuning(monkeypatch):
    """Use few steps and two teachers, of which the forest memorises its labels.

    A transformer has no parameter for either. `test_default_fit.py` fine-tunes one unpatched.
    """
    monkeypatch.setattr(
        teachers, "TEACHERS", {x: teachers.TEACHERS[x] for x in ("linear", "forest")}
    )
    monkeypatch.setattr(budget, "_student_steps_and_rows", lambda *_: (100, 100, 2000))


@pytest.fixture
def no_learning(short_fine_tuning, small_parts, monkeypatch):
    """Use one teacher and two steps, where the answers do not matter."""
    monkeypatch.delitem(teachers.TEACHERS, "forest")
    monkeypatch.setattr(budget, "_student_steps_and_rows", lambda *_: (2, 2, 100))


@pytest.fixture
def few_steps(short_fine_tuning, small_parts, monkeypatch):
    """Where the student need not be sure of its answers."""
    monkeypatch.setattr(budget, "_student_steps_and_rows", lambda *_: (40, 40, 1000))


@pytest.fixture
def mcl(quick):
    return tp.MCLTransformer(**quick, fine_tune=True).set_output(transform="pandas")


@pytest.mark.parametrize("name", ["MCL", "DAE"])
def test_a_plain_head_starts_from_the_prediction(name, quick, X, pool):
    transformer = getattr(tp, f"{name}Transformer")(**quick, fine_tune=True)
    pipe = make_pipeline(transformer, LogisticRegression())
    pipe.fit(X, X["job"], **{f"{name.lower()}transformer__X_unlabeled": pool})
    assert pipe.score(pool, pool["job"]) == 1
    assert np.abs(pipe[-1].coef_[:, -6:]).max() > 5 * np.abs(pipe[-1].coef_[:, :-6]).max()


@pytest.mark.usefixtures("few_steps")
def test_a_quantity_is_given_to_ridge_on_its_own_scale(mcl, pool):
    y = np.exp(pool["age"] / 12)
    pipe = make_pipeline(mcl, Ridge()).fit(pool[:200], y[:200])
    assert pipe.score(pool[200:], y[200:]) > 0.95
    assert pipe[0].get_feature_names_out()[-1] == "predicted"


def test_trees_get_the_predicted_class_after_the_usual_columns(mcl, pool):
    table = pool.dropna()
    X = pool[:150]
    plain = clone(mcl).set_params(passthrough=True, fine_tune=False).fit(X, X_unlabeled=pool)
    features = mcl.set_params(passthrough=True).fit(X, X["job"], pool).transform(table)
    pd.testing.assert_frame_equal(features.iloc[:, :-3], plain.transform(table))
    expected = pd.get_dummies(table["job"], prefix="predicted", dtype=np.float32)
    assert (features.iloc[:, -3:] == expected).mean(axis=None) > 0.99


@pytest.mark.usefixtures("few_steps")
def test_a_class_too_small_for_a_leaf_keeps_its_probability(mcl, pool):
    y = pool["job"].where(pool["age"] < 75, "retired")
    features = mcl.set_params(passthrough=True).fit_transform(pool[:200], y[:200])
    assert features["predicted_retired"].nunique() > 100
    assert features["predicted_cook"].nunique() == 2


@pytest.mark.parametrize("n_labels", [200, 1600])
def test_no_rows_features_have_seen_its_label(mcl, rng, n_labels, monkeypatch):
    X, y = rng.normal(size=(n_labels, 5)), rng.integers(2, size=n_labels)
    monkeypatch.setattr(teachers, "TEACHERS", {"forest": teachers.TEACHERS["forest"]})
    held_out = mcl.fit_transform(X, y)["probability_1"]
    assert held_out.notna().all()
    assert roc_auc_score(y, held_out) < 0.5 + 1.5 / n_labels**0.5


def test_no_rows_features_have_seen_the_labels_of_its_group(mcl, rng):
    groups = np.repeat(np.arange(50), 4)
    X = rng.normal(size=(50, 5))[groups] + 0.01 * rng.normal(size=(200, 5))
    y = rng.integers(2, size=50)[groups]
    assert roc_auc_score(y, mcl.fit_transform(X, y)["probability_1"]) > 0.9
    assert roc_auc_score(y, mcl.fit_transform(X, y, groups=groups)["probability_1"]) < 0.7


@pytest.mark.usefixtures("no_learning")
def test_routed_groups_are_used_and_break_no_plain_pipeline(mcl, X, y, ensembles):
    with config_context(enable_metadata_routing=True):
        for fine_tune in False, True:
            pipe = make_pipeline(mcl.set_params(fine_tune=fine_tune), LogisticRegression())
            cross_val_score(pipe, X, y, cv=GroupKFold(2), params={"groups": np.arange(60) // 3})
    assert [len(set(each.data.folds.groups)) for each in ensembles] == [10, 10]


@pytest.mark.usefixtures("few_steps")
def test_unlabelled_rows_and_lone_classes_get_features_too(mcl, X):
    y = X["job"].mask(X.index % 3 == 0).mask(X.index == 1, "judge")
    features = mcl.fit_transform(X.set_axis(X.index[::-1]), y.to_numpy())
    assert np.isfinite(features).all(axis=None)
    assert features["probability_judge"].iloc[1] == 0
    np.testing.assert_allclose(features[::3], mcl.transform(X[::3]), atol=1e-5)


@pytest.mark.parametrize(
    ("fine_tune", "read", "last"),
    [
        (True, lambda y: y, "log_odds_1"),
        (True, lambda y: y + np.linspace(0, 1, 60), "predicted"),
        (True, lambda y: pd.array([None, *y[1:]], "Int64"), "log_odds_1"),
        ("classification", lambda y: y * 1.0, "log_odds_1.0"),
        (True, lambda y: np.where(y, "[5, 9]", "<5"), "log_odds__5_ 9_"),
        ("regression", lambda y: y, "predicted"),
    ],
)
@pytest.mark.usefixtures("no_learning")
def test_the_last_feature_is_named_by_the_kind_of_target(mcl, X, y, fine_tune, read, last):
    assert mcl.set_params(fine_tune=fine_tune).fit(X, read(y)).get_feature_names_out()[-1] == last


def test_what_it_cannot_learn_is_refused_with_the_remedy(mcl, X):
    with pytest.raises(ValueError, match="MCLTransformer requires y"):
        mcl.fit(X)
    with pytest.raises(ValueError, match='fine_tune="regression"'):
        mcl.fit(X, np.arange(60))
    with pytest.raises(ValueError, match=r"timedelta|duration"):
        mcl.fit(X, pd.to_timedelta(X["age"], "D"))
    with pytest.raises(ValueError, match="'fine_tune' parameter"):
        mcl.set_params(fine_tune="yes").fit(X, X["job"])


@pytest.mark.usefixtures("few_steps")
def test_memory_shares_the_pretraining_and_one_set_of_labels(
    mcl, X, y, pool, tmp_path, pretrainings, ensembles
):
    mcl.set_params(memory=tmp_path)
    first, again, other = (clone(mcl).fit_transform(X, each, pool) for each in (y, y, 1 - y))
    assert (len(pretrainings), len(ensembles)) == (1, 2)
    pd.testing.assert_frame_equal(first, again)
    assert first["probability_1"].corr(other["probability_1"]) < -0.9


@pytest.mark.usefixtures("no_learning")
def test_an_interrupted_fit_leaves_the_old_one_whole(mcl, X, y, pool, monkeypatch):
    before = mcl.fit(X, y).transform(X)
    monkeypatch.setattr(learn, "fit_teachers", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        mcl.fit(X, y, pool)
    pd.testing.assert_frame_equal(mcl.transform(X), before)
    assert "probability_1" not in mcl.set_params(fine_tune=False).fit_transform(X, y)


@pytest.mark.usefixtures("short_solver")
def test_files_parquet_and_onnx_give_the_same_features(mcl, X, pool, tmp_path):
    X, pool = X.drop(columns="income"), pool.drop(columns="income")  # a shorter graph
    table = pool.assign(age=pool["age"].mask(pool.index % 7 == 0))
    expected = mcl.fit(X, X["job"], pool).transform(table)
    mcl.save(tmp_path / "model")
    loaded = tp.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.transform(table), expected)
    table.to_parquet(tmp_path / "rows.parquet")
    loaded.transform_parquet(tmp_path / "rows.parquet", tmp_path / "out.parquet", verbose=False)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)
    loaded.to_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    np.testing.assert_allclose(session.run(None, loaded.onnx_inputs(table))[0], expected, atol=1e-4)


@pytest.mark.usefixtures("no_learning")
def test_a_fit_on_a_simulated_gpu_opens_without_one(mcl, X, y, pool, tmp_path):
    with simulated_gpu("mps"):
        expected = mcl.set_params(device="mps").fit(X, y, pool).transform(pool)
        mcl.save(tmp_path / "model")
    np.testing.assert_allclose(tp.load(tmp_path / "model").transform(pool), expected, atol=1e-4)


@pytest.mark.usefixtures("few_steps")
def test_memory_needs_no_pickle_of_ones_own_preprocessor(mcl, rows, tmp_path):
    mcl.set_params(memory=tmp_path, preprocessor=FunctionTransformer(lambda x: x / 2))
    assert (
        mcl.fit_transform(rows[:90], rows[:90, 0])["predicted"].corr(pd.Series(rows[:90, 0])) > 0.9
    )


def test_a_predictor_uses_only_what_was_learned_without_labels(mcl, brief, X, y, pool):
    plain = clone(mcl).set_params(fine_tune=False)
    frozen = [FrozenEstimator(clone(each).fit(X, 1 - y, pool)) for each in (plain, mcl)]
    first, *others = (
        tp.PretrainedClassifier(**brief | {"transformer": each}).fit(X, y, pool).predict_proba(X)
        for each in (plain, mcl, *frozen)
    )
    for each in others:
        np.testing.assert_allclose(each, first, atol=1e-5)


def test_the_tags_say_that_only_fine_tuning_requires_y(mcl):
    assert get_tags(mcl).target_tags.required
    assert not get_tags(mcl.set_params(fine_tune=False)).target_tags.required


@pytest.mark.parametrize("base", [tp.MCLTransformer, tp.ContrastiveMixupTransformer])
@pytest.mark.usefixtures("no_learning")
def test_fit_transform_honours_a_subclass_and_stays_out_of_fold(base, quick, X, y, pool):
    class Doubling(base):
        def fit(self, X, y=None, X_unlabeled=None):
            return super().fit(X[["age", "job"]], y, X_unlabeled)

        def transform(self, X):
            return 2 * super().transform(X[["age", "job"]])

    settings = quick | (
        {"fine_tune": True} if base is tp.MCLTransformer else {"cv": 2, "n_propagations": 1}
    )
    expected = base(**settings).fit_transform(X[["age", "job"]], y, pool)
    doubling = Doubling(**settings)
    np.testing.assert_array_equal(doubling.fit_transform(X, y, pool), 2 * expected)
    assert not np.allclose(doubling.transform(X), 2 * expected)
