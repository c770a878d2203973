"""The documentation's code runs, and the package works away from the checkout."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {}
    for block in code_of(page):
        exec(block, names)
    plt.close("all")
    if page.name == "README.md":
        plain = make_pipeline(StandardScaler(), LogisticRegression()).fit(names["X"], names["y"])
        unseen = names["pool"], names["unseen_labels"]
        for model in ("pipe", "search", "model"):
            assert names[model].score(*unseen) > plain.score(*unseen)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_quickstart_gains_from_pretraining_when_run_from_a_wheel(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert (site / "tabular_pretrain" / "py.typed").exists()

    script = (ROOT / "examples" / "quickstart.py").read_text(encoding="utf-8")
    script += "import tabular_pretrain; print(tabular_pretrain.__file__)"
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site), "OMP_NUM_THREADS": "1"},
        text=True,
    )
    without, with_pretraining = map(float, re.findall(r"pretraining: +([\d.]+)", output))
    assert with_pretraining > without
    assert str(site) in output
