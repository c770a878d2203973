import hashlib
import io
import json
from functools import partial
from urllib.response import addinfourl

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from benchmarks import (
    accuracy,
    alarms,
    labeling,
    labeling_job,
    masks,
    models,
    predictors,
    reproduce,
    serving,
    settings,
    simulation,
    tables,
)
from benchmarks.runs import run_all
from tabular_pretrain import MCLTransformer, PretrainedClassifier
from tabular_pretrain.learn import teachers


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


@pytest.fixture
def on_digits(tmp_path):
    load_digits(as_frame=True).frame.to_parquet(tmp_path / "digits.parquet")
    (tmp_path / "manifest.csv").write_text("name,task,target\ndigits,multiclass,target\n")
    return ["--data", str(tmp_path), "--results", str(tmp_path), "--seeds", "1"]


def test_the_predictors_run_against_a_rival(on_digits, tmp_path, capsys, monkeypatch):
    short = {"transformer": MCLTransformer(max_steps=5), "teachers": ["linear"], "max_steps": 100}
    monkeypatch.setattr(models, "SETTINGS", short)
    predictors.main([*on_digits, "--methods", "pretrained", "--against", "lightgbm"])
    rival, ours = pd.read_json(tmp_path / "predictors.json")["loss"]
    assert str(round(ours / rival, 3)) in capsys.readouterr().out


def test_labels_from_one_part_are_drawn_and_warned_of(on_digits, tmp_path, monkeypatch):
    short = {"transformer": MCLTransformer(max_steps=5), "teachers": ["linear"], "max_steps": 50}
    monkeypatch.setattr(settings, "PretrainedClassifier", partial(PretrainedClassifier, **short))
    settings.main([*on_digits, "--alone", "--settings", "few", "one-part"])
    assert pd.read_json(tmp_path / "settings-alone.json")["warns"].tolist() == [0, 1]


def test_the_serving_benchmark_spoils_its_rows(pool, quick):
    rows = serving.spoiled(pool.dropna(), MCLTransformer(**quick).fit(pool))
    assert rows.isna().mean().between(0.05, 0.15).all()
    assert rows.columns[(rows == "never seen").any()].tolist() == ["job", "city"]


def test_chosen_rows_are_scored_against_random_ones(on_digits, tmp_path, capsys, monkeypatch):
    short = {"transformer": MCLTransformer(max_steps=5), "teachers": ["linear"], "max_steps": 30}
    monkeypatch.setattr(models, "SETTINGS", short)
    labeling.main(["first", *on_digits])
    chosen, random = pd.read_json(tmp_path / "labeling.json")["loss"]
    assert str(round(chosen / random, 3)) in capsys.readouterr().out


def test_masks_are_judged_on_test_rows(on_digits, tmp_path, monkeypatch):
    tiny = {"max_steps": 2, "hidden_layer_sizes": (8,)}
    monkeypatch.setattr(masks, "CANDIDATES", {"default": tiny, "other": tiny | {"max_steps": 9}})
    monkeypatch.setattr(teachers, "TEACHERS", {"linear": teachers.TEACHERS["linear"]})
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
    assert differs.mean() == pytest.approx(0.1, abs=0.02)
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


def test_the_labeling_job_is_measured_without_its_peers(on_digits, tmp_path, monkeypatch):
    short = {"transformer": MCLTransformer(max_steps=5), "teachers": ["linear"], "max_steps": 100}
    monkeypatch.setattr(models, "SETTINGS", short)
    labeling_job.main([*on_digits, "--studies", "usual", "wrong", "--alone"])
    usual, wrong = (
        pd.read_json(tmp_path / f"labeling_job-{name}-alone.json").iloc[0]
        for name in ("usual", "wrong")
    )
    assert usual["mean: holds, every class"] >= 0.8 > usual["mean: width against labels"]
    assert usual["accept: of hindsight"] > 0.5
    assert wrong["found"] > wrong["wrong labels"] / 2
