"""Seconds and peak memory on adult, each job in a fresh process. Run it on an idle machine."""

import argparse
import resource
import statistics
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from tabular_pretrain import (
    AMCLTransformer,
    ContrastiveMixupClassifier,
    ContrastiveMixupTransformer,
    MCLTransformer,
    PretrainedClassifier,
)

from .tables import few_labels


def fit(estimator):
    return lambda task: estimator.fit(task.X, task.y, X_unlabeled=task.pool)


def grid_search(task, n_jobs=1, is_cached=True):
    with tempfile.TemporaryDirectory() as cache:
        mcl = MCLTransformer(memory=cache if is_cached else None, random_state=0)
        grid = {"mcltransformer__mask_probability": [0.2, 0.4, 0.6]}
        search = GridSearchCV(make_pipeline(mcl, LogisticRegression()), grid, n_jobs=n_jobs)
        search.fit(task.X, task.y, mcltransformer__X_unlabeled=task.pool)


def transform(task) -> str:
    mcl = MCLTransformer(max_steps=1).fit(task.pool)
    bulk, one_row = (
        statistics.median(timeit.repeat(partial(mcl.transform, X), number=1, repeat=n_times))
        for X, n_times in ((task.pool, 15), (task.pool[:1], 500))
    )
    return f"{len(task.pool) / bulk:,.0f} rows/s, and one row in {1000 * one_row:.1f} ms"


def mixup_pipeline(task):
    pipe = make_pipeline(ContrastiveMixupTransformer(random_state=0), LogisticRegression())
    pipe.fit(task.X, task.y, contrastivemixuptransformer__X_unlabeled=task.pool)


def with_tenfold_pool(job):
    """The copies differ a little in their numbers, since the graph merges identical rows."""

    def run(task):
        numbers = task.pool.select_dtypes("number")
        copies = [task.pool.assign(**dict((numbers * (1 + n / 1000)).items())) for n in range(10)]
        job(replace(task, pool=pd.concat(copies, ignore_index=True)))

    return run


JOBS = {
    "pretrained": fit(PretrainedClassifier(random_state=0)),
    "mcl": fit(MCLTransformer(random_state=0)),
    "mcl-float32": fit(MCLTransformer(precision="float32", random_state=0)),
    "amcl": fit(AMCLTransformer(random_state=0)),
    "transform": transform,
    "grid-search": grid_search,
    "grid-search-2-jobs": partial(grid_search, n_jobs=2),
    "grid-search-uncached": partial(grid_search, is_cached=False),
    "grid-search-uncached-2-jobs": partial(grid_search, n_jobs=2, is_cached=False),
    "mixup-pipeline": mixup_pipeline,
    "mixup-classifier": fit(ContrastiveMixupClassifier(random_state=0)),
    "mixup-classifier-tenfold": with_tenfold_pool(fit(ContrastiveMixupClassifier(random_state=0))),
}


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def measure(job: str, folder: Path | None) -> str:
    task = few_labels("adult", folder, seed=0)
    # torch imports its compiler with the first optimiser: a cost of the process, not of a fit.
    MCLTransformer(max_steps=1).fit(task.X)
    start = time.perf_counter()
    result = JOBS[job](task)
    speed = result if isinstance(result, str) else f"{time.perf_counter() - start:.1f} s"
    return f"{job}: {speed}, {peak_megabytes():,.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of tables, as for the other benchmarks")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    args = parser.parse_args()
    for job in args.only:
        print(in_fresh_process(measure, job, args.data), flush=True)
