"""Rows chosen by rows_to_label against random ones."""

import resource
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from tabular_pretrain import PretrainedClassifier, PretrainedRegressor, rows_to_label

from .models import kept_model, predictor, usual_model
from .ratios import ratios, report
from .rivals import make_lightgbm
from .runs import make_parser, run_all
from .scoring import plain_features, scores
from .tables import Task, few_labels, load_table, table_names

BATCH, N_LABELS = 100, 400
MORE_LABELS = (1000, 2500)


def everything(task: Task) -> tuple[pd.DataFrame, np.ndarray]:
    return pd.concat([task.X, task.pool]), np.r_[task.y, task.pool_labels]


def with_labels(task: Task, known: np.ndarray) -> Task:
    table, answers = everything(task)
    return replace(
        task, X=table[known], y=answers[known], pool=table[~known], pool_labels=answers[~known]
    )


def at_random(task: Task, n_labels: int) -> Task:
    return with_labels(task, np.arange(len(task.X) + len(task.pool)) < n_labels)


def chosen(task: Task, n_labels: int, model, find=None) -> Task:
    table, answers = everything(task)
    known = np.zeros(len(table), bool)
    while known.sum() < n_labels:
        labels = np.where(known, answers, np.nan)
        picked = rows_to_label(
            model, table, labels, n_rows=BATCH, find=find, random_state=task.seed
        )
        known[picked] = True
    return with_labels(task, known)


def margin_sampling(task: Task, n_labels: int) -> dict:
    """LightGBM on a random batch, then on its closest calls. A quantity gets random rows."""
    whole = at_random(task, len(task.X) + len(task.pool))
    features, test_features = plain_features(whole)
    known = np.arange(len(features)) < (n_labels if task.is_regression else BATCH)
    while True:
        model = make_lightgbm(task).fit(features[known], whole.y[known])
        if known.sum() >= n_labels:
            return scores(model, test_features, task.y_test)
        margins = np.diff(np.sort(model.predict_proba(features))[:, -2:])[:, 0]
        known[np.where(known, np.inf, margins).argsort()[:BATCH]] = True


def with_wrong_labels(task: Task, share: float) -> Task:
    """A wrong label is another class, or another row's quantity."""
    rng, answers = np.random.default_rng(task.seed), everything(task)[1]
    if task.is_regression:
        others = rng.permutation(answers)
    else:
        others = (answers + rng.integers(1, answers.max() + 1, len(answers))) % (answers.max() + 1)
    answers = np.where(rng.random(len(answers)) < share, others, answers)
    return replace(task, y=answers[: len(task.y)], pool_labels=answers[len(task.y) :])


def chosen_model(results: Path, table: str, task: Task):
    def choose() -> Task:
        return chosen(task, N_LABELS, predictor(task, memory=results / "cache"))

    return kept_model(results, f"{table}_{task.seed}_chosen", choose)


def measure(folder, results, table, seed, method, n_labels, fit, wrong) -> dict:
    """`fit` is "cold"; or from the usual model's encoder, "frozen" or "warm"."""
    task = few_labels(table, folder, seed)
    usual = partial(usual_model, results, table, task)
    if method == "margin-lightgbm":
        return margin_sampling(task, n_labels)
    if (n_labels, fit, wrong) == (N_LABELS, "cold", 0):
        model = usual() if method == "random" else chosen_model(results, table, task)
        return scores(model, task.X_test, task.y_test)
    task = with_wrong_labels(task, wrong)
    if method == "chosen":
        task = chosen(task, n_labels, predictor(task, memory=results / "cache"))
    else:
        task = at_random(task, n_labels)
    model = usual().set_params(warm_start=True) if fit == "warm" else predictor(task)
    if fit == "frozen":
        model.set_params(transformer=FrozenEstimator(usual().transformer_))
    return scores(model.fit(task.X, task.y, X_unlabeled=task.pool), task.X_test, task.y_test)


