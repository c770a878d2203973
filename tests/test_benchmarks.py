import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from benchmarks import accuracy, reproduce, tables
from benchmarks.runs import run_all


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


def test_accuracy_runs_on_a_folder(tmp_path, capsys):
    load_digits(as_frame=True).frame.to_parquet(tmp_path / "digits.parquet")
    (tmp_path / "manifest.csv").write_text("name,task,target\ndigits,multiclass,target\n")
    accuracy.main(
        f"--data {tmp_path} --results {tmp_path} --seeds 1 --methods mcl-untrained".split()
    )
    assert "mcl-untrained" in capsys.readouterr().out
    assert (pd.read_json(tmp_path / "accuracy.json")["error"] < 0.1).all()


def test_openmls_text_scores_become_a_quantity(monkeypatch):
    fetched = pd.DataFrame({"V1": [1, 2]}), pd.Series(["3", "7"], dtype="category")
    monkeypatch.setattr(tables, "fetch_openml", lambda *args, **kwargs: fetched)
    assert tables.load_table.__wrapped__("wine_quality_white", None)[1].tolist() == [3.0, 7.0]


def test_reproduction_prints_the_spread_beside_the_papers_figure():
    results = pd.DataFrame({"method": "MCL", "table": list("aabb"), "score": [89, 91, 0.1, 0.1]})
    text = reproduce.as_markdown(results, {"MCL": (None, (89.6, np.nan))}, ("a", "b"))
    assert text.splitlines()[-1] == "| MCL | 90.00 ± 1.41 (89.6) | 0.1000 ± 0.0000 |"
