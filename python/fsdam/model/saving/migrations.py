"""From any released version of the format to the present one."""

from collections.abc import Callable

from .schema import VERSION, State, check

# STEPS[v] takes a state of version v, already checked, and gives the same model in version v + 1.
STEPS: dict[int, Callable[[State], State]] = {}


def up_to_date(state: State) -> State:
    """The same model in the present version, checked against its own version's schema first."""
    check(state)
    for version in range(state.header["version"], VERSION):
        header, arrays = STEPS[version](state)
        state = State({**header, "version": version + 1}, arrays)
        check(state)
    return state
