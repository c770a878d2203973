import hashlib
import io
import json
from types import SimpleNamespace
from urllib.response import addinfourl

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_digits

from benchmarks import (
    accuracy,
    alarms,
    fit_time,
    labeling,
    labeling_job,
    masks,
    models,
    predictors,
    reproduce,
    serving,
    simulation,
    tabarena,
    tables,
)
from benchmarks.ratios import ratios
from benchmarks.runs import run_all
from benchmarks.scoring import scores
from tabular_pretrain import MCLTransformer

pytestmark = pytest.mark.usefixtures("short_searches")


def test_an_interrupted_run_resumes(tmp_path):
    cases, measured = [{"seed": seed, "table": "1"} for seed in range(4)], []

    def measure(seed, table):
        measured.append(seed)
        if measured == [0, 1, 2]:
            raise KeyboardInterrupt
        return {"score": seed / 4}

    with pytest.raises(KeyboardInterrupt):
        run_all(measure, cases, tmp_path / "run.json", n_jobs=1)
    results = run_all(measure, cases, tmp_path / "run.json", n_jobs=1)
    assert measured == [0, 1, 2, 2, 3]
    assert results["score"].tolist() == [0, 0.25, 0.5, 0.75]


def test_a_run_keeps_what_another_adds_to_its_file_meanwhile(tmp_path):
    def measure(table):
        if table == "first":
            run_all(measure, [{"table": "other"}], tmp_path / "run.json", n_jobs=1)
        return {"score": len(table)}

    run_all(measure, [{"table": "first"}], tmp_path / "run.json", n_jobs=1)
    assert pd.read_json(tmp_path / "run.json")["table"].tolist() == ["other", "first"]


def test_predictions_in_a_column_are_scored_row_by_row():
    y, model = np.arange(3), SimpleNamespace(classes_=np.arange(3), predict_proba=np.eye)
    model.predict = lambda n_rows: np.array([[0], [1], [0]])
    assert scores(model, 3, y)["error"] == pytest.approx(1 / 3)


def test_ratios_compare_only_the_splits_that_both_methods_have():
    rows = [("ours", "a", 0, 1), ("rival", "a", 0, 4), ("rival", "a", 1, 9), ("rival", "b", 0, 2)]
    results = pd.DataFrame(rows, columns=["method", "table", "seed", "error"])
    assert ratios(results, "rival", ["error"])["error"].to_dict() == {("ours", "a"): 0.25}


@pytest.fixture
def folder_of(tmp_path, monkeypatch):
    """Writes a folder of one table, makes the fits short, and returns a command's arguments."""
    transformer = MCLTransformer(hidden_layer_sizes=(32,), max_steps=5)
    short = {"transformer": transformer, "teachers": ["linear"], "cv": 2}
    monkeypatch.setattr(models, "SETTINGS", short | {"max_steps": 40, "learning_rate": 0.02})

    def folder_of(table, task, name="table", **more):
        table.to_parquet(tmp_path / f"{name}.parquet")
        entry = {"name": name, "task": task, "target": "target"} | more
        pd.DataFrame([entry]).to_csv(tmp_path / "manifest.csv")
        return ["--data", str(tmp_path), "--results", str(tmp_path), "--seeds", "1"]

    return folder_of


@pytest.fixture
def on_digits(folder_of):
    """Four digits, by every third pixel."""
    table = load_digits(n_class=4, as_frame=True).frame
    return folder_of(table.iloc[:, 1::3], "multiclass", "digits")


@pytest.fixture
def signals(rng):
    X = pd.DataFrame(rng.normal(size=(2400, 3)), columns=list("abc"))
    return X.assign(target=X["a"] + X["b"] + rng.normal(0, 0.3, 2400))


def saved_run(folder, setting="usual"):
    return pd.read_json(folder / f"predictors-{folder.name}-{setting}.json").set_index("method")


def test_one_fit_gives_every_figure_of_a_classifier(folder_of, signals, tmp_path, capsys):
    arguments = folder_of(signals.assign(target=signals["target"] > 1), "binary")
    predictors.main([*arguments, "--against", "lightgbm"])
    rival, ours = (row for _, row in saved_run(tmp_path).iterrows())
    printed = capsys.readouterr().out
    for figure in ("loss", "outage error"):
        assert str(round(ours[figure] / rival[figure], 3)) in printed
    assert str(round(ours["distill: loss"] / rival["loss"], 3)) in printed
    assert ours["error"] < ours["outage error"]
    assert ours[["warns", "misleads", "estimate_mean: refuses"]].tolist() == [0, 0, 0]
    assert ours["coverage"] > 0.85
    assert ours["estimate_mean: width against the labels' own"] < 0.9
    assert 0.5 < ours["auto_label: share of hindsight"] <= 1
    assert 0.8 <= ours["choose_threshold: recall"] < 1


