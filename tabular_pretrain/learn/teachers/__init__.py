"""The teachers: ordinary models of the labelled rows, whose blend the student learns.

To add one, subclass `Teacher` in a new file and list it in `TEACHERS`.
"""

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
from .training_only import TrainingOnlyTeacher
from .trees import BoostingTeacher, ForestTeacher

# The most useful come first, since a short `max_time` drops teachers from the end.
TEACHERS: dict[str, type[Teacher]] = {
    "linear": LinearTeacher,
    "gaussian_process": GaussianProcessTeacher,
    "discriminant": DiscriminantTeacher,
    "mixture": MixtureTeacher,
    "boosting": BoostingTeacher,
    "propagation": PropagationTeacher,
    "forest": ForestTeacher,
}
# This one is not chosen by `teachers`. It joins any others if there is something for it to read.
TRAINING_ONLY = "training_only"

_ONE = one_of(*TEACHERS) | Rule("a scikit-learn estimator", is_estimator)
TEACHERS_RULE = AUTO | Rule(
    f"a non-empty list of {_ONE.expected}",
    lambda value: isinstance(value, tuple | list) and bool(value) and all(map(_ONE.accepts, value)),
)


def own_teachers(asked: str | Sequence[Any]) -> list[Any]:
    """Return the user's estimators among the `teachers` parameter."""
    return [each for each in asked if is_estimator(each)]


def make_teachers(asked: str | Sequence[Any], data: TrainingSet) -> dict[str, Teacher]:
    """Return those of the teachers in `Settings.teachers` that suit the data, by name.

    They are in the order in which they are fitted, and the built-in ones come last.
    """
    own = own_teachers(asked)
    teachers: dict[str, Teacher] = {
        name: OwnTeacher(data, each, name) for name, each in zip(names_of(own), own, strict=True)
    }
    teachers |= {each.__name__: each(data) for each in asked if isinstance(each, type)}
    for name, make in TEACHERS.items():
        teacher = make(data)
        is_wanted = teacher.is_worthwhile if isinstance(asked, str) else name in asked
        if is_wanted and teacher.is_suitable:
            teachers[name] = teacher
    if not teachers:
        raise ValueError(
            f"None of the teachers {list(asked)} suits this table and target. Add 'linear'."
        )
    if data.estimates is not None:
        teachers[TRAINING_ONLY] = TrainingOnlyTeacher(data)
    return teachers
