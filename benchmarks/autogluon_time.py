"""The cost of a bag, and time limits with a million unlabelled rows. Run it on an idle machine."""

import argparse
import tempfile
import time
from pathlib import Path

from autogluon.core.callbacks import AbstractCallback
from autogluon.tabular import TabularPredictor

from tabular_pretrain_autogluon import AMCLModel, ContrastiveMixupModel, MCLModel

from .rivals import AsEstimator
from .scoring import scores
from .tables import few_labels

MODELS = {model.ag_key: model for model in (MCLModel, AMCLModel, ContrastiveMixupModel)}


class Stopwatch(AbstractCallback):
    """The leaderboard's time for a bag leaves out the pretraining that its folds share."""

    def _before_model_fit(self, trainer, model, time_limit=None, **kwargs):
        self.share, self.start = time_limit, time.perf_counter()
        return False, False

    def _after_model_fit(self, trainer, model_names, **kwargs):
        self.seconds = time.perf_counter() - self.start
        return False


def measure(task, key: str, n_folds: int, limit: float) -> str:
    """With a limit, the pool is drawn again and again until it has a million rows."""
    pool = task.pool
    if limit:
        pool = pool.sample(1_000_000, replace=True, random_state=0, ignore_index=True)
    watch = Stopwatch()
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("target__", path=folder, verbosity=0).fit(
            task.X.assign(target__=task.y),
            unlabeled_data=pool,
            hyperparameters={MODELS[key]: {}},
            num_bag_folds=n_folds,
            time_limit=limit or None,
            callbacks=[watch],
            fit_weighted_ensemble=False,
            raise_on_model_failure=True,
        )
        result = scores(AsEstimator(predictor), task.X_test, task.y_test)
    share = f" of a share of {watch.share:.1f}" if limit else ""
    return (
        f"{key}, {n_folds} folds, limit {limit or None}: {watch.seconds:.1f} s{share}; "
        f"error {result['error']:.3f}, log loss {result['loss']:.3f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of tables, as for the other benchmarks")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["MCL"])
    parser.add_argument("--folds", nargs="+", type=int, default=[0, 8])
    parser.add_argument("--limits", nargs="+", type=float, default=[10, 60, 0], help="0 is none")
    args = parser.parse_args()
    task = few_labels("adult", args.data, seed=0)
    for key in args.models:
        for limit in args.limits:
            for n_folds in args.folds:
                print(measure(task, key, n_folds, limit), flush=True)