def test_a_regressor_is_compared_with_recorded_scores(folder_of, signals, tmp_path, capsys):
    (file := tmp_path / "rivals.csv").write_text("method,table,seed,error,loss\nold,table,0,2,4\n")
    arguments = folder_of(signals, "regression")
    predictors.main([*arguments, "--recorded", str(file), "--skip", "distill"])
    ours = saved_run(tmp_path).loc["pretrained"]
    assert str(round(ours["loss"] / 4, 3)) in capsys.readouterr().out
    assert ours["predict_quantiles: pinball loss against a constant"] < 0.5
    assert "distill: loss" not in ours


def test_labels_from_one_part_are_warned_of_and_refused(folder_of, signals, tmp_path):
    arguments = [*folder_of(signals, "regression"), "--skip", "distill", "predict_quantiles"]
    predictors.main([*arguments, "--against", "--setting", "one-part"])
    ours = saved_run(tmp_path, "one-part").loc["pretrained"]
    assert ours[["warns", "misleads", "estimate_mean: refuses"]].tolist() == [1, 0, 1]


def test_a_split_whose_labels_miss_a_class_has_no_scores(folder_of, signals, tmp_path):
    folder_of(signals.assign(target=signals.index == 0), "binary")
    arguments = SimpleNamespace(setting="few", data=tmp_path)
    assert np.isnan(predictors.measure(arguments, "table", 0, "pretrained")["loss"])


def test_only_its_own_method_sees_a_training_only_column(folder_of, signals, tmp_path, few_trees):
    arguments = folder_of(signals.assign(late=signals["target"]), "regression", hints="late")
    predictors.main([*arguments, "--methods", "training-only", "--against", "lightgbm"])
    assert saved_run(tmp_path)["loss"].between(0.25, 0.5).all()  # the noise is 0.3


@pytest.mark.parametrize(
    ("name", "shape", "kind"),
    [("credit_scoring", (4454, 13), "i"), ("pupil_scores", (6077, 45), "f")],
)
def test_an_everyday_table_has_only_labelled_rows_and_no_outcomes(name, shape, kind):
    X, y = tables.load_table(name, "everyday")
    assert (X.shape, y.dtype.kind) == (shape, kind)


def test_tabarena_scores_its_first_fold_against_the_published(folder_of, tmp_path, capsys):
    table = load_diabetes(as_frame=True).frame.assign(fold__=np.arange(442) % 3)
    table.loc[table["fold__"] == 0, "target"] += 1000
    folder_of(table, "regression", "wine_quality")
    tabarena.main([str(tmp_path), "--results", str(tmp_path)])
    (error,) = pd.read_json(tmp_path / "tabarena.json")["error"]
    assert error == pytest.approx(1000, rel=0.02)
    assert f"{error / tabarena.PUBLISHED['wine_quality'][0]:.3f}" in capsys.readouterr().out


def test_fit_times_are_summed_up_as_ratios(on_digits, tmp_path, monkeypatch, capsys):
    ticks = iter([0, 9, 0, 2, 0, 6, 0, 4])  # the first fit, CatBoost, one thread and two
    monkeypatch.setattr(fit_time, "perf_counter", lambda: next(ticks))
    monkeypatch.setattr(fit_time, "catboost", lambda task: None)
    fit_time.main(on_digits)
    assert capsys.readouterr().out.split()[-5:] == ["2.0", "6.0", "4.0", "3.0", "1.5"]


def test_the_serving_benchmark_spoils_its_rows(pool, quick):
    rows = serving.spoiled(pool.dropna(), MCLTransformer(**quick).fit(pool))
    assert rows.isna().mean().between(0.05, 0.15).all()
    assert rows.columns[(rows == "never seen").any()].tolist() == ["job", "city"]


def test_chosen_rows_are_scored_against_random_ones(on_digits, tmp_path, capsys):
    labeling.main(["first", *on_digits])
    chosen, random = pd.read_json(tmp_path / "labeling.json")["loss"]
    assert str(round(chosen / random, 3)) in capsys.readouterr().out


def test_masks_are_judged_on_test_rows(on_digits, only_teachers, tmp_path, monkeypatch):
    tiny = {"max_steps": 2, "hidden_layer_sizes": (8,)}
    monkeypatch.setattr(masks, "CANDIDATES", {"default": tiny, "other": tiny | {"max_steps": 9}})
    only_teachers("linear")
    masks.main(on_digits)
    searched = pd.read_json(tmp_path / "masks.json")
    assert masks.with_the_best(searched, 0)["error"].iloc[-1] == searched["error 0"].min()
    assert (searched["error 0.6"] > searched["error 0"]).all()


@pytest.mark.parametrize(("error", "worth"), [(0.2, 800), (0.5, 0), (0.05, np.inf)])
def test_the_worth_of_chosen_labels_follows_a_power_law(error, worth):
    assert labeling.labels_for(error, [400, 1600], [0.4, 0.1]) == pytest.approx(worth)


