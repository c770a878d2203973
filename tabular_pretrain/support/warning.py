"""Warnings that point at the user's line, however deep the call that raises them."""

import inspect
import traceback
import warnings

# Frames in these modules count as the library's own.
_OWN_MODULES = (
    "tabular_pretrain.",
    "tabular_pretrain_autogluon.",
    "tabular_pretrain_ray.",
    "sklearn.utils._set_output",  # it wraps every `transform`
)


def warn_the_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the line where the user called this library.

    That is the caller of the library's outermost frame, since frames of joblib or skorch may lie
    between its own.
    """
    frames = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    depth = max(depth for depth, name in enumerate(modules, 1) if name.startswith(_OWN_MODULES))
    warnings.warn(message, category, stacklevel=depth + 1)
