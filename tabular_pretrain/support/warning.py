"""Warnings that point at the user's line, however deep the call that raises them."""

import inspect
import traceback
import warnings

_OURS = (
    "tabular_pretrain.",
    "tabular_pretrain_autogluon.",
    "tabular_pretrain_ray.",
    "sklearn.utils._set_output",  # it wraps every `transform`
)


def warn_the_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """At the call of our outermost frame, since joblib's or skorch's may lie between ours."""
    frames = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    depth = max(depth for depth, name in enumerate(modules, 1) if name.startswith(_OURS))
    warnings.warn(message, category, stacklevel=depth + 1)