def test_wrong_labels_are_a_tenth_and_spare_the_test_rows(on_digits, tmp_path):
    task = tables.few_labels("digits", tmp_path, seed=0)
    spoiled = labeling.with_wrong_labels(task, 0.1)
    differs = labeling.everything(spoiled)[1] != labeling.everything(task)[1]
    assert differs.mean() == pytest.approx(0.1, abs=0.03)
    np.testing.assert_array_equal(spoiled.y_test, task.y_test)


def test_accuracy_runs_on_a_folder(on_digits, tmp_path, capsys):
    accuracy.main([*on_digits, "--methods", "mcl-untrained"])
    assert "mcl-untrained" in capsys.readouterr().out
    assert (pd.read_json(tmp_path / "accuracy-usual.json")["error"] < 0.1).all()


@pytest.fixture
def openml(monkeypatch, tmp_path):
    """A stand-in that answers scikit-learn's requests, and gives any name the same three rows."""
    arff = b"@relation r\n@attribute V1 numeric\n@attribute Class {3,7}\n@data\n1,7\n?,3\n2,7\n"
    flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    features = [
        flags | {"index": "0", "name": "V1", "data_type": "numeric", "is_target": "false"},
        flags | {"index": "1", "name": "Class", "data_type": "nominal", "is_target": "true"},
    ]
    description = {"name": "r", "status": "active", "format": "ARFF", "file_id": "1"}
    description["url"] = "https://openml.invalid/data/v1/download/1"
    description["md5_checksum"] = hashlib.md5(arff).hexdigest()
    answers = {
        "/data/list/": {"data": {"dataset": [{"did": 1}]}},
        "/data/features/1": {"data_features": {"feature": features}},
        "/data/qualities/1": {"data_qualities": {"quality": []}},
        "/json/data/1": {"data_set_description": description},
        "/download/1": arff,
    }
    asked = []

    def urlopen(request):
        asked.append(url := request.full_url)
        (answer,) = (each for path, each in answers.items() if path in url)
        body = answer if answer is arff else json.dumps(answer).encode()
        return addinfourl(io.BytesIO(body), {}, url)

    monkeypatch.setattr("sklearn.datasets._openml.urlopen", urlopen)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    return asked


@pytest.mark.parametrize(
    ("name", "path", "target"),
    [
        ("adult", "adult/limit/2/data_version/2", [1, 0, 1]),
        ("wine_quality_white", "wine-quality-white/limit/2/data_version/1", [7.0, 3.0, 7.0]),
    ],
)
def test_a_table_from_openml_gets_class_numbers_or_a_quantity(name, path, target, openml):
    X, y = tables.load_table.__wrapped__(name, None)
    assert openml[0].endswith(path)
    pd.testing.assert_frame_equal(X, pd.DataFrame({"V1": [1, np.nan, 2]}))
    assert y.dtype.kind == np.array(target).dtype.kind
    assert y.tolist() == target


def test_reproduction_prints_the_spread_beside_the_papers_figure():
    results = pd.DataFrame({"method": "MCL", "table": list("aabb"), "score": [89, 91, 0.1, 0.1]})
    text = reproduce.as_markdown(results, {"MCL": (None, (89.6, np.nan))}, ("a", "b"))
    assert text.splitlines()[-1] == "| MCL | 90.00 ± 1.41 (89.6) | 0.1000 ± 0.0000 |"


def test_alarms_tell_spoiled_rows_from_ordinary_ones(on_digits, tmp_path, monkeypatch):
    monkeypatch.setattr(alarms, "SIZES", (25,))
    monkeypatch.setattr(alarms, "N_BATCHES", 3)
    results = alarms.measure(tmp_path, "digits", seed=0, with_pool=True)
    assert (results["random, 25 rows"], results["warned: emptied"]) == (0, 1)


def test_the_simulation_counts_misses_and_compares_widths():
    found = simulation.measure_mean(20, "normal", "random", "good", 200)
    assert found["holds"] >= 0.85
    assert 0.35 < found["width"] < 0.6  # the model leaves a fifth of the variance
    assert simulation.measure_accepting(3, "calibrated", "unequal", 1000)["accepted"] > 0.5
    case = {"target": "class of 10%", "model": "good", "design": "random", "n_labels": 1000}
    assert simulation.measure_rare_lost(2, **case)["accepted"] > 0.5
    assert 0.8 < simulation.measure_threshold(3, "recall", **case)["recall"] < 0.9


def test_the_review_finds_wrong_labels(folder_of, signals, tmp_path):
    labeling_job.main(["review", *folder_of(signals, "regression"), "--alone"])
    found = pd.read_json(tmp_path / "review-alone.json").iloc[0]
    assert found["found"] > found["wrong labels"] / 2
