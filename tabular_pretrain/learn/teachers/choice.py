"""The teachers that there are, and those that a fit gets."""

from collections.abc import Sequence
from typing import Any

from ...support.parameters import AUTO, Rule, one_of
from ..training_set import TrainingSet
from .gaussian_process import GaussianProcessTeacher
from .linear import LinearTeacher
from .mixture import DiscriminantTeacher, MixtureTeacher
from .own import OwnTeacher, is_estimator, names_of
from .propagation import PropagationTeacher
from .teacher import Teacher
from .trees import BoostingTeacher, ForestTeacher

# In the order of their worth, which is the order in which a short `max_time` keeps them.
TEACHERS: dict[str, type[Teacher]] = {
    "linear": LinearTeacher,
    "gaussian_process": GaussianProcessTeacher,
    "discriminant": DiscriminantTeacher,
    "mixture": MixtureTeacher,
    "boosting": BoostingTeacher,
    "propagation": PropagationTeacher,
    "forest": ForestTeacher,
}

_ONE = one_of(*TEACHERS) | Rule("a scikit-learn estimator", is_estimator)
TEACHERS_RULE = AUTO | Rule(
    f"a non-empty list of {_ONE.expected}",
    lambda value: isinstance(value, tuple | list) and bool(value) and all(map(_ONE.accepts, value)),
)


def own_ones(asked: str | Sequence[Any]) -> list[Any]:
    return [each for each in asked if not isinstance(each, str)]


def make_teachers(asked: str | Sequence[Any], data: TrainingSet) -> dict[str, Teacher]:
    """From the parameter `teachers`. The user's estimators go first, so time never drops them."""
    own = own_ones(asked)
    teachers: dict[str, Teacher] = {
        name: OwnTeacher(data, each, name) for name, each in zip(names_of(own), own, strict=True)
    }
    for name, make in TEACHERS.items():
        teacher = make(data)
        is_wanted = teacher.is_worthwhile if isinstance(asked, str) else name in asked
        if is_wanted and teacher.is_suitable:
            teachers[name] = teacher
    if not teachers:
        raise ValueError(
            f"None of the teachers {list(asked)} suits this table and target. Add 'linear'."
        )
    return teachers
