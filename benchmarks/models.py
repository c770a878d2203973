"""Default fits, kept on disk, so that several benchmarks can judge the same models."""

from collections.abc import Callable
from pathlib import Path

from tabular_pretrain import PretrainedClassifier, PretrainedRegressor, load

from .tables import Task

SETTINGS: dict = {}  # of every predictor


def predictor(task: Task, **parameters):
    cls = PretrainedRegressor if task.is_regression else PretrainedClassifier
    return cls(random_state=task.seed, **SETTINGS | parameters)


def model_file(results: Path, name: str) -> Path:
    (results / "models").mkdir(parents=True, exist_ok=True)
    return results / "models" / name


def usual_name(table: str, task: Task) -> str:
    return f"{table}_{task.seed}_{len(task.y)}"


def kept_model(results: Path, name: str, make_task: Callable[[], Task]):
    file = model_file(results, name)
    if not file.exists():
        task = make_task()
        predictor(task).fit(task.X, task.y, X_unlabeled=task.pool).save(file)
    return load(file)


def usual_model(results: Path, table: str, task: Task):
    """The fit on the task's random labels."""
    return kept_model(results, usual_name(table, task), lambda: task)
