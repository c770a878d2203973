"""Columns that are known only in training help, are never needed later, and never leak."""

import pickle
import zipfile

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from tabular_pretrain import (
    ContrastiveMixupClassifier,
    ContrastiveMixupTransformer,
    DAETransformer,
    MCLTransformer,
    MultiTargetPredictor,
    PretrainedClassifier,
    PretrainedRegressor,
    UnlabeledRows,
    distill,
    estimate_mean,
    load,
    rows_to_label,
)
from tabular_pretrain.inspection import compare_pretraining
from tabular_pretrain.inspection.comparison import WITH_POOL
from tabular_pretrain.learn.labels import read_labeled_table
from tabular_pretrain.model.targets.classes import Classes
from tabular_pretrain.pretrain.layers.estimates import BoostedTrees
from tabular_pretrain.pretrain.layers.inference import in_blocks

pytestmark = [
    pytest.mark.usefixtures("short_searches", "small_parts", "few_trees"),
    # A student of a few steps answers unlike its teachers, which passes for a biased sample.
    pytest.mark.filterwarnings("ignore::tabular_pretrain.LabelsUnlikePoolWarning"),
]
NEEDED = ["a", "b", "c", "d"]
APART = {"training_only_features": ["verdict"]}


@pytest.fixture
def table(rng):
    """The label follows a sharp rule. The verdict, in the second place, is wrong in one in ten."""
    table = pd.DataFrame(rng.normal(size=(800, 4)), columns=NEEDED)
    is_yes = label_of(table) ^ (rng.random(800) < 0.1)
    table.insert(1, "verdict", np.where(is_yes, "approved", "declined"))
    return table


def label_of(table):
    return ((table["a"] > -0.4) ^ (table["b"] > 0.3)).astype(int)


def fit(estimator, table, n_labels=60, **others):
    return estimator.fit(table[:n_labels], label_of(table)[:n_labels], X_unlabeled=table, **others)


def output(estimator, rows):
    return (
        estimator.transform(rows)
        if hasattr(estimator, "transform")
        else estimator.predict_proba(rows)
    )


@pytest.fixture(params=["predictor", "mixup classifier", "label-free", "fine-tuned", "mixup"])
def estimator(request, brief, quick, only_teachers, monkeypatch):
    mixup = quick | {"cv": 2, "pretraining_steps": 2, "n_propagations": 1}
    if request.param == "fine-tuned":
        monkeypatch.setattr("tabular_pretrain.learn.budget.default_student_steps", lambda _: 24)
        only_teachers("linear")
    return {
        "predictor": PretrainedClassifier(**brief),
        "mixup classifier": ContrastiveMixupClassifier(**mixup),
        "label-free": DAETransformer(**quick, passthrough=True),
        "fine-tuned": MCLTransformer(**quick, fine_tune=True),
        "mixup": ContrastiveMixupTransformer(**mixup),
    }[request.param].set_params(**APART)


def test_no_estimator_reads_the_columns_of_labeled_rows_or_needs_them_later(
    estimator, table, tmp_path
):
    def fit_and_judge(table):
        X, y = table[:60], label_of(table)[:60]
        if hasattr(estimator, "transform"):
            return estimator.fit_transform(X, y, X_unlabeled=table)
        return estimator.fit(X, y, X_unlabeled=table).held_out_predictions_

    altered = table.assign(verdict=table["verdict"].mask(table.index < 60, "declined"))
    np.testing.assert_array_equal(fit_and_judge(altered), fit_and_judge(table))

    assert getattr(estimator, "training_only_gain_", 0) < 0.9
    expected = output(estimator, table[NEEDED])
    assert list(estimator.feature_names_in_) == NEEDED
    assert not estimator.check_rows(table.assign(verdict=1e9))["verdict"].any()
    estimator.save(tmp_path / "model")
    for each in (estimator, load(tmp_path / "model"), pickle.loads(pickle.dumps(estimator))):
        np.testing.assert_allclose(output(each, table.assign(verdict=0)), expected, atol=1e-6)
    assert b"approved" not in zipfile.ZipFile(tmp_path / "model").read("estimator.json")
    assert b"approved" not in pickle.dumps(estimator)


def test_a_predictor_gains_and_says_so(able, table):
    able |= {"batch_size": 64, "max_steps": 80}
    plain = fit(PretrainedClassifier(**able), table[NEEDED], 40)
    model = fit(PretrainedClassifier(**able, **APART), table, 40)
    assert model.score(table, label_of(table)) > plain.score(table, label_of(table)) + 0.05
    assert model.training_only_gain_ < 0.8
    assert plain.training_only_gain_ == 1
    assert (model.explain(table[:2])["verdict"] == 0).all()


