"""The predictors with 2% positives, and with a pool from another part of the population."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.metrics import average_precision_score

from tabular_pretrain import PretrainedClassifier

from . import rivals
from .predictors import ours, without_pool
from .ratios import report
from .runs import make_parser, run_all
from .scoring import plain_encoder
from .tables import Task, few_labels, load_table, make_task, table_names

RARE_SHARE = 0.02


def rare_positives(table, folder, seed) -> Task:
    """The second most frequent class against the rest, thinned to 2%: 8 of the 400 labels."""
    X, classes = load_table(table, folder)
    y = (classes == np.bincount(classes).argsort()[-2]).astype(int)
    rng = np.random.default_rng(seed)
    parts = []
    for label, share in enumerate([1 - RARE_SHARE, RARE_SHARE]):
        n_rows = min((y == 0).sum(), 45_000)
        ends = np.round(share * np.array([400, 400 + n_rows // 3, n_rows])).astype(int)
        parts.append(np.split(rng.permutation(np.flatnonzero(y == label)), ends)[:3])
    labeled, test, pool = (rng.permutation(np.r_[pair]) for pair in zip(*parts, strict=True))
    return make_task(X, y, labeled, pool, test, seed)


def shifted_pool(table, folder, seed) -> Task:
    """The pool keeps only its top third along the first principal component."""
    task = few_labels(table, folder, seed)
    columns = plain_encoder().fit_transform(task.pool)
    position = columns @ np.linalg.eigh(np.cov(columns.T))[1][:, -1]
    return replace(task, pool=task.pool[position > np.quantile(position, 2 / 3)])


def precision(model, X, y) -> dict:
    return {"average_precision": average_precision_score(y, model.predict_proba(X)[:, 1])}


def measure_rare(folder, table, seed, method) -> dict:
    task = rare_positives(table, folder, seed)
    if method == "lightgbm":
        return rivals.lightgbm(task, score=precision)
    model = PretrainedClassifier(random_state=seed).fit(task.X, task.y, X_unlabeled=task.pool)
    return precision(model, task.X_test, task.y_test)


def measure_shift(folder, table, seed, method) -> dict:
    return (without_pool if method == "no-pool" else ours)(shifted_pool(table, folder, seed))


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=1)
    parser.add_argument("study", choices=["rare", "shift"])
    parser.add_argument("--tables", nargs="+")
    args = parser.parse_args(argv)
    tables = args.tables or table_names(args.data)
    measure, rival = measure_shift, "no-pool"
    if args.study == "rare":
        measure, rival = measure_rare, "lightgbm"
        tables = [name for name in tables if load_table(name, args.data)[1].dtype.kind != "f"]
    cases = [
        {"table": table, "seed": seed, "method": method}
        for table in tables
        for seed in range(args.seeds)
        for method in (rival, "pretrained")
    ]
    file = args.results / f"{args.study}.json"
    results = run_all(partial(measure, args.data), cases, file, args.jobs)
    if args.study == "shift":
        report(results, against=rival)
    else:
        by_table = results.pivot_table("average_precision", "table", "method", margins=True)
        print(by_table[[rival, "pretrained"]].round(3).to_string())


if __name__ == "__main__":
    main()
