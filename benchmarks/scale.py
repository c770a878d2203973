"""Seconds and peak memory as a synthetic table grows, each in a fresh process."""

import argparse
import time

import numpy as np
import pandas as pd

import tabular_pretrain

from .speed import in_fresh_process, peak_megabytes

# Rows, columns of numbers, and the levels of one further column.
SHAPES = [(20_000, 200, 0), (200_000, 200, 0), (20_000, 2000, 0), (200_000, 10, 50_000)]


def measure(estimator: str, n_rows: int, n_columns: int, n_levels: int) -> str:
    rng = np.random.default_rng(0)
    values = rng.standard_normal((n_rows, 10)) @ rng.standard_normal((10, n_columns))
    for block in np.array_split(values, 100):
        block += rng.standard_normal(block.shape)
    table = pd.DataFrame(values, copy=False)
    if n_levels:
        table[n_columns] = [f"level {n % n_levels}" for n in rng.permutation(n_rows)]
    model = getattr(tabular_pretrain, estimator)(random_state=0)
    start = time.perf_counter()
    model.fit(table[:400], values[:400, 0] > 0, X_unlabeled=table[400:])
    seconds = time.perf_counter() - start
    shape = f"{n_rows:,} rows, {n_columns:,} numbers, {n_levels:,} levels"
    return f"{estimator}, {shape}: {seconds:.0f} s, {peak_megabytes():,.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--estimator", default="MCLTransformer")
    parser.add_argument(
        "--shapes", nargs="+", type=int, default=range(len(SHAPES)), help="positions"
    )
    args = parser.parse_args()
    for position in args.shapes:
        print(in_fresh_process(measure, args.estimator, *SHAPES[position]), flush=True)