@pytest.mark.parametrize("kind", ["number", "category", "text"])
def test_a_transformer_estimates_each_kind_of_column_that_only_the_pool_has(
    kind, quick, table, rng
):
    words = [" ".join(rng.choice(["form", "was", "by", "the", "clerk"], 6)) for _ in table.index]
    verdict = {
        "number": (table["verdict"] == "approved") * 7.0,
        "category": table["verdict"] + ";x;y",  # not to be taken for the lines of a CSV file
        "text": table["verdict"] + " " + words,
    }[kind]
    pool = table.assign(verdict=verdict.mask(table.index % 4 == 0))[60:]
    X, y = table[NEEDED][:60], label_of(table)[:60]
    transformer = MCLTransformer(**quick, **APART).set_output(transform="pandas")
    estimates = (
        transformer.fit(X, y, X_unlabeled=pool).transform(X).filter(like="estimated_verdict")
    )
    assert estimates.corrwith(y).abs().max() > 0.75


def test_a_regressor_gains_even_with_a_student_that_has_hardly_learned(brief, table):
    X, y = table[:60], label_of(table) * 3.0 + table["c"] / 10
    model = PretrainedRegressor(**brief, **APART).fit(X, y[:60], X_unlabeled=table)
    assert model.score(table, y) > 0.6


def test_noise_and_a_copy_of_the_label_in_x_change_nothing(brief, table, rng):
    X, y, pool = table[NEEDED][:60], table["a"][:60], table[NEEDED][60:]
    plain = PretrainedRegressor(**brief).fit(X, y, X_unlabeled=pool)
    model = PretrainedRegressor(**brief, training_only_features=["copy", "noise", "constant"])
    with pytest.warns(UserWarning, match="'copy' is not used, since it is known in 0 unlabelled"):
        model.fit(X.assign(copy=y), y, pool.assign(noise=rng.normal(size=740), constant=1))
    np.testing.assert_array_equal(model.held_out_predictions_, plain.held_out_predictions_)
    np.testing.assert_array_equal(model.predict(pool), plain.predict(pool))


def rows_learned_from(X, y, pool, **others):
    def read_target(given):
        return Classes.numbered(np.zeros(len(given.weights), int))

    known = read_labeled_table("", read_target, X, y, pool, **APART, **others)[0].training_only
    assert (known.cells["verdict"].to_numpy() == known.rows["a"].to_numpy()).all()
    return set(known.rows["a"])


