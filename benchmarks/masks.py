"""What a search over the masks could gain, on whole test rows and on ones with gaps."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from tabular_pretrain import MCLTransformer

from .ratios import report
from .runs import make_parser, run_all
from .scoring import scores
from .tables import emptied, few_labels, table_names

CANDIDATES = {
    "default": {},
    "p=0.02": {"mask_probability": 0.02},
    "p=0.6": {"mask_probability": 0.6},
    "zero": {"corruption": "zero"},
}
SHARES_MISSING = (0, 0.2, 0.6)


def measure(folder, table, seed, method) -> dict:
    task = few_labels(table, folder, seed)
    mcl = MCLTransformer(**CANDIDATES[method], fine_tune=True, random_state=seed)
    pipe = make_pipeline(mcl, Ridge() if task.is_regression else LogisticRegression(max_iter=300))
    pipe.fit(task.X, task.y, mcltransformer__X_unlabeled=task.pool)
    found = {}
    for share in SHARES_MISSING:
        rows = emptied(task.X_test, share, np.random.default_rng(seed))
        found |= {f"{name} {share}": x for name, x in scores(pipe, rows, task.y_test).items()}
    return found


def with_the_best(results: pd.DataFrame, share: float) -> pd.DataFrame:
    """No search can do better than a choice by the test rows."""
    results = results.assign(error=results[f"error {share}"], loss=results[f"loss {share}"])
    best = results.loc[results.groupby(["table", "seed"])["error"].idxmin()]
    return pd.concat([results, best.assign(method="best in hindsight")])


def main(argv=None) -> None:
    parser = make_parser(__doc__, n_seeds=1)
    parser.add_argument("--tables", nargs="+")
    args = parser.parse_args(argv)
    cases = [
        {"table": table, "seed": seed, "method": method}
        for table in args.tables or table_names(args.data)
        for seed in range(args.seeds)
        for method in CANDIDATES
    ]
    results = run_all(partial(measure, args.data), cases, args.results / "masks.json", args.jobs)
    for share in SHARES_MISSING:
        print(f"\nWith {share:.0%} of the test cells missing")
        report(with_the_best(results, share), against="default")


if __name__ == "__main__":
    main()
