"""The types of other libraries that a file may hold without the user having to trust them."""

from typing import Any

from torch import nn


def torch_layer(name: str) -> type | None:
    """Return the layer of torch that has a name such as "torch.nn.Linear", or else None."""
    layer = vars(nn).get(name.removeprefix("torch.nn.")) if name.startswith("torch.nn.") else None
    if name == "torch.nn.NonDynamicallyQuantizableLinear":  # inside attention layers
        layer = nn.modules.linear.NonDynamicallyQuantizableLinear
    is_layer = isinstance(layer, type) and layer.__module__.startswith("torch.nn.modules.")
    return layer if is_layer and issubclass(layer, nn.Module) else None  # type: ignore[arg-type]


def dotted_name(thing: Any) -> str:
    """Return the full name of a class or a function. A string is taken as such a name."""
    return thing if isinstance(thing, str) else f"{thing.__module__}.{thing.__qualname__}"


def is_harmless(name: str) -> bool:
    """Return whether a type only holds settings, though skops does not trust it by itself."""
    return name.startswith("sklearn.model_selection._split.") or name in {
        "numpy.dtype",
        "sklearn.compose._column_transformer._RemainderColsList",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.frozen._frozen.FrozenEstimator",
        "torch._C._nn.gelu",
        "torch.nn.functional.relu",
        "torch.nn.functional.silu",
    }
