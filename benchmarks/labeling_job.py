"""Finding wrong labels, beside cleanlab; and the memory that the labelling calls take on Parquet.

cleanlab is in benchmarks/peers.txt. Pass --alone to do without it.
"""

import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.model_selection import KFold, cross_val_predict

from tabular_pretrain import PretrainedClassifier, auto_label, estimate_mean, labels_to_review, load

from .models import kept_model
from .parquet_pool import N_CLASSES, rows_of
from .rivals import make_lightgbm
from .runs import make_parser, run_all
from .scoring import plain_features
from .speed import in_fresh_process, peak_megabytes
from .tables import Task, few_labels, table_names

N_REVIEWED, N_FOLDS = 40, 5


def doubted_by_cleanlab(task: Task) -> np.ndarray:
    from cleanlab.rank import get_label_quality_scores
    from cleanlab.regression.rank import get_label_quality_scores as of_quantities

    held_out = partial(
        cross_val_predict,
        make_lightgbm(task),
        plain_features(task)[0],
        task.y,
        cv=KFold(N_FOLDS, shuffle=True, random_state=task.seed),
    )
    if task.is_regression:
        return of_quantities(task.y, held_out()).argsort()[:N_REVIEWED]
    codes = np.unique(task.y, return_inverse=True)[1]
    return get_label_quality_scores(codes, held_out(method="predict_proba")).argsort()[:N_REVIEWED]


def with_a_tenth_wrong(task: Task) -> Task:
    """A wrong label is another class, or another row's quantity."""
    rng, y = np.random.default_rng(task.seed), task.y.copy()
    rows = rng.choice(len(y), len(y) // 10, replace=False)
    if task.is_regression:
        y[rows] = rng.choice(task.pool_labels, len(rows))
    else:
        n_classes = max(task.y.max(), task.pool_labels.max()) + 1
        y[rows] = (y[rows] + rng.integers(1, n_classes, len(rows))) % n_classes
    return replace(task, y=y)


def review(data, results: Path, with_peers: bool, table: str, seed: int) -> dict:
    task = few_labels(table, data, seed)
    spoiled = with_a_tenth_wrong(task)
    model = kept_model(results, f"{table}_{task.seed}_wrong", lambda: spoiled)
    is_wrong = spoiled.y != task.y
    first = labels_to_review(model, spoiled.X, spoiled.y, n_rows=N_REVIEWED).index
    found = {"wrong labels": is_wrong.sum(), "found": is_wrong[first].sum()}
    if with_peers:
        found["found by cleanlab"] = theirs = is_wrong[doubted_by_cleanlab(spoiled)].sum()
        found |= {"more": float(found["found"] > theirs), "fewer": float(found["found"] < theirs)}
    return found


def write_table(folder: Path, n_rows: int) -> None:
    """One file, in pyarrow's row groups of a million; and a model."""
    y = np.arange(400) % N_CLASSES
    X, pool = rows_of(y, 0), rows_of(np.arange(10_000) % N_CLASSES, 1)
    PretrainedClassifier(random_state=0).fit(X, y, X_unlabeled=pool).save(folder / "model")
    with pq.ParquetWriter(folder / "table.parquet", pa.table(X).schema) as file:
        for start in range(0, n_rows, 2**20):
            classes = np.arange(start, min(start + 2**20, n_rows)) % N_CLASSES
            file.write_table(pa.table(rows_of(classes, 2 + start)))


def on_parquet(folder: Path, n_rows: int, job: str) -> str:
    model, path = load(folder / "model"), folder / "table.parquet"
    positions = np.random.default_rng(0).choice(n_rows, 1000, replace=False)
    y, start = pd.Series(positions % N_CLASSES, positions), time.perf_counter()
    {
        "estimate_mean": lambda: estimate_mean(model, path, by="x29"),
        "auto_label": lambda: auto_label(model, path),
        "labels_to_review": lambda: labels_to_review(model, path, y, n_rows=N_REVIEWED),
    }[job]()
    return f"{job}: {time.perf_counter() - start:.0f} s, {peak_megabytes():,.0f} MB"


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=3)
    parser.add_argument("study", choices=["review", "parquet"])
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the Parquet table")
    parser.add_argument("--alone", action="store_true", help="without cleanlab")
    args = parser.parse_args(argv)
    if args.study == "parquet":
        with tempfile.TemporaryDirectory() as name:
            in_fresh_process(write_table, Path(name), args.rows)
            for job in ("estimate_mean", "auto_label", "labels_to_review"):
                print(in_fresh_process(on_parquet, Path(name), args.rows, job), flush=True)
        return
    cases = [
        {"table": table, "seed": seed}
        for table in args.tables or table_names(args.data)
        for seed in range(args.seeds)
    ]
    file = args.results / f"review{'-alone' * args.alone}.json"
    rows = run_all(partial(review, args.data, args.results, not args.alone), cases, file, args.jobs)
    print(rows.drop(columns=["table", "seed"]).agg(["mean", "min", "max"]).T.round(2).to_string())


if __name__ == "__main__":
    main()
