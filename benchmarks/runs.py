"""Running a grid of measurements with progress, and resuming it."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from filelock import FileLock
from joblib import Parallel, delayed
from tqdm import tqdm

from .tables import COLLECTIONS

RESULTS = Path(__file__).parent / "results"


def make_parser(description: str, n_seeds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=lambda text: text if text in COLLECTIONS else Path(text),
        default="everyday",
        help="'everyday' (the default), 'openml', or a folder of NAME.parquet files and a "
        "manifest.csv with the columns name, target and task ('regression' or anything else)",
    )
    parser.add_argument("--seeds", type=int, default=n_seeds, help="number of repeats")
    parser.add_argument("--jobs", type=int, default=1, help="measurements to run at once")
    parser.add_argument(
        "--results", type=Path, default=RESULTS, help="where runs are kept; empty it after a change"
    )
    return parser


def run_all(
    measure: Callable[..., dict], cases: list[dict], file: Path, n_jobs: int
) -> pd.DataFrame:
    """Return `case | measure(**case)` for each case, measuring only those not yet in `file`.

    Several processes may add to one file at once.
    """
    keys = list(cases[0])
    done = {tuple(row[key] for key in keys) for row in read_rows(file)}
    todo = [case for case in cases if tuple(case.values()) not in done]
    results = Parallel(n_jobs, return_as="generator")(delayed(measure)(**case) for case in todo)
    bar = tqdm(results, desc=file.stem, total=len(cases), initial=len(cases) - len(todo))
    for result, case in zip(bar, todo, strict=True):
        add_row(file, case | result)
    return pd.DataFrame(cases).merge(pd.DataFrame(read_rows(file)).drop_duplicates(keys), on=keys)


def read_rows(file: Path) -> list[dict]:
    return json.loads(file.read_text()) if file.exists() else []


def add_row(file: Path, row: dict) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")):
        draft = file.with_suffix(".draft")
        draft.write_text(json.dumps([*read_rows(file), row], indent=1, default=float))
        draft.replace(file)
