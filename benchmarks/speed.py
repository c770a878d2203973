"""Seconds and peak memory on adult, each job in a fresh process. Run it on an idle machine."""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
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


def grid_search(task):
    with tempfile.TemporaryDirectory() as cache:
        pipe = make_pipeline(MCLTransformer(memory=cache, random_state=0), LogisticRegression())
        search = GridSearchCV(pipe, {"mcltransformer__mask_probability": [0.2, 0.4, 0.6]})
        search.fit(task.X, task.y, mcltransformer__X_unlabeled=task.pool)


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
    "grid-search": grid_search,
    "mixup-pipeline": mixup_pipeline,
    "mixup-classifier": fit(ContrastiveMixupClassifier(random_state=0)),
    "mixup-classifier-tenfold": with_tenfold_pool(fit(ContrastiveMixupClassifier(random_state=0))),
}


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(job: str, folder: Path | None) -> str:
    task = few_labels("adult", folder, seed=0)
    # torch imports its compiler with the first optimiser: a cost of the process, not of a fit.
    MCLTransformer(max_steps=1).fit(task.X)
    start = time.perf_counter()
    JOBS[job](task)
    seconds = time.perf_counter() - start
    return f"{job}: {seconds:.1f} s, {peak_megabytes():,.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of tables, as for the other benchmarks")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    args = parser.parse_args()
    for job in args.only:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(process.submit(measure, job, args.data).result(), flush=True)
