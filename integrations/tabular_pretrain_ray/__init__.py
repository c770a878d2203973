"""Pretraining and embedding on many machines."""

try:
    import ray.data
    import ray.train.torch  # noqa: F401
except ImportError as error:
    raise ImportError(
        "tabular_pretrain_ray needs Ray: install this package with its extra `ray`, as in "
        '`pip install ".[ray]"` from a clone.'
    ) from error

from .embedding import embed
from .pretraining import pretrain

__all__ = ["embed", "pretrain"]
