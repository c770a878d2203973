"""Held-out scores, intervals and sets against what the test rows show."""

from functools import partial

import numpy as np
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import cross_val_predict

from .labeling import chosen_model
from .models import usual_model
from .rivals import make_lightgbm
from .runs import make_parser, run_all
from .scoring import plain_features
from .settings import COVERAGE, is_covered
from .tables import few_labels, table_names


def constant_width(task) -> float:
    """Of conformal intervals around LightGBM, from five folds."""
    held_out = cross_val_predict(make_lightgbm(task), plain_features(task)[0], task.y)
    misses = np.sort(np.abs(held_out - task.y))
    return 2 * misses[int(np.ceil(COVERAGE * (len(misses) + 1))) - 1]


def measure(folder, results, table, seed, rows) -> dict:
    task = few_labels(table, folder, seed)
    model = (usual_model if rows == "random" else chosen_model)(results, table, task)
    X, y, width = task.X_test, task.y_test, np.nan
    if task.is_regression:
        loss = root_mean_squared_error(y, model.predict(X))
        width = np.diff(model.predict_interval(X, coverage=COVERAGE)).mean() / constant_width(task)
    else:
        is_known = np.isin(y, model.classes_)
        loss = log_loss(y[is_known], model.predict_proba(X[is_known]), labels=model.classes_)
    score, low, high, _ = model.held_out_scores_.loc["rmse" if task.is_regression else "log_loss"]
    return {
        "held out / test": score / loss,
        "interval holds": float(low <= loss <= high),
        "coverage": is_covered(model, X, y).mean(),
        "width / LightGBM's": width,
    }


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=3)
    parser.add_argument("--rows", choices=["random", "chosen"], default="random")
    parser.add_argument("--tables", nargs="+")
    args = parser.parse_args(argv)
    cases = [
        {"table": table, "seed": seed, "rows": args.rows}
        for table in args.tables or table_names(args.data)
        for seed in range(args.seeds)
    ]
    measuring = partial(measure, args.data, args.results)
    results = run_all(measuring, cases, args.results / "decisions.json", args.jobs)
    results = results.drop(columns=["seed", "rows"])
    means = {name: gmean if "/" in name else "mean" for name in results.columns[1:]}
    by_table = results.groupby("table").agg(means)
    by_table.loc["all"] = [
        gmean(column.dropna()) if "/" in name and column.count() else column.mean()
        for name, column in by_table.items()
    ]
    print(by_table.round(3).to_string())


if __name__ == "__main__":
    main()
