"""From one flat dict of hyperparameters to the estimators of a fit."""

from collections.abc import Mapping
from typing import Any

from tabular_pretrain.support.parameters import HELD_OUT_RULES, check_parameters

# AutoGluon's resources, or the adapter itself, decide these.
_RESERVED = {
    "checkpoint",
    "device",
    "passthrough",
    "pretrained",
    "pretraining_steps",
    "transformer",
}


def make_stages(
    classes: Mapping[str, type], hyperparameters: Mapping[str, Any], estimator_name: str
) -> dict[str, Any]:
    """A name sets that parameter of every stage that has it; `stage__name` that of one stage."""
    stages = {name: cls() for name, cls in classes.items()}
    names = {name: set(stage.get_params()) - _RESERVED for name, stage in stages.items()}
    for key in sorted(hyperparameters, key=lambda key: "__" in key):
        prefix, _, parameter = key.rpartition("__")
        takers = [name for name in stages if prefix in ("", name) and parameter in names[name]]
        if not takers and key != "class_weight":  # one dict may serve every problem type
            raise ValueError(
                f"{estimator_name} has no hyperparameter {key!r}. It takes "
                f"{sorted(set().union(*names.values()))}, each bare or after one of "
                f"{[f'{name}__' for name in stages]}."
            )
        for name in takers:
            stages[name].set_params(**{parameter: hyperparameters[key]})
    for stage in stages.values():
        check_parameters(stage, stage.get_params(deep=False), HELD_OUT_RULES)
    return stages
