"""How often ordinary rows, and spoiled ones, draw a warning or a mark from check_rows."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

from tabular_pretrain import DAETransformer

from .runs import make_parser, run_all
from .tables import few_labels, table_names

SIZES, N_BATCHES = (1, 5, 10, 25, 100, 1000), 40


def warns(fitted, rows) -> bool:
    front_end = fitted._front_end
    with warnings.catch_warnings(record=True, action="always") as caught:
        front_end.read(rows, "it")
    return bool(caught)


def spoiled(column: pd.Series) -> dict[str, pd.Series]:
    if column.dtype.kind in "iuf":
        changes = {"times 1000": column * 1000.0, "over 1000": column / 1000, "-999": -999.0}
    else:
        changes = {"respelled": column.astype(str) + "x"}
    return changes | {"emptied": None}


def measure(folder, table, seed, with_pool) -> dict:
    task, rng = few_labels(table, folder, seed), np.random.default_rng(seed)
    fitted = DAETransformer(max_steps=1, hidden_layer_sizes=(4,), passthrough=False)
    fitted.fit(task.X, X_unlabeled=task.pool if with_pool else None)
    test, in_order = task.X_test, task.X_test.sort_index()
    result = {"rows marked": fitted.check_rows(test).any(axis=1).mean()}
    for size in SIZES:
        starts = rng.integers(max(len(test) - size, 1), size=N_BATCHES if size < 1000 else 5)
        for order, rows in (("random", test), ("file's order", in_order)):
            alarms = [warns(fitted, rows[start : start + size]) for start in starts]
            result[f"{order}, {size} rows"] = np.mean(alarms)

    report, rows, found = fitted.column_report_, test[:100], {}
    used = report.index[report["read_as"].str.match("number$|category")]
    for name in rng.permutation(used)[:10]:
        for fault, column in spoiled(rows[name]).items():
            changed = rows.assign(**{name: column})
            found.setdefault(f"warned: {fault}", []).append(warns(fitted, changed))
            if fault in ("-999", "respelled", "emptied"):
                marks = fitted.check_rows(changed[:5])[name]
                found.setdefault(f"marked: {fault}", []).append(marks.mean())
    return result | {name: np.mean(each) for name, each in found.items()}


def main(argv=None) -> None:
    args = make_parser(__doc__, n_seeds=1).parse_args(argv)
    cases = [
        {"table": table, "seed": seed, "with_pool": with_pool}
        for table in table_names(args.data)
        for seed in range(args.seeds)
        for with_pool in (True, False)
    ]
    results = run_all(partial(measure, args.data), cases, args.results / "alarms.json", args.jobs)
    print(
        results.drop(columns=["table", "seed"]).groupby("with_pool").mean().T.round(4).to_string()
    )


if __name__ == "__main__":
    main()