def run(args, methods, n_labels=N_LABELS, fit="cold", wrong=0.0, tables=None) -> pd.DataFrame:
    settings = {"n_labels": n_labels, "fit": fit, "wrong": wrong}
    cases = [
        {"table": table, "seed": seed, "method": method} | settings
        for seed in range(args.seeds)
        for table in tables or args.tables
        for method in methods
    ]
    measuring = partial(measure, args.data, args.results)
    return run_all(measuring, cases, args.results / "labeling.json", args.jobs)


def is_regression(table: str, folder: Path | None) -> bool:
    return load_table(table, folder)[1].dtype.kind == "f"


def rounds(args) -> None:
    """Four rounds of 100 rows and a cold fit."""
    results = run(args, ["chosen", "random", "margin-lightgbm"])
    for rival in ("random", "margin-lightgbm"):
        report(results[results["method"].isin(["chosen", rival])], against=rival)
    by_table = ratios(results, "random").loc["chosen"]
    kinds = ["quantity" if is_regression(name, args.data) else "classes" for name in by_table.index]
    print(np.exp(np.log(by_table).groupby(kinds).mean()).round(3))


def labels_for(error: float, sizes: list[int], errors: list[float]) -> float:
    """Where the errors of random labels first fall to `error`, between logarithms of both."""
    errors = np.minimum.accumulate(errors)
    logs = np.interp(-np.log(error), -np.log(errors), np.log(sizes), -np.inf, np.inf)
    return float(np.exp(logs))


def worth(args) -> None:
    """How many random labels do as well. 0 is fewer than 400, and inf more than were tried."""
    found = {}
    for table in args.tables:
        errors = run(args, ["chosen", "random"], tables=[table]).groupby("method")["error"].mean()
        sizes, curve = [N_LABELS], [errors["random"]]
        for size in MORE_LABELS:
            if curve[-1] > errors["chosen"] and 1.3 * size < len(load_table(table, args.data)[1]):
                sizes.append(size)
                curve.append(run(args, ["random"], size, "frozen", tables=[table])["error"].mean())
        found[table] = labels_for(errors["chosen"], sizes, curve), sizes[-1]
    found = pd.DataFrame(found, ["worth", "most tried"]).T.round(-1)
    of_classes = [not is_regression(table, args.data) for table in found.index]
    print(found, f"\nmedian for classes: {found['worth'][of_classes].median()}")


def first(args) -> None:
    """The first batch, chosen without labels."""
    report(run(args, ["chosen", "random"], BATCH, "warm"), against="random")


def wrong(args) -> None:
    """A tenth of the labels are wrong; those of the test rows are right."""
    report(run(args, ["chosen", "random"], fit="warm", wrong=0.1), against="random")


def warm(args) -> None:
    """What a warm refit loses against a cold fit."""
    both = [run(args, ["random"], fit=fit).assign(method=fit) for fit in ("cold", "warm")]
    report(pd.concat(both), against="cold")


def positives_found(folder, results, table, seed) -> dict:
    """The rarest class is thinned to 1% of the rows, and stands against all others."""
    task = few_labels(table, folder, seed)
    rows, answers = everything(task)
    is_positive = answers == np.bincount(answers).argmin()
    kept = ~is_positive | (is_positive.cumsum() <= (~is_positive).sum() / 99)
    kept = np.random.default_rng(seed).permutation(np.flatnonzero(kept))
    task = replace(task, X=rows[:0], y=answers[:0], pool=rows.iloc[kept])
    task = replace(task, pool_labels=is_positive[kept].astype(int))
    model = predictor(task, memory=results / "cache")
    found, with_find = (chosen(task, N_LABELS, model, find).y.sum() for find in (None, 1))
    return {"found": found, "with find": with_find, "at random": N_LABELS * task.pool_labels.mean()}


def rare(args) -> None:
    """Positives among 400 chosen rows, where 1% of all are, without and with `find`."""
    tables = [table for table in args.tables if not is_regression(table, args.data)]
    cases = [{"table": table, "seed": seed} for seed in range(args.seeds) for table in tables]
    measuring = partial(positives_found, args.data, args.results)
    results = run_all(measuring, cases, args.results / "labeling_rare.json", args.jobs)
    means = results.groupby("table")[["found", "with find", "at random"]].mean()
    print(means.assign(ratio=means["found"] / means["at random"]).round(1))


