"""Repeat the experiments of both papers, and print our figures beside theirs."""

from functools import partial

import numpy as np
import pandas as pd

from . import cube, papers
from .runs import make_parser, run_all
from .tables import load_table, make_task

# Both tables are published with their test rows last.
N_OFFICIAL_TRAINING_ROWS = {"mnist": 60_000, "adult": 32_561}
WINE_QUALITY_RANGE = 6  # the thesis rescales the scores 3..9 to 0..1

# Part: its rows, its tables, and how many of the training rows are labelled.
PARTS = {
    "thesis": (papers.THESIS_ROWS, papers.THESIS_TABLES, lambda n_rows: 400),
    "sweep": (papers.SWEEP_ROWS, ("adult",), lambda n_rows: 400),
    "mixup": (papers.MIXUP_ROWS, papers.MIXUP_TABLES, lambda n_rows: n_rows // 10),
    "changes": (papers.CHANGE_ROWS, papers.MIXUP_TABLES, lambda n_rows: n_rows // 10),
}


def measure(folder, part, table, seed, method):
    rows, _, count_labeled = PARTS[part]
    X, y = load_table(table, folder)
    rng = np.random.default_rng(seed)
    if table in N_OFFICIAL_TRAINING_ROWS:
        train, test = np.split(np.arange(len(X)), [N_OFFICIAL_TRAINING_ROWS[table]])
    else:
        test, train = np.split(rng.permutation(len(X)), [len(X) // 4])
    labeled, unlabeled = np.split(rng.permutation(train), [count_labeled(len(train))])
    task = make_task(X, y, labeled, unlabeled, test, seed)
    error = rows[method][0](task)["error"]
    return {"score": error / WINE_QUALITY_RANGE if task.is_regression else 100 * (1 - error)}


def as_markdown(results: pd.DataFrame, rows: dict, tables: tuple[str, ...]) -> str:
    """Mean ± standard deviation over seeds, then the paper's figure in brackets."""
    scores = results.groupby(["method", "table"])["score"].agg(["mean", "std"])
    lines = [["method", *tables], ["---"] * (1 + len(tables))]
    for method, (_, published) in rows.items():
        lines.append([method])
        for table, figure in zip(tables, published, strict=True):
            mean, spread = scores.loc[method, table]
            digits = 4 if mean < 1 else 2
            theirs = "" if np.isnan(figure) else f" ({figure})"
            deviation = "" if np.isnan(spread) else f" ± {spread:.{digits}f}"  # one seed has none
            lines[-1].append(f"{mean:.{digits}f}{deviation}{theirs}")
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=3)
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, "cube"], default=[*PARTS, "cube"])
    parser.add_argument("--methods", nargs="+", help="the rows to run, by name; all by default")
    args = parser.parse_args(argv)
    for part in args.parts:
        print(f"\n## {part}\n", flush=True)
        if part == "cube":
            cube.run(args, copies=(1, 2, 3, 4))
            continue
        rows, tables, _ = PARTS[part]
        rows = {name: row for name, row in rows.items() if name in (args.methods or rows)}
        if not rows:
            continue
        cases = [
            {"table": table, "seed": seed, "method": method}
            for table in tables
            for seed in range(args.seeds)
            for method in rows
        ]
        file = args.results / f"{part}.json"
        results = run_all(partial(measure, args.data, part), cases, file, args.jobs)
        print(as_markdown(results, rows, tables), flush=True)


if __name__ == "__main__":
    main()
