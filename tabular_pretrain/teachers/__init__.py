"""Unlike models of the labelled rows, whose blend the student learns."""

from .gaussian_process import GaussianProcessTeacher
from .linear import LinearTeacher
from .mixture import DiscriminantTeacher, MixtureTeacher
from .own import OwnTeacher
from .propagation import PropagationTeacher
from .teacher import Lesson, Teacher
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

__all__ = ["TEACHERS", "GaussianProcessTeacher", "Lesson", "LinearTeacher", "OwnTeacher", "Teacher"]
