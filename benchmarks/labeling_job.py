"""Counting, accepting and reviewing, beside ppi_py, MAPIE and cleanlab.

Run it in an environment with benchmarks/peers.txt, or with --alone. The study "parquet" measures
memory, on a synthetic table.
"""

import tempfile
import time
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.model_selection import KFold

from tabular_pretrain import PretrainedClassifier, auto_label, estimate_mean, labels_to_review, load

from .labeling import chosen_model, everything
from .models import kept_model, usual_model
from .parquet_pool import N_CLASSES, rows_of
from .rivals import make_lightgbm
from .runs import make_parser, run_all
from .scoring import plain_encoder
from .speed import in_fresh_process, peak_megabytes
from .tables import Task, labeled_in, table_names

STUDIES = ["usual", "few", "biased", "one-part", "chosen", "wrong"]
ACCURACY, N_REVIEWED, N_FOLDS = 0.95, 40, 5
N_SAMPLED, N_SAMPLES, N_TO_SAMPLE_FROM = 100, 10, 8000


def held(found: pd.DataFrame, truth: np.ndarray, keys: np.ndarray | None = None) -> pd.Series:
    """For each row of `found`, whether its interval holds the true value."""
    is_quantity, values = truth.dtype.kind == "f", pd.Series(truth)
    if keys is None:
        true = [truth.mean()] if is_quantity else values.value_counts(normalize=True)
    else:
        groups = values.groupby(keys)
        true = groups.mean() if is_quantity else groups.value_counts(normalize=True)
    true = pd.Series(true, found.index).fillna(0)
    return true.between(found["low"] - 1e-9, found["high"] + 1e-9)


def main_row(task: Task):
    return "mean" if task.is_regression else np.bincount(task.y).argmax()


def column_to_count_by(X: pd.DataFrame) -> str:
    """The one without missing values whose number of values is nearest ten."""
    counts = X.loc[:, X.notna().all()].nunique()
    return np.log(counts / 10).abs().idxmin()


def acceptance(model, X, truth, accepted: np.ndarray, name: str) -> dict:
    """Whether the accepted rows keep the promise, and their share of what hindsight allows."""
    chances = model.predict_proba(X)
    is_right = model.classes_[chances.argmax(axis=1)] == truth
    so_far = is_right[np.argsort(-chances.max(axis=1))].cumsum() / np.arange(1, len(X) + 1)
    most = np.flatnonzero(so_far >= ACCURACY).max(initial=0) + 1
    return {
        f"{name}: holds": float(not accepted.any() or is_right[accepted].mean() >= ACCURACY),
        f"{name}: of hindsight": accepted.sum() / most,
    }


def lightgbm_folds(task: Task, with_pool: bool) -> tuple[np.ndarray, np.ndarray]:
    """Held-out means of the labelled rows, (n, width); and each fold's for the pool."""
    encoder = plain_encoder().fit(everything(task)[0])
    X, pool = encoder.transform(task.X), encoder.transform(task.pool[: None if with_pool else 1])
    width = 1 if task.is_regression else everything(task)[1].max() + 1

    def means(model, rows):
        if task.is_regression:
            return model.predict(rows)[:, None]
        return model.predict_proba(rows) @ np.eye(width)[model.classes_]

    held_out, of_pool = np.zeros((len(X), width)), []
    for train, test in KFold(N_FOLDS, shuffle=True, random_state=task.seed).split(X):
        model = make_lightgbm(task).fit(X[train], task.y[train])
        held_out[test] = means(model, X[test])
        of_pool.append(means(model, pool))
    return held_out, np.stack(of_pool, axis=1)


def width_by_ppi_py(task: Task) -> float:
    from ppi_py import crossppi_mean_ci

    held_out, of_pool = lightgbm_folds(task, with_pool=True)
    at = 0 if task.is_regression else main_row(task)
    y = task.y if task.is_regression else (task.y == at) * 1.0
    return float(np.ptp(crossppi_mean_ci(y, held_out[:, at], of_pool[..., at], alpha=0.05)))


