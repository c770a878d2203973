"""Seconds of a default fit on one thread and on several, beside CatBoost. Use an idle machine."""

import warnings
from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from .models import predictor
from .rivals import catboost
from .runs import make_parser, run_all
from .tables import Task, few_labels, table_names


def seconds_of_fit(task: Task, n_threads: int, **parameters) -> float:
    before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        with threadpool_limits(n_threads), warnings.catch_warnings(action="ignore"):
            start = perf_counter()
            predictor(task, **parameters).fit(task.X, task.y, X_unlabeled=task.pool)
            return perf_counter() - start
    finally:
        torch.set_num_threads(before)


def measure(data, n_threads: int, table: str, seed: int) -> dict:
    """Time the three in turn, so that a change in the machine's speed affects them alike."""
    task, start = few_labels(table, data, seed), perf_counter()
    catboost(task)
    found = {"CatBoost": perf_counter() - start, "one thread": seconds_of_fit(task, 1)}
    return found | {"several threads": seconds_of_fit(task, n_threads)}


def summary(seconds: pd.DataFrame) -> pd.DataFrame:
    ratios = {
        "over CatBoost": seconds["one thread"] / seconds["CatBoost"],
        "gain from threads": seconds["one thread"] / seconds["several threads"],
    }
    figures = seconds.assign(**ratios)
    means = np.exp(np.log(figures).mean()).rename("geometric mean")
    return pd.concat([figures, figures.agg(["min", "median", "max"]), means.to_frame().T])


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=1)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tables", nargs="+")
    args = parser.parse_args(argv)
    tables = args.tables or table_names(args.data)
    # The first fit of a process also waits for imports.
    seconds_of_fit(few_labels(tables[0], args.data, 0), 1, max_time=1)
    cases = [{"table": table, "seed": seed} for table in tables for seed in range(args.seeds)]
    file = args.results / f"fit-time-{args.threads}.json"
    results = run_all(partial(measure, args.data, args.threads), cases, file, args.jobs)
    print(summary(results.drop(columns="seed").groupby("table").mean()).round(2).to_string())


if __name__ == "__main__":
    main()