def seconds_of(call, *args, **kwargs):
    start = process_time()
    result = call(*args, **kwargs)
    return process_time() - start, result


def seconds(args) -> None:
    """CPU seconds of a cold fit on 400 labels, and of the round that leads from 300 to 400."""
    task = few_labels(args.tables[0], args.data, seed=0)
    table, answers = everything(task)
    labels = np.where(np.arange(len(table)) < N_LABELS - BATCH, answers, np.nan)
    model = predictor(task, warm_start=True).fit(table, labels)
    choosing, picked = seconds_of(rows_to_label, model, table, labels, n_rows=BATCH)
    labels[picked] = answers[picked]
    refit, cold = (seconds_of(each.fit, table, labels)[0] for each in (model, predictor(task)))
    print(f"choosing {choosing:.1f} s, warm refit {refit:.1f} s, cold fit {cold:.1f} s")
    print(f"a round takes {(choosing + refit) / cold:.2f} of a cold fit")


def choose_from(path: str, place: str) -> None:
    """Run in a process of its own, whose peak memory is then that of this choice."""
    labels = pd.read_parquet(f"{path}.labels")["y"]
    X = path if place == "disk" else pd.read_parquet(path)
    labels = labels if place == "disk" else labels.reindex(X.index)
    model = (PretrainedRegressor if labels.dropna().mod(1).any() else PretrainedClassifier)()
    taken, _ = seconds_of(rows_to_label, model, X, labels, n_rows=BATCH, random_state=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{taken:.1f} s, {peak / (1e9 if sys.platform == 'darwin' else 1e6):.2f} GB")


def million(args) -> None:
    """CPU seconds and peak memory to choose from rows of a table, drawn again and jittered."""
    X, y = load_table(args.tables[0], args.data)
    rng, numbers = np.random.default_rng(0), X.select_dtypes("number").columns
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in (40_000, 1_000_000):
            drawn, path = rng.integers(len(X), size=n_rows), f"{folder}/{n_rows}"
            table = X.iloc[drawn].reset_index(drop=True)
            table[numbers] = table[numbers] * rng.normal(1, 0.01, (n_rows, len(numbers)))
            table.to_parquet(path)
            pd.DataFrame({"y": y[drawn[: N_LABELS - BATCH]]}).to_parquet(f"{path}.labels")
            del table
            for place in ("memory", "disk"):
                print(f"{n_rows:,} rows in {place}: ", end="", flush=True)
                code = f"from benchmarks.labeling import *; choose_from({path!r}, {place!r})"
                subprocess.run([sys.executable, "-c", code], check=True)


def plot(args) -> None:
    """Error against labels, written to labeling.png among the results."""
    from matplotlib.figure import Figure

    names = {
        "chosen": "rows_to_label",
        "random": "random rows",
        "margin-lightgbm": "LightGBM, margin sampling",
    }
    sizes = range(BATCH, N_LABELS + 1, BATCH)
    results = pd.concat(run(args, list(names), size, "warm") for size in sizes)
    errors = results.groupby(["table", "method", "n_labels"])["error"].mean()
    figure = Figure((3.3 * len(args.tables), 3.3), layout="constrained")
    panels = figure.subplots(1, len(args.tables), squeeze=False)[0]
    for table, axes in zip(args.tables, panels, strict=True):
        for (method, name), style in zip(names.items(), ["o-", "s--", "^:"], strict=True):
            axes.plot(errors[table, method], style, label=name)
        axes.set(title=table, xlabel="labels", xticks=sizes)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("error on random test rows")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    figure.savefig(args.results / "labeling.png", dpi=100)


STUDIES = {
    each.__name__: each
    for each in (rounds, worth, first, wrong, warm, rare, seconds, million, plot)
}


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=3)
    summaries = " ".join(f"{name}: {each.__doc__}" for name, each in STUDIES.items())
    parser.add_argument("study", choices=STUDIES, help=summaries.replace("%", "%%"))
    parser.add_argument("--tables", nargs="+")
    args = parser.parse_args(argv)
    args.tables = args.tables or table_names(args.data)
    STUDIES[args.study](args)


if __name__ == "__main__":
    main()
