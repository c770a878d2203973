"""Running a grid of measurements with progress, and resuming it."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

RESULTS = Path(__file__).parent / "results"


def make_parser(description: str, n_seeds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=Path,
        help="in place of OpenML, a folder of NAME.parquet files and a manifest.csv with the "
        "columns name, target and task ('regression' or anything else)",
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
    """Return `case | measure(**case)` for each case, measuring only those not yet in `file`."""
    keys = list(cases[0])
    rows = json.loads(file.read_text()) if file.exists() else []
    done = {tuple(row[key] for key in keys) for row in rows}
    todo = [case for case in cases if tuple(case.values()) not in done]
    results = Parallel(n_jobs, return_as="generator")(delayed(measure)(**case) for case in todo)
    file.parent.mkdir(parents=True, exist_ok=True)
    bar = tqdm(results, desc=file.stem, total=len(cases), initial=len(cases) - len(todo))
    for result, case in zip(bar, todo, strict=True):
        rows.append(case | result)
        draft = file.with_suffix(".draft")
        draft.write_text(json.dumps(rows, indent=1, default=float))
        draft.replace(file)
    return pd.DataFrame(cases).merge(pd.DataFrame(rows), on=keys)