def accepted_by_mapie(model, task: Task) -> np.ndarray:
    """Its control of precision, in calling our model's held-out predictions right."""
    from mapie.risk_control import BinaryClassificationController

    def sureness(chances):
        return np.c_[1 - chances.max(axis=1), chances.max(axis=1)]

    # The model was loaded, so it has the held-out confidences only in its summary.
    by_class = model._fitted.evaluation.summaries[0].by_class
    right = np.concatenate([each.right.scores for each in by_class])
    confidences = np.concatenate([right, *(each.wrong.scores for each in by_class)])
    controller = BinaryClassificationController(sureness, "precision", ACCURACY, 0.9)
    controller.calibrate(confidences[:, None], (np.arange(len(confidences)) < len(right)) * 1)
    if controller.best_predict_param is None:
        return np.zeros(len(task.pool), bool)
    return controller.predict(model.predict_proba(task.pool)) == 1


def doubted_by_cleanlab(task: Task) -> np.ndarray:
    from cleanlab.rank import get_label_quality_scores
    from cleanlab.regression.rank import get_label_quality_scores as of_quantities

    held_out, _ = lightgbm_folds(task, with_pool=False)
    if task.is_regression:
        return of_quantities(task.y, held_out[:, 0]).argsort()[:N_REVIEWED]
    return get_label_quality_scores(task.y, held_out).argsort()[:N_REVIEWED]


def from_the_fit(model, task: Task, X, truth, with_peers: bool) -> dict:
    """Without y. A call that refuses gives no other figure."""
    found, row = {"mean: refuses": 1.0}, main_row(task)
    with suppress(ValueError):
        means, by = estimate_mean(model, X), column_to_count_by(X)
        width, holds = means.loc[row, "high"] - means.loc[row, "low"], held(means, truth)
        labels = task.y if task.is_regression else task.y == row
        found = {
            "mean: refuses": 0.0,
            "mean: holds": float(holds[row]),
            "mean: holds, every class": holds.mean(),
            "mean: width against labels": width / (2 * 1.96 * labels.std() / len(labels) ** 0.5),
        }
        if with_peers:
            found["mean: width against ppi_py"] = width / width_by_ppi_py(task)
        by_group = held(estimate_mean(model, X, by=by), truth, X[by].to_numpy())
        found["mean: holds by group"] = by_group.mean()
    if task.is_regression:
        return found
    found["accept: refuses"] = 1.0
    with suppress(ValueError):
        accepted = auto_label(model, X, accuracy=ACCURACY, max_rare_lost=1).notna().to_numpy()
        found |= {"accept: refuses": 0.0} | acceptance(model, X, truth, accepted, "accept")
    if with_peers:
        found |= acceptance(model, X, truth, accepted_by_mapie(model, task), "MAPIE")
    return found


def from_samples(model, task: Task, X, truth) -> dict:
    """With random rows as y."""
    rng, by, found = np.random.default_rng(task.seed), column_to_count_by(X), []
    X, truth = X[-N_TO_SAMPLE_FROM:], truth[-N_TO_SAMPLE_FROM:]
    for _ in range(N_SAMPLES):
        y = np.where(rng.permutation(len(X)) < N_SAMPLED, truth, np.nan)
        holds = held(estimate_mean(model, X, y), truth)
        by_group = held(estimate_mean(model, X, y, by=by), truth, X[by].to_numpy())
        found.append({"with y: holds": holds.mean(), "with y: holds by group": by_group.mean()})
        if not task.is_regression:
            accepted = (
                auto_label(model, X, y, accuracy=ACCURACY, max_rare_lost=1).notna().to_numpy()
            )
            found[-1] |= acceptance(model, X, truth, accepted, "accept with y")
    return pd.DataFrame(found).mean().to_dict()


