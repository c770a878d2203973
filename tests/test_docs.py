"""The documentation's code runs, and the package works away from the checkout."""

import ast
import inspect
import os
import re
import runpy
import subprocess
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tabular_pretrain import PretrainedRegressor
from tabular_pretrain.labeling import choosing
from tabular_pretrain.learn import budget
from tabular_pretrain.pretrain import training_only
from tabular_pretrain.pretrain.nets import pretraining
from tabular_pretrain.pretrain.nets.contrastive_mixup import ContrastiveMixupNet
from tabular_pretrain.pretrain.nets.encoder_net import EncoderNet

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("docs/guide/*.md")])
pytestmark = pytest.mark.usefixtures("short_searches", "short_solver")
SHORT_FITS = """
from tabular_pretrain.learn import budget
from tabular_pretrain.pretrain.nets import encoder_net, pretraining

encoder_net.EncoderNet.n_steps_for = lambda *args: 100
pretraining._MOST_STRETCH, budget._TRANSFER_ROWS = 1, 3000
"""


@pytest.fixture(autouse=True)
def one_core_for_autogluon(monkeypatch):
    """It would take them all, and its threads crawl while other tests run beside it."""
    monkeypatch.setenv("AG_CPU_COUNT", "1")


@pytest.fixture
def shorten_fits(monkeypatch):
    """A page runs as written, but with few steps and rows. The docstrings' examples take all."""

    def shorten(n_steps):
        for cls in (EncoderNet, ContrastiveMixupNet):
            monkeypatch.setattr(
                cls, "n_steps_for", lambda *args, full=cls.n_steps_for: min(full(*args), n_steps)
            )
        monkeypatch.setattr(pretraining, "_MOST_STRETCH", 1)
        for name in ("_TRANSFER_ROWS", "_TRANSFER_ROWS_WHEN_WARM"):
            monkeypatch.setattr(budget, name, 20 * n_steps)

    return shorten


