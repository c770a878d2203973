"""The predictors with other labels, and with gaps: their error, and whether their claims hold."""

import warnings
from functools import partial
from time import process_time

import numpy as np
from scipy.stats import gmean

from tabular_pretrain import LabelsUnlikePoolWarning, PretrainedClassifier, PretrainedRegressor

from . import rivals
from .runs import make_parser, run_all
from .scoring import scores
from .tables import SETTINGS, labeled_in, table_names

COVERAGE = 0.9
TOLERANCE = 1.1  # a fit misleads if, without a warning, its loss is this far above its interval


def is_covered(model, X, y) -> np.ndarray:
    if hasattr(model, "classes_"):
        sets = model.predict_set(X, coverage=COVERAGE)
        return (sets & (model.classes_ == y[:, None])).any(axis=1)
    low, high = model.predict_interval(X, coverage=COVERAGE).T
    return (low <= y) & (y <= high)


def measure(folder, with_catboost, table, seed, setting) -> dict:
    task, start = labeled_in(setting, table, folder, seed), process_time()
    model = (PretrainedRegressor if task.is_regression else PretrainedClassifier)(random_state=seed)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(task.X, task.y, X_unlabeled=task.pool)
        seconds = process_time() - start
        found = scores(model, task.X_test, task.y_test)
        covered = is_covered(model, task.X_test, task.y_test)
        is_like = model.is_like_labeled(task.X_test)
    warned = any(each.category is LabelsUnlikePoolWarning for each in caught)
    high = model.held_out_scores_.loc["rmse" if task.is_regression else "log_loss", "high"]
    return found | {
        "catboost": rivals.catboost(task)["error"] if with_catboost else np.nan,
        "seconds": seconds,
        "warns": float(warned),
        "misleads": float(not warned and found["loss"] > TOLERANCE * high),
        "like the labelled": is_like.mean(),
        "coverage": covered.mean(),
        "coverage of the like": covered[is_like].mean(),
    }


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=1)
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--alone", action="store_true", help="without CatBoost")
    args = parser.parse_args(argv)
    cases = [
        {"table": table, "seed": seed, "setting": setting}
        for setting in args.settings
        for table in args.tables or table_names(args.data)
        for seed in range(args.seeds)
    ]
    file = args.results / f"settings{'-alone' * args.alone}.json"
    results = run_all(partial(measure, args.data, not args.alone), cases, file, args.jobs)
    for setting, rows in results.groupby("setting", sort=False):
        tables = rows.drop(columns=["setting", "seed"]).groupby("table").mean()
        summary = tables.drop(columns=["error", "loss", "catboost"])
        print(f"\n{setting}")
        if not args.alone:
            summary["against CatBoost"] = tables["error"] / tables["catboost"]
            print(f"{gmean(summary['against CatBoost']):.2f} of CatBoost's error")
        print(summary.agg(["mean", "median", "min", "max"]).T.round(2).to_string())


if __name__ == "__main__":
    main()