def coverage_of_classes(model, task: Task) -> dict:
    """Of those with 20 labels or more."""
    sets = model.predict_set(task.X_test, per_class=True)
    shares = [
        sets[task.y_test == name, number].mean()
        for number, name in enumerate(model.classes_)
        if (task.y == name).sum() >= 20
    ]
    return {"coverages": shares}


def with_a_tenth_wrong(task: Task) -> Task:
    """A wrong label is another class, or another row's quantity."""
    rng, y = np.random.default_rng(task.seed), task.y.copy()
    rows = rng.choice(len(y), len(y) // 10, replace=False)
    if task.is_regression:
        y[rows] = rng.choice(task.pool_labels, len(rows))
    else:
        n_classes = everything(task)[1].max() + 1
        y[rows] = (y[rows] + rng.integers(1, n_classes, len(rows))) % n_classes
    return replace(task, y=y)


def review(results: Path, table: str, task: Task, with_peers: bool) -> dict:
    spoiled = with_a_tenth_wrong(task)
    model = kept_model(results, f"{table}_{task.seed}_wrong", lambda: spoiled)
    is_wrong = spoiled.y != task.y
    first = labels_to_review(model, spoiled.X, spoiled.y, n_rows=N_REVIEWED).index
    found = {"wrong labels": is_wrong.sum(), "found": is_wrong[first].sum()}
    if with_peers:
        found["found by cleanlab"] = theirs = is_wrong[doubted_by_cleanlab(spoiled)].sum()
        found |= {"more": float(found["found"] > theirs), "fewer": float(found["found"] < theirs)}
    return found


def measure(folder, results, with_peers, table, seed, study) -> dict:
    task = labeled_in("usual" if study in ("chosen", "wrong") else study, table, folder, seed)
    X, truth = task.pool, task.pool_labels
    with warnings.catch_warnings(action="ignore"):
        if study == "wrong":
            return review(results, table, task, with_peers)
        if study in ("usual", "few"):
            model = usual_model(results, table, task)
            found = from_the_fit(model, task, X, truth, with_peers and study == "usual")
            return found if task.is_regression else found | coverage_of_classes(model, task)
        if study == "chosen":
            model, (X, truth) = chosen_model(results, table, task), everything(task)
        else:
            model = kept_model(results, f"{table}_{seed}_{study}", lambda: task)
        return from_the_fit(model, task, X, truth, False) | from_samples(model, task, X, truth)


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
    parser.add_argument("--studies", nargs="+", choices=[*STUDIES, "parquet"], default=STUDIES)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the Parquet table")
    parser.add_argument("--alone", action="store_true", help="without the peers")
    args = parser.parse_args(argv)
    for study in args.studies:
        if study == "parquet":
            with tempfile.TemporaryDirectory() as name:
                in_fresh_process(write_table, Path(name), args.rows)
                for job in ("estimate_mean", "auto_label", "labels_to_review"):
                    print(in_fresh_process(on_parquet, Path(name), args.rows, job), flush=True)
            continue
        cases = [
            {"table": table, "seed": seed, "study": study}
            for table in args.tables or table_names(args.data)
            for seed in range(args.seeds)
        ]
        file = args.results / f"labeling_job-{study}{'-alone' * args.alone}.json"
        rows = run_all(
            partial(measure, args.data, args.results, not args.alone), cases, file, args.jobs
        )
        tables = rows.drop(columns="seed").groupby("table").mean(numeric_only=True)
        print(f"\n{study}, over tables")
        print(tables.agg(["mean", "median", "min", "max", "count"]).T.round(3).to_string())
        if "coverages" in rows and len(shares := rows["coverages"].explode().dropna()):
            print(f"{len(shares)} classes: coverage {shares.mean():.3f}", end=", ")
            print(f"{(shares < 0.8).mean():.1%} of them under 0.8")


if __name__ == "__main__":
    main()
