"""The valid values of each public parameter. A name means the same in every estimator and net."""

import math
import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import torch


class Rule(NamedTuple):
    """A test of a parameter's value, with the words for what it accepts. `a | b` accepts either."""

    expected: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.expected}, or {other.expected}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def _is_number(value: Any, kind: type = Real) -> bool:
    number: Any = value
    return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(number)


def one_of(*options: str) -> Rule:
    """Return a rule that accepts only these strings."""
    return Rule(
        " or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options
    )


def _integer_from(least: int) -> Rule:
    return Rule(
        f"an integer of at least {least}",
        lambda value: _is_number(value, Integral) and value >= least,
    )


def _are_layer_sizes(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) > 0 and all(map(COUNT.accepts, value))


def is_device(value: Any) -> bool:
    """Return whether `value` names a torch device on which this machine can make a tensor."""
    try:
        return torch.empty(0, device=torch.device(value)).device.type != "meta"
    except (AssertionError, ImportError, RuntimeError, TypeError):  # each backend has its own
        return False


NONE = Rule("None", lambda value: value is None)
AUTO = one_of("auto")
BOOL = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
COUNT = _integer_from(1)
POSITIVE = Rule("a number above 0", lambda value: _is_number(value) and value > 0)
WEIGHT = Rule("a number of at least 0", lambda value: _is_number(value) and value >= 0)
BELOW_ONE = Rule(
    "a number of at least 0 and below 1", lambda value: _is_number(value) and 0 <= value < 1
)
PROBABILITY = Rule("a number from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1)
LEVEL = Rule("a number between 0 and 1", lambda value: _is_number(value) and 0 < value < 1)
_COLUMNS = Rule(
    "a list of columns", lambda value: np.iterable(value) and not isinstance(value, str)
)

RULES = {
    # The parameters of Contrastive Mixup.
    "balance_classes": BOOL,
    "category_embeddings": BOOL,
    "confidence_weighting": BOOL,
    "contrastive_denominator": one_of("all", "other_classes"),
    "max_graph_rows": AUTO | COUNT,
    "mixup_alpha": PROBABILITY,
    "mixup_layer": one_of("random") | _integer_from(0),
    "mixup_within_class": BOOL,
    "n_neighbors": COUNT,
    "n_propagations": COUNT,
    "propagation_alpha": BELOW_ONE,
    "pseudo_label_weight": WEIGHT,
    "similarity_power": POSITIVE,
    "warm_up_fraction": BELOW_ONE,
    # The parameters that several estimators or nets take.
    "batch_size": _integer_from(2),
    "categorical_features": NONE | _COLUMNS,
    "checkpoint": NONE | Rule("a folder", lambda value: isinstance(value, str | os.PathLike)),
    "class_weight": NONE
    | one_of("balanced")
    | Rule(
        "a dict from classes to numbers of at least 0",
        lambda value: isinstance(value, Mapping) and all(map(WEIGHT.accepts, value.values())),
    ),
    "corruption": one_of("zero", "marginal", "cutmix", "gaussian"),
    "cv": NONE | _integer_from(2),
    "device": AUTO | Rule("a torch device that this machine has", is_device),
    "early_stopping": BOOL,
    "encoder": NONE | Rule("a torch module, or a function of the input width to one", callable),
    "fine_tune": BOOL | one_of("classification", "regression"),
    "hidden_layer_sizes": AUTO | Rule("a non-empty tuple of positive integers", _are_layer_sizes),
    "learning_rate": POSITIVE,
    "mask_probability": PROBABILITY,
    "masking": one_of("independent", "complementary", "latent"),
    "max_steps": AUTO | COUNT,
    "max_time": NONE | POSITIVE,
    "memory": NONE
    | Rule(
        "a folder, or a joblib.Memory",
        lambda value: (
            not os.path.isfile(value)
            if isinstance(value, str | os.PathLike)
            else hasattr(value, "cache")
        ),
    ),
    "noise_scale": WEIGHT,
    "text_encoder": NONE
    | Rule(
        "the name or folder of a language model, or a scikit-learn transformer",
        lambda value: (
            isinstance(value, str | os.PathLike)
            or all(hasattr(value, name) for name in ("fit", "transform", "get_params"))
        ),
    ),
    "text_features": AUTO | NONE | _COLUMNS,
    "numeric_encoding": one_of("auto", "standard", "piecewise"),
    "passthrough": AUTO | BOOL,
    "precision": one_of("auto", "float32", "bfloat16"),
    "preprocessor": NONE
    | Rule(
        "a scikit-learn transformer",
        lambda value: hasattr(value, "transform") and not isinstance(value, type),
    ),
    "pretraining_steps": AUTO | _integer_from(0),
    "projection_size": COUNT,
    "random_state": NONE
    | Rule(
        "an integer from 0 to 2**32 - 1, or a numpy RandomState",
        lambda value: (
            isinstance(value, np.random.RandomState)
            or (_is_number(value, Integral) and 0 <= value < 2**32)
        ),
    ),
    "reconstruction_weight": WEIGHT,
    "temperature": POSITIVE,
    "tol": WEIGHT,
    "training_only_features": NONE | _COLUMNS,
    "verbose": BOOL | _integer_from(0),
    "warm_start": BOOL,
    # The parameters of `tabular_pretrain_ray.pretrain`.
    "checkpoint_interval": WEIGHT,
    "cpus_per_worker": COUNT,
    "max_failures": _integer_from(0),
    "n_workers": COUNT,
    "use_gpu": BOOL,
}

# The rules for estimators whose `cv` only chooses rows to hold out, and so may be any splitter.
HELD_OUT_RULES = RULES | {
    "cv": AUTO
    | _integer_from(2)
    | Rule(
        "a splitter, or a list of (train, test) positions",
        lambda value: (
            not isinstance(value, str | type) and (hasattr(value, "split") or np.iterable(value))
        ),
    )
}


def with_python_scalars(parameters: Mapping[str, object]) -> dict[str, object]:
    """Return the parameters with numpy's scalars replaced by Python's, so that both print alike."""
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in parameters.items()
    }


def check_parameters(
    owner: object, parameters: Mapping[str, object], rules: Mapping[str, Rule] = RULES
) -> None:
    """Raise a ValueError for the first of `parameters` that breaks its rule.

    `owner` is the estimator or function that takes them. Its `own_rules`, if it has any, are added
    to `rules`. A parameter without a rule is not checked.
    """
    rules = {**rules, **getattr(owner, "own_rules", {})}
    owner_name = getattr(owner, "__name__", type(owner).__name__)
    for name, value in parameters.items():
        if name in rules and not rules[name].accepts(value):
            raise ValueError(
                f"The {name!r} parameter of {owner_name} must be "
                f"{rules[name].expected}. Got {value!r} instead."
            )
