import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer

from tabular_pretrain import (
    ContrastiveMixupClassifier,
    ContrastiveMixupTransformer,
    MCLTransformer,
    PretrainedClassifier,
    PretrainedRegressor,
    UnlabeledRows,
    load,
    rows_to_label,
    take_rows,
)
from tabular_pretrain.labeling import candidates, choosing
from tabular_pretrain.labeling.aims import Search
from tabular_pretrain.labeling.design import Aim

pytestmark = pytest.mark.usefixtures("short_searches")


@pytest.fixture
def settings(quick):
    transformer = MCLTransformer(**quick)
    return {"transformer": transformer, "teachers": ["linear"], "max_steps": 30, "random_state": 0}


@pytest.fixture
def classifier(settings):
    return PretrainedClassifier(**settings)


@pytest.fixture
def regressor(settings):
    return PretrainedRegressor(**settings)


@pytest.fixture(params=["classifier", "regressor"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def answers(pool):
    return (pool["age"] > 40).to_numpy().astype(int)


def only_first(answers, n_labels):
    return np.where(np.arange(len(answers)) < n_labels, answers, np.nan)


def choose(model, X, y=None, n_rows=20, find=None):
    return rows_to_label(model, X, y, n_rows=n_rows, find=find, random_state=0)


def test_the_first_batch_reaches_every_cluster_and_keeps_their_shares(classifier):
    X, y = make_blobs([700, 180, *[20] * 6], centers=12 * np.eye(8), random_state=0)
    picked = y[choose(classifier, X, n_rows=50)]
    assert set(picked) == set(range(8))  # 50 random rows do so once in 15 times
    assert np.mean(picked == 0) == pytest.approx(0.7, abs=0.1)


def test_close_calls_teach_more_than_random_rows(classifier, rng):
    X = rng.normal(size=(900, 4))
    y, known = X.sum(axis=1) > 0, np.arange(900) < 20
    for _ in range(2):
        known[picked := choose(classifier, X, np.where(known, y, np.nan))] = True
    assert np.median(np.abs(X[picked].sum(axis=1))) < 0.4 * np.median(np.abs(X.sum(axis=1)))
    chosen, random = (
        1 - LogisticRegression(C=100).fit(X[rows], y[rows]).score(X, y)
        for rows in (known, np.arange(60))
    )
    assert chosen < 0.7 * random


def test_a_fitted_classifier_without_y_goes_by_its_own_close_calls(classifier, rng, pretrainings):
    X = rng.normal(size=(700, 2))
    classifier.fit(X[:100], X[:100, 0] > 0)
    assert np.median(np.abs(X[choose(classifier, X), 0])) < 0.3  # of all rows, 0.67
    assert len(pretrainings) == 1


def test_a_quantity_is_asked_for_where_it_is_unknown(regressor, rng):
    X = rng.uniform(-1, 1, size=(600, 3))
    X[:60, 0] = -np.abs(X[:60, 0])
    picked = choose(regressor, X, only_first(np.sin(4 * X[:, 0]), 60), n_rows=10)
    assert np.mean(X[picked, 0] > 0) >= 0.8


def test_a_skewed_quantity_is_asked_for_where_it_is_large(regressor, rng):
    X = rng.uniform(-1, 1, size=(600, 3))
    y = np.exp(4 * X[:, 0] + 0.2 * rng.normal(size=600))
    assert X[choose(regressor, X, only_first(y, 60), n_rows=40), 0].mean() > 0.2


def test_rare_positives_are_found_from_one_class(classifier, rng):
    X, y = rng.normal(size=(1000, 4)), np.arange(1000) >= 990
    X[y] = 0.3 * X[y] + 2.5
    known = np.arange(1000) < 30
    classifier.set_params(teachers="auto")
    for _ in range(2):
        known[choose(classifier, X, np.where(known, y, np.nan))] = True
    assert y[known].sum() >= 5  # at random, 0.4


@pytest.mark.parametrize("n_labels", [0, 40])
def test_junk_comes_last(model, rng, n_labels):
    X = rng.normal(size=(400, 6))
    X[370:], X[360:370, 1:] = 30 * rng.normal(size=(30, 6)), np.nan
    picked = choose(model, X, only_first(X[:, 0] > 0, n_labels), n_rows=400 - n_labels)
    assert sorted(picked) == list(range(n_labels, 400))
    assert picked[:300].max() < 360


def test_no_copies_and_a_warning_if_too_few_are_left(model, pool, answers):
    table = pd.concat([pool[:50]] * 4).assign(key=[f"row-{number}" for number in range(200)])
    with pytest.warns(UserWarning, match="n_rows is 60, but only 30 rows"):
        picked = choose(model, table, only_first(np.tile(answers[:50], 4), 20), n_rows=60)
    assert sorted(picked % 50) == list(range(20, 50))


def test_nothing_is_left_but_copies_of_labelled_rows(classifier, X, y):
    with pytest.warns(UserWarning, match="only 0 rows"):
        assert choose(classifier, pd.concat([X, X]), only_first(np.r_[y, y], 60)).tolist() == []


def test_distinct_rows_are_sought_beyond_the_first_sample(classifier, rng, monkeypatch):
    monkeypatch.setattr(candidates, "_N_CANDIDATES", 50)
    X = np.r_[np.zeros((970, 3)), rng.normal(size=(30, 3))]
    assert len(np.unique(X[choose(classifier, X, n_rows=25)], axis=0)) == 25


@pytest.mark.parametrize("labels", [[1], [1] * 12, [0, 1], [0, 1] * 6, [0] * 11 + [1]], ids=str)
def test_few_or_contradicting_labels_still_give_rows(model, pool, labels):
    table = pd.concat([pool[:1]] * len(labels) + [pool[1:100]])
    picked = choose(model, table, [*labels, *[None] * 99])
    assert len(set(picked)) == 20
    assert picked.min() >= len(labels)


def test_a_first_batch_of_many_numbered_classes_is_not_taken_for_a_quantity(classifier, pool):
    assert len(choose(classifier, pool, only_first(np.arange(600) % 30, 40))) == 20


@pytest.mark.parametrize(("name", "is_fitted"), [("classifier", True), ("regressor", False)])
def test_a_seed_repeats_and_nothing_is_altered(request, name, pool, answers, is_fitted):
    model = request.getfixturevalue(name)
    y = pd.Series(only_first(answers, 40))
    if is_fitted:
        model.fit(pool, y).predict(pool)
    names, state = set(vars(model)), np.random.get_state()  # noqa: NPY002
    before = pickle.dumps((pool, y, state, repr(model), is_fitted and model.predict(pool)))
    expected = choose(model, pool, y)
    state = np.random.get_state()  # noqa: NPY002
    assert pickle.dumps((pool, y, state, repr(model), is_fitted and model.predict(pool))) == before
    assert set(vars(model)) == names
    backwards = pool.set_axis(pool.index[::-1])
    np.testing.assert_array_equal(choose(model, backwards, y.set_axis(backwards.index)), expected)


def test_rounds_share_one_pretraining_through_memory_or_a_frozen_one(
    classifier, quick, pool, answers, pretrainings, tmp_path
):
    for n_labels in (0, 20):
        choose(classifier.set_params(memory=tmp_path), pool, only_first(answers, n_labels))
    assert len(pretrainings) == 1
    frozen = FrozenEstimator(MCLTransformer(**quick).fit(pool))
    choose(PretrainedClassifier(transformer=frozen), pool)
    assert len(pretrainings) == 2


def test_contrastive_mixup_and_every_teacher_choose_too(quick, pool):
    y = pool["job"].where(pool.index < 30)
    mixup = ContrastiveMixupClassifier(**quick, pretraining_steps=5, cv=None)
    on_mixup = PretrainedClassifier(
        transformer=ContrastiveMixupTransformer(**quick, pretraining_steps=5)
    )
    for picked in (choose(mixup, pool, y), choose(on_mixup, pool, y)):
        assert len(set(picked) - set(range(30))) == 20
    assert len(set(choose(mixup.fit(pool, y), pool))) == 20


@pytest.fixture
def folder(pool, tmp_path):
    keyed = pool.assign(key=np.arange(600) * 7)
    for name, rows in {"a": keyed[:250], "b": keyed[250:]}.items():
        rows.to_parquet(tmp_path / f"{name}.parquet", row_group_size=100)
    return tmp_path


def test_parquet_gives_row_numbers_that_take_rows_finds(classifier, pool, answers, folder):
    files = UnlabeledRows(folder, columns=list(pool))
    known = pd.Series(answers).sample(40, random_state=0)
    picked = choose(classifier, files, known)
    np.testing.assert_array_equal(
        choose(classifier, files, known.reindex(pool.index).array), picked
    )
    assert not set(picked) & set(known.index)
    assert np.median(np.abs(pool["age"][picked] - 40)) < 8  # of all rows, 16
    rows = take_rows(folder, picked)
    assert rows["key"].to_dict() == dict(zip(picked, 7 * picked, strict=True))
    pd.testing.assert_series_equal(rows["income"], take_rows(pool, picked)["income"])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.Series([0, 1], [3, 600]), "holds 600, but X has the rows 0 to 599"),
        (pd.Series([0, 1], [3, 3]), "several labels for row 3"),
        (pd.Series([0, 1], ["a", "b"]), "must be a list of row numbers"),
    ],
)
def test_labels_for_parquet_must_name_rows(classifier, folder, y, message):
    with pytest.raises(ValueError, match=message):
        choose(classifier, folder, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_rows": 0}, "'n_rows' parameter"),
        ({"n_rows": 0.1}, "'n_rows' parameter"),
        ({"y": [0, 1]}, "y has 2 labels, but X has 60 rows"),
        ({"y": np.ones(60)}, "Every row of X has a label"),
        ({"y": only_first(np.linspace(0, 1, 60), 30)}, "use PretrainedRegressor"),
        ({"model": LogisticRegression()}, "must be a PretrainedClassifier"),
        ({"find": [0, 1]}, "'find' parameter"),
        ({"find": np.nan}, "'find' parameter"),
        ({"find": 1, "model": PretrainedRegressor()}, "predicts a quantity"),
        ({"find": "Bad", "y": ["bad", "good", *[None] * 58]}, "Spell it as the labels do"),
        ({"find": 1, "y": ["bad", "good", *[None] * 58]}, "Spell it as the labels do"),
    ],
)
def test_bad_input_is_named(classifier, X, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        choose(**{"model": classifier, "X": X} | arguments)


@pytest.mark.parametrize("n_labels", [0, 1, 40])
def test_a_frame_an_array_and_a_file_give_the_same_picks(classifier, rows, tmp_path, n_labels):
    frame = pd.DataFrame(rows).add_prefix("x")
    frame.to_parquet(tmp_path / "pool")
    known = (frame["x0"] > 0).astype(int).sample(n_labels, random_state=0)
    expected = choose(classifier, frame, known.reindex(frame.index))
    for table in (frame, rows, tmp_path / "pool"):
        np.testing.assert_array_equal(choose(classifier, table, known), expected)
    for table in (frame, tmp_path / "pool"):
        with pytest.raises(ValueError, match="index of X in another order"):
            choose(classifier, table, known.reindex(frame.index)[::-1])


def test_a_label_for_every_row_of_a_file_goes_by_its_order(classifier, pool, tmp_path):
    table = pool.sample(frac=1, random_state=0)
    table.to_parquet(tmp_path / "pool")
    labels = table["job"].where(np.arange(len(table)) < 300)
    assert rows_to_label(classifier, tmp_path / "pool", labels, n_rows=30).min() >= 300


def test_some_labels_are_not_paired_by_position_with_a_shuffled_table(classifier, pool, tmp_path):
    table, path = pool.sample(frac=1, random_state=0), tmp_path / "pool"
    table.to_parquet(path)
    known = (table["age"] > 40)[:40]
    for X in (table, path):
        with pytest.raises(ValueError, match="an index of its own"):
            choose(classifier, X, known)
    by_index = known.reindex(pd.read_parquet(path, columns=[]).index)
    by_position = known.reset_index(drop=True).rename_axis("position")
    picked = choose(classifier, path, by_index)
    assert picked.min() >= 40
    np.testing.assert_array_equal(choose(classifier, path, by_position), picked)


def test_a_loaded_model_that_had_a_teacher_of_the_users_chooses(classifier, rows, tmp_path):
    y = only_first(rows[:, 0] > 0, 40)
    classifier.set_params(teachers=[LogisticRegression(), "linear"]).fit(rows[:40], y[:40])
    classifier.save(tmp_path / "model")
    expected = choose(classifier, rows, y)
    np.testing.assert_array_equal(choose(load(tmp_path / "model"), rows, y), expected)


def test_a_missing_number_that_another_column_gives_away_is_no_close_call(classifier, rng):
    X = rng.normal(size=(700, 1)) + 0.05 * rng.normal(size=(700, 6))
    X[:, 3:] = rng.normal(size=(700, 3))
    truth = X[:, 0].copy()
    X[::2, :2] = np.nan
    picked = choose(classifier, X, only_first(truth > 0, 100), n_rows=30)
    assert np.quantile(np.abs(truth[picked]), 0.75) < 0.4  # of all rows, 1.15


def test_a_part_of_the_table_without_labels_gets_its_share(classifier, rng):
    X = rng.normal(size=(800, 3))
    X[400:, 1] += 8
    X[400:, 0] += 4  # so none of its rows is a close call
    picked = choose(classifier, X, only_first(X[:, 0] > 0, 80), n_rows=40)
    assert np.mean(picked >= 400) >= 0.5


@pytest.mark.parametrize("form", [np.flatnonzero, np.array, pd.Series])
def test_excluded_rows_are_never_picked(classifier, pool, form, monkeypatch):
    monkeypatch.setattr(candidates, "_N_CANDIDATES", 40)
    is_excluded = np.arange(len(pool)) % 20 > 0
    picked = rows_to_label(classifier, pool, n_rows=20, exclude=form(is_excluded), random_state=0)
    assert len(set(picked)) == 20
    assert not is_excluded[picked].any()


def test_exclude_may_leave_too_few_rows_but_must_be_of_x(classifier, pool):
    with pytest.warns(UserWarning, match="only 0 rows.*excluded"):
        assert not len(rows_to_label(classifier, pool, n_rows=5, exclude=range(len(pool))))
    with pytest.raises(ValueError, match="exclude holds 600, but X has the rows 0 to 599"):
        rows_to_label(classifier, pool, n_rows=5, exclude=[600])
    with pytest.raises(ValueError, match=r"mask of the shape \(2,\), but X has 600 rows"):
        rows_to_label(classifier, pool, n_rows=5, exclude=[True, False])


@pytest.fixture
def blobs():
    """Two common classes and two rare ones, in random order but for a first row of class 0."""
    X, y = make_blobs([25, 25, 400, 400], centers=6 * np.eye(4), random_state=0)
    order = np.roll(np.arange(len(y)), -(y == 0).argmax())
    return X[order], y[order]


@pytest.mark.parametrize(
    ("names", "find"),
    [([0, 1, 2, 3], 0), ([0, 1, 2, 3], "0"), (list("zabc"), "z"), ([False, *[True] * 3], False)],
    ids=str,
)
def test_one_label_is_enough_to_find_a_class_in_any_spelling(classifier, blobs, names, find):
    X, y = blobs
    is_known = (np.arange(len(y)) < 80) & (y > 0)
    is_known[0] = True
    labels = pd.Series(np.array(names)[y]).where(is_known)
    assert np.mean(y[choose(classifier, X, labels, find=find)] == 0) > 0.8


def test_a_class_is_found_from_one_example_and_no_other_label(classifier, blobs):
    X, y = blobs
    classifier.set_params(teachers="auto")
    assert np.mean(y[choose(classifier, X, only_first(y, 1), find=0)] == 0) > 0.6


def test_a_class_without_labels_is_sought_in_unusual_rows_and_outliers(classifier, rng):
    X = rng.normal(size=(600, 4))
    X[595:] = 8 * np.r_[np.eye(4), -np.ones((1, 4))]
    labels = pd.Series(np.where(X[:, 0] > 0, "fine", "late")[:60])
    assert np.sum(choose(classifier, X, labels, find="fraud") >= 595) >= 4
    with pytest.warns(UserWarning, match="a new class, and not for 'late'"):
        choose(classifier, X, labels, find="lates")


def test_a_fitted_classifier_finds_a_class_that_y_lacks(of_plans, shop):
    labels = pd.Series(shop.plans[: shop.n]).rename_axis("position")
    picked = choose(of_plans, shop.table[:800], labels[labels != "pro"], find="pro")
    assert np.mean(shop.plans[picked] == "pro") > 0.6  # of all rows, 0.1


def test_a_frozen_transformer_of_another_library_is_refused_as_in_a_fit(X):
    estimator = PretrainedClassifier(transformer=FrozenEstimator(FunctionTransformer()))
    with pytest.raises(ValueError, match="must be one of this library's transformers"):
        rows_to_label(estimator, X, n_rows=5)


def test_another_librarys_classifier_goes_by_its_own_probabilities(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(choosing, "_N_PRETRAINING_STEPS", 2)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    model = LogisticRegression(C=0.01).fit(X, X["a"] > 1.5)
    X.assign(key=range(300)).to_parquet(tmp_path / "pool")
    labels = (X["b"] > 0)[:50]  # which the model has not learned
    expected = 50 + np.argsort(-model.predict_proba(X[50:])[:, 1])[:20]
    for table in (X, tmp_path / "pool"):
        np.testing.assert_array_equal(choose(model, table, labels, find=True), expected)
    sharp = LogisticRegression().fit(X, X["a"] > 0)
    assert np.abs(X["a"][choose(sharp, X)]).median() < 0.3  # of all rows, 0.67


@pytest.mark.parametrize(("highest", "n_close_calls"), [(0.5, 0), (1.0, 4)])
def test_only_certain_finds_give_way_to_close_calls(highest, n_close_calls):
    chances, everyone = np.linspace(highest, 0, 200), np.arange(200)
    closest = np.abs(chances - 0.5).argsort()
    close_calls = Aim(lambda a, b: (a[:, None] == b) + 0.5, 0.1, np.ones(200), closest, 10)
    picked = Search(chances, close_calls).pick(everyone > 0, everyone[:1], 10)
    likeliest, others = np.split(picked, [10 - n_close_calls])
    assert likeliest.tolist() == list(range(1, 11 - n_close_calls))
    assert set(others) <= set(closest[:10])
