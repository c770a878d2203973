"""Which of other libraries' types a file may name without being trusted."""

from typing import Any

from torch import nn


def torch_layer(name: str) -> type | None:
    """One of torch's own layers, by a name such as "torch.nn.Linear"."""
    layer = vars(nn).get(name.removeprefix("torch.nn.")) if name.startswith("torch.nn.") else None
    if name == "torch.nn.NonDynamicallyQuantizableLinear":  # inside attention layers
        layer = nn.modules.linear.NonDynamicallyQuantizableLinear
    is_layer = isinstance(layer, type) and layer.__module__.startswith("torch.nn.modules.")
    return layer if is_layer and issubclass(layer, nn.Module) else None  # type: ignore[arg-type]


def dotted_name(thing: Any) -> str:
    return thing if isinstance(thing, str) else f"{thing.__module__}.{thing.__qualname__}"


def is_harmless(name: str) -> bool:
    """Types that skops does not trust by itself, though they only hold settings."""
    return name.startswith("sklearn.model_selection._split.") or name in {
        "numpy.dtype",
        "sklearn.compose._column_transformer._RemainderColsList",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.frozen._frozen.FrozenEstimator",
        "torch._C._nn.gelu",
        "torch.nn.functional.relu",
        "torch.nn.functional.silu",
    }
