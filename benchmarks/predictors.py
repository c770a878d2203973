"""PretrainedClassifier and PretrainedRegressor beside their rivals, and whether their claims hold.

One default fit on each split, the method "pretrained", gives every figure in claims.py. Other
methods give only their scores. Several processes may share the results, each with its own tables.
"""

import math
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import process_time
from unittest.mock import patch

import pandas as pd
from sklearn.frozen import FrozenEstimator

from tabular_pretrain import LabelsUnlikePoolWarning, MCLTransformer
from tabular_pretrain.learn.teachers import TEACHERS

from . import claims, rivals
from .models import model_file, predictor, usual_name
from .ratios import report
from .runs import make_parser, run_all
from .scoring import scores_with_outage
from .tables import SETTINGS, Task, labeled_in, table_names, training_only_columns


def fit_and_score(task: Task, **parameters) -> tuple[object, dict]:
    """Return the fitted predictor, and its scores with the CPU seconds of the fit."""
    start = process_time()
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = predictor(task, **parameters).fit(task.X, task.y, X_unlabeled=task.pool)
    seconds = process_time() - start
    warned = any(each.category is LabelsUnlikePoolWarning for each in caught)
    return model, scores_with_outage(model, task) | {"seconds": seconds, "warns": float(warned)}


def ours(task: Task, **parameters) -> dict:
    return fit_and_score(task, **parameters)[1]


def with_claims(task: Task, checks: list[str], file: Path | None) -> dict:
    model, found = fit_and_score(task)
    if file:
        model.save(file)
    found["misleads"] = float(claims.misleads(model, task, found["loss"], found["warns"]))
    found |= claims.coverage(model, task)
    for name in checks:
        found |= claims.check(name, model, task)
    return found


def without_pool(task: Task, **parameters) -> dict:
    return ours(replace(task, pool=None), **parameters)


def without_teacher(name: str, task: Task) -> dict:
    with patch.dict(TEACHERS):  # a list of the others would be refused if one did not suit
        del TEACHERS[name]
        return ours(task)


def pool_for_pretraining_only(task: Task) -> dict:
    transformer = MCLTransformer(random_state=task.seed).fit(task.X, X_unlabeled=task.pool)
    return without_pool(task, transformer=FrozenEstimator(transformer))


def with_training_only(task: Task) -> dict:
    return ours(task, training_only_features=list(task.X.columns.drop(task.X_test.columns)))


def autogluon_with_mcl(task: Task) -> dict:
    from tabular_pretrain_autogluon import MCLModel

    return rivals.autogluon(task, [MCLModel], unlabeled_data=task.pool, raise_on_model_failure=True)


METHODS = {
    "pretrained": with_claims,
    "lightgbm": rivals.lightgbm,
    "catboost": rivals.catboost,
    "autogluon": rivals.autogluon,
    "skrub-lightgbm": rivals.skrub_lightgbm,
    "tfidf-linear": rivals.tfidf_linear,
    "autogluon-with-mcl": autogluon_with_mcl,
    "training-only": with_training_only,
    "language-model": partial(ours, text_encoder="sentence-transformers/all-MiniLM-L6-v2"),
    "with-tabicl": partial(ours, teachers=["auto", "tabicl"]),
    **{f"max-time-{seconds}": partial(ours, max_time=seconds) for seconds in (0.5, 4, 30)},
    # Each of the rest leaves out one part.
    "no-pool": without_pool,
    "pool-for-pretraining-only": pool_for_pretraining_only,
    "untrained": partial(ours, transformer=MCLTransformer(max_steps=1, learning_rate=1e-9)),
    "text-unread": partial(ours, text_features=[]),
    **{f"no-{name}": partial(without_teacher, name) for name in TEACHERS},
}


def measure(args, table: str, seed: int, method: str) -> dict:
    task = labeled_in(args.setting, table, args.data, seed)
    if len(set(task.y)) < 2:  # a few labels can miss a rare class, and then no method can be fitted
        return {"error": math.nan, "loss": math.nan}
    late = training_only_columns(table, args.data)
    if method == "training-only":
        task = task.without(late, ["X_test", "X_outage"])
    else:
        task = task.without(late)
    run, start = METHODS[method], process_time()
    if method == "pretrained":
        # labeling.py compares chosen rows with this same fit.
        is_shared = args.setting == "usual" and not late
        file = model_file(args.results, usual_name(table, task)) if is_shared else None
        run = partial(run, checks=[x for x in claims.CHECKS if x not in args.skip], file=file)
    with warnings.catch_warnings(action="ignore"):
        found = run(task)
    seconds = process_time() - start
    return {"seconds": seconds, "seconds in all": seconds} | found


def with_distilled(results: pd.DataFrame) -> pd.DataFrame:
    """Add the scores of the distilled clones as a method of their own."""
    names = {"distill: error": "error", "distill: loss": "loss"}
    clones = results.reindex(columns=["table", "seed", *names]).rename(columns=names).dropna()
    if clones.empty:
        return results
    return pd.concat([results, clones.assign(method="distilled")], ignore_index=True)


def report_all(results: pd.DataFrame, methods: list[str], against: list[str]) -> None:
    results = with_distilled(results)
    for rival in against:
        rows = results[results["method"].isin([rival, "distilled", *methods])]
        report(rows, rival)
        if "outage error" in rows:
            report(rows, rival, ["outage error"])
    for method in methods:
        rows = results[results["method"] == method].dropna(axis=1, how="all")
        scores = [name for name in rows if name.endswith(("error", ": loss")) or name == "loss"]
        figures = rows.drop(columns=["method", "table", "seed", *scores])
        summary = figures.agg(["mean", "median", "min", "max", "sum", "count"]).T
        print(f"\n{method}, over the splits:", summary.round(3).to_string(), sep="\n")


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=3)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["pretrained"])
    parser.add_argument(
        "--against",
        nargs="*",
        choices=METHODS,
        help="rivals to run; by default LightGBM and CatBoost, or none with --recorded",
    )
    parser.add_argument(
        "--recorded",
        type=Path,
        help="a CSV of rivals' scores on the same splits, with the columns method, table, seed, "
        "error and loss, and perhaps 'outage error'",
    )
    parser.add_argument("--setting", choices=SETTINGS, default="usual")
    parser.add_argument("--skip", nargs="+", choices=claims.CHECKS, default=[])
    parser.add_argument("--tables", nargs="+")
    args = parser.parse_args(argv)
    if args.against is None:
        args.against = [] if args.recorded else ["lightgbm", "catboost"]
    methods = list(dict.fromkeys(args.against + args.methods))
    # Every table gets its first split first, so that a run that is cut short can be read.
    cases = [
        {"table": table, "seed": seed, "method": method}
        for seed in range(args.seeds)
        for table in args.tables or table_names(args.data)
        for method in methods
    ]
    file = args.results / f"predictors-{Path(args.data).name}-{args.setting}.json"
    results = run_all(partial(measure, args), cases, file, args.jobs)
    if args.recorded:
        recorded = pd.read_csv(args.recorded).query("method not in @methods")
        args.against += recorded["method"].unique().tolist()
        results = pd.concat([results, recorded], ignore_index=True)
    report_all(results, args.methods, args.against)


if __name__ == "__main__":
    main()
