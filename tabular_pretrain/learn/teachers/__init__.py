"""The teachers: ordinary models of the labelled rows, whose blend the student learns.

To add one, subclass `Teacher` in a new file and list it in `TEACHERS`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from ...support.parameters import AUTO, Rule, one_of
from ..training_set import TrainingSet
from .gaussian_process import GaussianProcessTeacher
from .linear import LinearTeacher
from .mixture import DiscriminantTeacher, MixtureTeacher
from .own import OwnTeacher, check_kinds, is_estimator, names_of
from .propagation import PropagationTeacher
from .tabicl import TABICL, TabICLTeacher, check_tabicl, is_tabicl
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

_ONE = one_of("auto", *TEACHERS, TABICL) | Rule("a scikit-learn estimator", is_estimator)
TEACHERS_RULE = AUTO | Rule(
    f"a non-empty list of {_ONE.expected}",
    lambda value: isinstance(value, tuple | list) and bool(value) and all(map(_ONE.accepts, value)),
)


def own_teachers(asked: str | Sequence[Any]) -> list[Any]:
    """Return the user's estimators among the `teachers` parameter."""
    return [each for each in asked if is_estimator(each)]


def check_teachers(asked: str | Sequence[Any], has_classes: bool) -> None:
    """Raise for the faults in the `teachers` parameter that can be seen before any work is done."""
    check_kinds(own_teachers(asked), has_classes)
    for each in filter(is_tabicl, asked):
        check_tabicl(each)


def suitable_teachers(names: Iterable[str], data: TrainingSet) -> list[str]:
    """Return those of the built-in teachers' names that suit the data."""
    return [name for name in names if TEACHERS[name](data).is_suitable]


def make_teachers(asked: str | Sequence[Any], data: TrainingSet) -> dict[str, Teacher]:
    """Return the teachers that `Settings.teachers` asks for, by name.

    The first is kept however short the time is. So the user's estimators come first, and TabICL,
    which may be far too slow, comes last.
    """
    asked = [asked] if isinstance(asked, str) else asked
    own = own_teachers(asked)
    given = dict(zip(names_of(own), own, strict=True))
    if TABICL in asked:
        given[TABICL] = TABICL
    teachers: dict[str, Teacher] = {
        name: OwnTeacher(data, each, name) for name, each in given.items() if not is_tabicl(each)
    }
    teachers |= {each.__name__: each(data) for each in asked if isinstance(each, type)}
    for name, make in TEACHERS.items():
        teacher = make(data)
        if name in asked and not teacher.is_suitable:
            raise ValueError(_why_unsuitable(name, data))
        if name in asked or ("auto" in asked and teacher.is_suitable and teacher.is_worthwhile):
            teachers[name] = teacher
    teachers |= {
        name: TabICLTeacher(data, each, name) for name, each in given.items() if is_tabicl(each)
    }
    if data.estimates is not None:
        teachers[TRAINING_ONLY] = TrainingOnlyTeacher(data)
    return teachers


def _why_unsuitable(name: str, data: TrainingSet) -> str:
    target = f"{data.target.width} classes" if data.target.is_categorical else "a quantity"
    return (
        f"The teacher {name!r} cannot learn {target} from {data.n_plain_columns} encoded columns. "
        f"Remove it from teachers. These can: {suitable_teachers(TEACHERS, data)}."
    )
