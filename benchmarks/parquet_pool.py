"""Seconds, memory and error with a pool on disk, beside the same pool as a DataFrame.

The pool is synthetic and sorted by class: 26 numbers and 4 categories. Run it on an idle machine.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tabular_pretrain import MCLTransformer, UnlabeledRows

from .scoring import with_tuned_linear_head
from .speed import in_fresh_process, peak_megabytes
from .tables import Task

N_CLASSES, N_FILES = 10, 20
_CENTERS = np.random.default_rng(0).standard_normal((N_CLASSES, 5, 30))


def rows_of(classes: np.ndarray, seed: int) -> pd.DataFrame:
    """Five clusters to a class, so that a pool has something to teach."""
    rng = np.random.default_rng(seed)
    values = _CENTERS[classes, rng.integers(5, size=len(classes))]
    frame = pd.DataFrame(values + rng.standard_normal(values.shape)).add_prefix("x")
    levels = np.array([f"level {number}" for number in range(8)], dtype=object)
    for name in frame.columns[-4:]:
        frame[name] = levels[np.digitize(frame[name], np.arange(-3, 4))]
    return frame


def write_pool(folder: Path, n_rows: int) -> None:
    for number in range(N_FILES):
        classes = np.full(n_rows // N_FILES, number * N_CLASSES // N_FILES)
        rows_of(classes, seed=2 + number).to_parquet(folder / f"{number:02d}.parquet")


def measure(folder: Path, on_disk: bool, max_steps: int | str) -> str:
    y, y_test = np.arange(400) % N_CLASSES, np.arange(10_000) % N_CLASSES
    pool = UnlabeledRows(folder) if on_disk else pd.read_parquet(folder)
    task = Task(rows_of(y, 0), y, pool, rows_of(y_test, 1), y_test, 0)
    MCLTransformer(max_steps=1).fit(task.X)  # torch finishes loading
    mcl = MCLTransformer(max_steps=max_steps, early_stopping=max_steps == "auto", random_state=0)
    start = time.perf_counter()
    mcl.fit(task.X, X_unlabeled=pool)
    seconds, megabytes = time.perf_counter() - start, peak_megabytes()
    in_steps = sum(mcl.net_.history[:, "dur"])
    error = with_tuned_linear_head(task, mcl.transform(task.X), mcl.transform(task.X_test))["error"]
    return (
        f"{'on disk' if on_disk else 'in memory'}, {mcl.n_steps_:,} steps: {seconds:.1f} s, of "
        f"which {in_steps:.1f} s in steps; {megabytes:,.0f} MB; error {error:.3f}"
    )


def embed(folder: Path) -> str:
    source = folder / "00.parquet"
    mcl = MCLTransformer(max_steps=1).fit(UnlabeledRows(source))
    with tempfile.TemporaryDirectory() as output:
        start = time.perf_counter()
        mcl.transform_parquet(source, Path(output, "features.parquet"), verbose=False)
        speed = mcl.n_pretraining_rows_ / (time.perf_counter() - start)
    width = len(mcl.get_feature_names_out())
    return f"one file to {width} features: {speed:,.0f} rows/s, {peak_megabytes():,.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000, help="a million take 250 MB")
    parser.add_argument("--long", type=int, default=20_000, help="steps of the longer fit")
    parser.add_argument("--disk-only", action="store_true", help="where memory is too small")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        in_fresh_process(write_pool, Path(name), args.rows)
        for max_steps in ("auto", args.long):
            for on_disk in [True] if args.disk_only else [True, False]:
                print(in_fresh_process(measure, Path(name), on_disk, max_steps), flush=True)
        print(in_fresh_process(embed, Path(name)))
