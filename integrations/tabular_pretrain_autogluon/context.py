"""What AutoGluon knows about a running fit, and the limits that it sets for it.

AutoGluon hands a model or a feature generator only a part of what they need. The rest is read from
the variables of its calls, which is why its version is pinned.
"""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pandas as pd
import torch
import torch._dynamo  # or the first optimiser would load it, for two seconds of a time limit
from autogluon.tabular.learner import DefaultLearner
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

from tabular_pretrain.support.deadline import Deadline


def locals_of(method: Callable[..., object]) -> Mapping[str, Any]:
    """Return the variables of the call of `method` that led here, or none without such a call."""
    code = inspect.unwrap(method).__code__
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return next((frame.f_locals for frame in frames if frame.f_code is code), {})


def reserved_names(X: pd.DataFrame) -> set[str]:
    """Return the names in X, and of the columns that AutoGluon later puts back beside them."""
    learner = locals_of(DefaultLearner._fit).get("self")
    held_back = [learner.label, learner.sample_weight, learner.groups] if learner else []
    return {*X, *filter(None, held_back)}


@contextmanager
def limited_threads(n_threads: int) -> Iterator[None]:
    """Limit the threads of torch and of the numerical libraries, and restore them afterwards."""
    before = torch.get_num_threads()
    try:
        with threadpool_limits(n_threads):
            torch.set_num_threads(n_threads)
            yield
    finally:
        torch.set_num_threads(before)


def set_limits(estimator: BaseEstimator, device: str, deadline: Deadline) -> Any:
    """Set the estimator's device, cut its `max_time` to the deadline, and return it."""
    limits = [each for each in (estimator.max_time, deadline.max_time) if each is not None]
    return estimator.set_params(device=device, max_time=min(limits, default=None))