def test_relatives_of_labeled_rows_are_not_learned_from(table):
    table = table.assign(verdict=table["a"], row=table.index, site=table.index // 40)
    X, y, a = table[:60], label_of(table)[:60], table["a"]
    copies = X.assign(row=X["row"] + 1000)
    assert rows_learned_from(X, y, pd.concat([copies, table[::-1]])) == set(a[60:])
    validation = {"X_val": table[60:90], "y_val": label_of(table)[60:90]}
    assert rows_learned_from(X, y, table, **validation) == set(a[90:])
    assert rows_learned_from(X, y, table, groups=X["site"]) == set(a[80:])
    unnamed, partial = table.drop(columns="site"), y.reindex(table.index)
    assert rows_learned_from(unnamed, partial, unnamed, groups=table["site"]) == set(a[80:])


def test_common_rows_of_small_categories_are_learned_from_in_x_but_not_in_the_pool(rng):
    table = pd.DataFrame(rng.integers(3, size=(400, 2)), columns=["a", "b"])
    table.loc[[0, 399], "a"] = 7  # a rare row, which may well be a copy
    table.loc[399, "b"] = table.loc[0, "b"]
    table["verdict"], y = table.index, pd.Series(np.arange(60) % 2)

    def learned_from(*arguments):
        def read_target(given):
            return Classes.numbered(np.zeros(len(given.weights), int))

        found = read_labeled_table("", read_target, *arguments, **APART)[0]
        return found.training_only.cells["verdict"].tolist()

    assert learned_from(table, y.reindex(table.index), table) == list(range(60, 399))
    assert learned_from(table[:60], y, table) == []


def test_estimates_that_were_learned_from_x_itself_are_cross_fitted(quick, table, rng):
    noise = rng.normal(size=800)
    table = table.assign(verdict=2 * table["a"] + noise)
    transformer = MCLTransformer(**quick, **APART)
    crossed, seen = transformer.fit_transform(table), transformer.transform(table)

    def leak(features):
        errors = features[:, -2] - np.polyval(
            np.polyfit(table["a"], features[:, -2], 1), table["a"]
        )
        return np.corrcoef(errors, noise)[0, 1]

    assert abs(leak(crossed)) < 0.15 < 0.3 < leak(seen)
    assert np.corrcoef(crossed[:, -2], table["a"])[0, 1] ** 2 > 0.8


def test_a_frozen_transformer_lends_no_estimates(brief, quick, table):
    frozen = FrozenEstimator(MCLTransformer(**quick, **APART).fit(table))
    blind = FrozenEstimator(MCLTransformer(**quick).fit(table[NEEDED]))
    lent, plain = (
        fit(PretrainedClassifier(**brief | {"max_steps": 5, "transformer": each}), table)
        for each in (frozen, blind)
    )
    np.testing.assert_array_equal(lent.held_out_predictions_, plain.held_out_predictions_)
    assert fit(plain.set_params(**APART), table).training_only_gain_ < 0.9


def test_a_warm_start_learns_the_estimates_anew(brief, table):
    model = fit(PretrainedClassifier(**brief, **APART, warm_start=True), table)
    with pytest.warns(UserWarning, match="'verdict' is not used"):
        assert fit(model, table.assign(verdict=None), 80).training_only_gain_ == 1


def test_arrays_and_parquet_pools_give_what_frames_give(quick, table, tmp_path):
    table = table.assign(verdict=(table["verdict"] == "approved") * 1.0, d=(table["d"] > 0) * 1.0)
    wide, narrow, y = table.to_numpy(), table[NEEDED].to_numpy(), label_of(table)[:60].to_numpy()
    table.to_parquet(tmp_path / "pool.parquet")
    on_disk = UnlabeledRows(tmp_path / "pool.parquet")
    by_name = MCLTransformer(**quick, **APART, categorical_features=["verdict", "d"])
    expected = fit(by_name, table).transform(table)
    np.testing.assert_array_equal(by_name.fit(table[:60], y, on_disk).transform(table), expected)

    by_position = MCLTransformer(**quick, training_only_features=[1], categorical_features=[1, 4])
    for X, pool in [(wide, wide), (narrow, wide), (wide, on_disk)]:
        by_position.fit(X[:60], y, pool)
        for rows in (wide, narrow):
            np.testing.assert_allclose(by_position.transform(rows), expected, atol=1e-4)
    assert by_position.n_features_in_ == 4


@pytest.fixture
def numbers(table):
    return table.assign(verdict=(table["verdict"] == "approved") * 1.0, c=(table["c"] > 0) * 1.0)


@pytest.mark.filterwarnings("ignore:The training-only column")
def test_a_distilled_clone_never_gets_the_columns(hasty, quick, numbers):
    wide, narrow, y = numbers.to_numpy(), numbers[NEEDED].to_numpy(), label_of(numbers)[:60]
    by_position = {"training_only_features": [1]}
    by_name = fit(PretrainedClassifier(**hasty, **APART), numbers)
    pipeline = make_pipeline(MCLTransformer(**quick, **by_position), LogisticRegression())
    search = GridSearchCV(PretrainedClassifier(**hasty, **by_position), {}, cv=2)

    def weights(model, rows):
        return distill(model, LogisticRegression(), rows, max_rows=100, random_state=0).coef_

    for model in (pipeline.fit(wide[:60], y), search.fit(wide[:60], y)):
        for rows in (wide, wide.tolist()):
            np.testing.assert_allclose(weights(model, rows), weights(model, narrow), atol=1e-4)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_allclose(weights(by_name, wide), weights(by_name, numbers), atol=1e-4)
    with pytest.raises(TypeError, match=r"model.estimators_\[name\]"):
        distill(MultiTargetPredictor(by_name), LogisticRegression(), numbers)
    with pytest.raises(TypeError, match=r"model.estimators_\[name\]"):
        estimate_mean(MultiTargetPredictor(by_name), numbers)


def test_estimate_mean_finds_a_column_by_its_position_with_or_without_them(hasty, numbers):
    wide, narrow, y = numbers.to_numpy(), numbers[NEEDED].to_numpy(), label_of(numbers)[:100]
    model = PretrainedClassifier(**hasty, training_only_features=[1])
    model = pickle.loads(pickle.dumps(model.fit(wide[:100], y, X_unlabeled=wide[100:])))
    expected = estimate_mean(model, narrow[100:], by=2)
    np.testing.assert_allclose(estimate_mean(model, wide[100:], by=3), expected)


def test_a_pipeline_is_searched_and_names_its_features(quick, table):
    pipeline = make_pipeline(MCLTransformer(**quick, passthrough=True), LogisticRegression())
    grid = {"mcltransformer__training_only_features": [["verdict", "a"], ["verdict"]]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
    search.fit(table[:60], label_of(table)[:60], mcltransformer__X_unlabeled=table[60:])
    assert search.score(table[NEEDED], label_of(table)) > 0.85
    names = search.best_estimator_[:-1].get_feature_names_out(table.columns)
    assert [name for name in names if "verdict" in name] == [
        "estimated_verdict0",
        "estimated_verdict1",
    ]


def test_memory_and_checkpoints_notice_other_values(hasty, table, tmp_path, monkeypatch):
    other = table.assign(verdict=table["verdict"].to_numpy()[::-1])
    model = fit(PretrainedClassifier(**hasty, **APART, checkpoint=tmp_path / "fit"), table)
    with pytest.raises(ValueError, match="fit"):
        fit(model, other)

    keys = []

    def record(memory, key, compute):
        keys.append(joblib.hash(key))
        raise InterruptedError

    monkeypatch.setattr("tabular_pretrain.estimators.pretext_transformer.computed_once", record)
    for each in (table, table.copy(), other):
        with pytest.raises(InterruptedError):
            fit(MCLTransformer(**APART, fine_tune=True, memory=tmp_path, random_state=0), each)
    assert keys[0] == keys[1] != keys[2]


def test_onnx_has_the_estimates_and_no_input_for_the_columns(quick, table, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    transformer = fit(DAETransformer(**quick, **APART, passthrough=False), table)
    transformer.to_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert [each.name for each in session.get_inputs()] == NEEDED
    (served,) = session.run(None, transformer.onnx_inputs(table))
    assert transformer.get_feature_names_out()[-1] == "estimated_verdict1"
    np.testing.assert_allclose(served, transformer.transform(table), atol=1e-4)


def test_rows_to_label_ignores_the_columns_before_any_fit(hasty, table):
    model = PretrainedClassifier(**hasty, **APART)
    picked = [rows_to_label(model, X, n_rows=5, random_state=0) for X in (table, table[NEEDED])]
    np.testing.assert_array_equal(*picked)


def test_a_comparison_hides_the_columns_from_every_model(brief, table):
    X, y = table.assign(verdict=label_of(table))[:60], label_of(table)[:60]
    model = PretrainedClassifier(**brief, **APART)
    result = compare_pretraining(X, y, X_unlabeled=table[60:], estimator=model, cv=2)
    assert (result.fold_scores.drop(columns=WITH_POOL).abs() > 0.4).all(axis=None)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["verdikt"], "'verdikt', which is not a column of X or of X_unlabeled"),
        ([*NEEDED, "verdict"], "none is left to predict from"),
        ("verdict", "must be None, or a list of columns"),
    ],
)
def test_bad_columns_are_refused(columns, message, table):
    with pytest.raises(ValueError, match=message):
        fit(PretrainedClassifier(training_only_features=columns), table)


def test_a_frozen_encoder_that_needs_the_columns_is_refused(quick, table):
    frozen = FrozenEstimator(MCLTransformer(**quick).fit(table))
    with pytest.raises(ValueError, match="the fitted encoder needs"):
        fit(PretrainedClassifier(transformer=frozen, **APART), table)


def test_the_trees_in_torch_predict_as_scikit_learn_does(rng):
    rows = rng.integers(20, size=(300, 3)).astype(np.float32)
    targets = [rows[:, 0] * rows[:, 1], np.sin(rows[:, 2])]
    bags = [
        [HistGradientBoostingRegressor(max_iter=n, max_bins=8).fit(rows, y) for n in sizes]
        for sizes, y in zip([(3,), (2, 5)], targets, strict=True)
    ]
    means = np.array([np.mean([each.predict(rows) for each in bag], axis=0) for bag in bags])
    expected = means.T - np.mean(targets, axis=1)
    np.testing.assert_allclose(in_blocks(BoostedTrees(bags), rows, "cpu"), expected, atol=1e-3)
