"""How the front end's output relates to the user's columns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """What each slot (column) of a compact array holds.

    A slot is a number, or the integer code of a category. Code -1 is a level never seen.
    """

    columns: tuple[str, ...]  # the source columns that have at least one slot
    names: tuple[str, ...]  # for each slot
    sources: tuple[int, ...]  # for each slot, its position in `columns`
    levels: tuple[tuple[str, ...], ...]  # for each slot, the names of its codes; () for a number

    @classmethod
    def of_numbers(cls, n_slots: int) -> "Layout":
        names = tuple(f"x{slot}" for slot in range(n_slots))
        return cls(names, names, tuple(range(n_slots)), ((),) * n_slots)