def code_of(page, fence="python"):
    return re.findall(rf"```{fence}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.filterwarnings("ignore:::autogluon", "ignore:::lightgbm", "ignore:::shap")
@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_code_runs(page, shorten_fits, only_teachers, few_trees, tmp_path, monkeypatch):
    shorten_fits(60 if page.name == "README.md" else 20)
    if page.name == "README.md":
        only_teachers("linear", "boosting")
    elif page.name != "label.md":  # with fewer teachers, its `auto_label` would accept no row
        only_teachers("linear", "forest")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {}
    for block in code_of(page):
        if "autogluon" in block:
            pytest.importorskip("autogluon.tabular")
            portfolio = "tabular_pretrain_autogluon.models.get_hyperparameter_config"
            monkeypatch.setattr(portfolio, lambda name: {"GBM": {}})  # the whole takes minutes
        exec(block, names)
    plt.close("all")
    if page.name == "README.md":
        encoder = make_column_transformer(
            (StandardScaler(), make_column_selector(dtype_include="number")),
            remainder=OneHotEncoder(handle_unknown="ignore"),
        )
        plain = make_pipeline(encoder, LogisticRegression()).fit(names["X"], names["y"])
        unseen = names["pool"], names["labels"][names["pool"].index]
        for model in (names["model"], names["pipe"], names["search"].best_estimator_):
            assert model.score(*unseen) > plain.score(*unseen)


@pytest.mark.parametrize("page", [x for x in PAGES if code_of(x, "py")], ids=lambda page: page.name)
def test_code_that_cannot_run_here_calls_the_library_rightly(page):
    """These blocks need a download, another package, a cluster, or a slow export to ONNX."""
    known = {"to_onnx": PretrainedRegressor().to_onnx}
    for node in ast.walk(ast.parse("".join(code_of(page, "py")))):
        if isinstance(node, ast.ImportFrom):
            known |= {x.name: getattr(import_module(node.module), x.name) for x in node.names}
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or node.func.id
            if function := known.get(name):
                inspect.signature(function).bind(*node.args, **{x.arg: x for x in node.keywords})


def test_refreshing_a_page_writes_its_output_and_its_plot(tmp_path):
    refresh, page = runpy.run_path(ROOT / "docs" / "refresh.py")["refresh"], tmp_path / "page.md"
    text = (
        "```python\nimport matplotlib.pyplot as plt\n\nn = 6\nplt.plot([n])\n```\n"
        "\n![A dot](dot.png)\n"
        "\n```python\nprint(n * 7)\n```\n\n```text\nstale\n```\n\nMore prose.\n"
    )
    page.write_text(text, encoding="utf-8")
    plt.switch_backend("agg")
    refresh(page)
    assert page.read_text(encoding="utf-8") == text.replace("stale", "42")
    assert (tmp_path / "dot.png").exists()


@pytest.fixture
def run_example(shorten_fits, only_teachers, tmp_path, monkeypatch):
    shorten_fits(40)
    only_teachers("linear", "gaussian_process")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")

    def run(name):
        script, names = (ROOT / "examples" / f"{name}.py").read_text(encoding="utf-8"), {}
        exec(re.sub(r"_ROUNDS = \d+", "_ROUNDS = 2", script), names)
        assert (tmp_path / f"{name}.png").exists()
        return names

    yield run
    plt.close("all")


def test_the_search_example_tells_its_candidates_apart(run_example):
    names = run_example("mask_search")
    assert names["losses"].mean(axis=1).nunique() == 3
    assert names["search"].best_estimator_.score(names["X_test"], names["y_test"]) > 0.9


def test_the_labeling_example_reads_its_text_and_gains_from_its_rounds(run_example):
    names = run_example("labeling_rounds")
    assert names["model"].column_report_.loc["description", "read_as"].startswith("text")
    first, last = names["is_right"].mean()
    assert last > first > 0.6
    counts, truth, by_model = (names[name] for name in ("counts", "truth", "by_model"))
    assert (
        (counts["estimate"] - truth.value_counts()).abs() < counts["high"] - counts["low"]
    ).all()
    assert len(by_model) > 100
    assert (by_model == truth[by_model.index]).mean() > 0.93


def test_the_rare_class_example_collects_counts_and_flags_its_class(
    run_example, only_teachers, monkeypatch
):
    only_teachers("linear")
    monkeypatch.setattr(choosing, "_N_PRETRAINING_STEPS", 5)
    monkeypatch.setattr(choosing, "_MAX_PRETRAINING_ROWS", 1000)
    names = run_example("rare_class")
    assert names["n_found"][200] > 15  # at random, 9
    assert names["low"] < names["n_deaths"] < names["high"]
    assert names["recall"] > 0.8
    assert names["is_flagged"].mean() < names["recall"] - 0.1  # at random, they are equal


def test_the_training_only_example_gains_from_its_noisy_labels(
    run_example, only_teachers, monkeypatch
):
    monkeypatch.setattr(training_only, "_MOST_BOOSTERS", 5)
    only_teachers("linear")
    losses = run_example("training_only")["losses"]
    assert losses["with"] < 0.9 * losses["without"]


def test_the_multi_target_example_gains_from_its_second_target(run_example):
    losses = run_example("multi_target")["losses"]
    assert losses["beside the radius"] < losses["alone"]


def test_the_interval_example_covers_its_rows_and_serves_its_predictions(run_example):
    names = run_example("intervals_to_onnx")
    assert 0.8 < names["is_covered"].mean() < 1
    assert names["served"].ravel() == pytest.approx(names["predicted"], rel=1e-4)
    assert names["ends"][:, 1] == pytest.approx(names["high"], abs=1)  # both are rounded


@pytest.mark.filterwarnings("ignore:::autogluon", "ignore:::lightgbm")
def test_mcl_leads_autogluons_own_models_in_the_example(run_example):
    pytest.importorskip("autogluon.tabular")
    ranked = run_example("autogluon_leaderboard")["leaderboard"]["model"].tolist()
    assert ranked.index("MCL") < min(ranked.index("LightGBM"), ranked.index("RandomForest"))


def test_the_distilled_booster_beats_the_one_fitted_on_the_labels(run_example):
    on_labels, distilled, _ = run_example("distill_to_boosting")["losses"]
    assert distilled < on_labels


@pytest.mark.parametrize(
    "package",
    [
        "tabular_pretrain",
        "tabular_pretrain.datasets",
        "tabular_pretrain.inspection",
        "tabular_pretrain.nets",
        "tabular_pretrain_autogluon",
        "tabular_pretrain_ray",
    ],
)
def test_the_reference_covers_every_public_name(package):
    if package.endswith("autogluon"):
        pytest.importorskip("autogluon.tabular")
    module = import_module(package)
    listed = (ROOT / "docs" / "reference.rst").read_text(encoding="utf-8").split()
    for name in module.__all__:
        if callable(member := getattr(module, name)):
            assert name in listed
            assert {"Examples", "See Also"} <= set(inspect.getdoc(member).splitlines()), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_wheel_holds_every_module_and_runs_the_quickstart(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    for package in (ROOT / "tabular_pretrain", *ROOT.glob("integrations/tabular_pretrain_*")):
        files = (package / "py.typed", *package.rglob("*.py"))
        assert [x for x in files if not (site / x.relative_to(package.parent)).exists()] == []

    script = SHORT_FITS + (ROOT / "examples" / "quickstart.py").read_text(encoding="utf-8")
    script += "import tabular_pretrain; print(tabular_pretrain.__file__)"
    environment = os.environ | {"PYTHONPATH": str(site), "OMP_NUM_THREADS": "1"}
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assert str(site) in output
    boosting, ours = map(float, re.findall(r"accuracy of .*: +([\d.]+)", output))
    assert ours > boosting
