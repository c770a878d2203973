"""What the front end's parts lacked in formats 1 and 2."""

from collections.abc import Callable

from ...support.parts import State

# For each kind of part, a function from its old, decoded state to today's.
UPGRADES: dict[str, Callable[[State], State]] = {}
