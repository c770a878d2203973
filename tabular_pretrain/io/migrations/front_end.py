"""What the front end's parts lacked in earlier files, supplied when such a file is opened.

A key may be absent, or None in a file that an earlier release opened and saved again.
"""

from collections.abc import Callable

from ...support.parts import State
from ...tables.cells.distinct import Notation
from ...tables.cells.levels import MISSING, by_value
from ...tables.columns.categories import codes_by
from ...tables.drift import UsualValues


def _upgrade_step(state: State) -> State:
    """Add the notations. Steps of the first rules did not record a column's unit."""
    if state.get("notations") is None and state.get("reading_rules") == 1:
        state = state | {"notations": dict.fromkeys(state["forms"], Notation(units=None))}
    return {"notations": None, "n_labeled": 0} | state


def _upgrade_counts_step(state: State) -> State:
    """Add the spellings of the counted levels, as unknown. These files hold only their hashes."""
    return {"spellings": {}} | _upgrade_step(state)


def _upgrade_vocabulary(state: State) -> State:
    """Add the codes of other spellings, and the share of rows with a rare level."""
    if state.get("value_codes") is None:
        # Where there are rare levels, nothing distinguishes another spelling from one of them.
        known = {} if state["has_rare_levels"] else state["codes"]
        state = state | {"value_codes": codes_by(by_value, known, known)}
        state["value_codes"].pop(MISSING, None)
    if state.get("rare_share") is None:
        state = state | {"rare_share": 0.5 * state["has_rare_levels"]}  # The tail may be long.
    return state


def _upgrade_drift_check(state: State) -> State:
    """Add cautious limits for each slot that has its column's name, as those were watched."""
    if state.get("usual") is None:
        layout, usual, two_percent = state["layout"], {}, (20.0, 1000)
        for slot, source in enumerate(layout.sources):
            if layout.names[slot] == layout.columns[source]:
                # In a column with little spread, any number of values may be tiny.
                tiny = two_percent if state["spreads"][slot] > 0.5 else (1, 1)
                usual[slot] = UsualValues(low=-6.0, high=6.0, far=two_percent, tiny=tiny)
        state = state | {"usual": usual}
    return {"n_rows": 1000, "with_gaps": None} | state


def _upgrade_front_end(state: State) -> State:
    """Give the drift check the columns that had missing values, which the report knows."""
    drift = state["drift"]
    if drift is not None and drift.columns_with_missing is None:
        drift.columns_with_missing = [each.column for each in state["facts"] if each.missing_share]
    return state


# For each kind of part, a function from its old, decoded state to today's.
UPGRADES: dict[str, Callable[[State], State]] = {
    "numbers_step": _upgrade_step,
    "dates_step": _upgrade_step,
    "counts_step": _upgrade_counts_step,
    "categories_step": _upgrade_step,
    "texts_step": _upgrade_step,
    "vocabulary": _upgrade_vocabulary,
    "drift_check": _upgrade_drift_check,
    "front_end": _upgrade_front_end,
}
