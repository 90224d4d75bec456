"""A marker's axis: in its own units, and spaced as its working scale is."""

from typing import NamedTuple

import numpy as np

from fsdam.model.fitted import Model

MARGIN = 0.06  # of the axis, at each end
MOST_TICKS = 6
MOST_LEVEL_TICKS = 10
# Ever finer sets of round numbers in a decade.
MANTISSAS = ([1], [1, 3], [1, 2, 5], np.arange(1, 10), np.arange(10, 100) / 10, np.arange(100, 1000) / 100)


class Axis(NamedTuple):
    """A value x stands at log(x + shift) if `log`, and otherwise at x. With no ticks, any round numbers will do."""

    log: bool
    shift: float
    limits: np.ndarray  # (2,)
    ticks: np.ndarray
    labels: list[str]

    def holds(self, values: np.ndarray) -> np.ndarray:
        return ~((values < self.limits[0]) | (values > self.limits[1]))

    def with_room(self) -> np.ndarray:
        """The ends to which it may stretch for a far cell: by half of its length."""
        return _widened(self.limits, 0.5, self.log, self.shift)

    def inside(self, values: np.ndarray) -> np.ndarray:
        """The values, with those beyond the axis just within its ends."""
        return values.clip(*_widened(self.limits, -MARGIN / 3, self.log, self.shift))


def levels_of(model: Model, j: int) -> np.ndarray:
    """The values of variable j if it is ordinal, and otherwise none."""
    items = model.plan.levels.items()
    return np.unique(items.values[items.columns == j])


def axis_of(model: Model, j: int, values: np.ndarray) -> Axis:
    """An axis for variable j that holds these values."""
    log, shift, levels = bool(model.plan.scales.logged[j]), float(model.plan.scales.shift[j]), levels_of(model, j)
    values = np.r_[values, levels]
    values = values[np.isfinite(values) & (values > -shift if log else True)]
    limits = _widened(np.array([values.min(), values.max()] if len(values) else [1.0, 1.0]), MARGIN, log, shift)
    ticks = _log_ticks(limits, shift) if log else levels
    labels = list(model.columns.levels.get(j) or map(_number, ticks))
    step = 1 + (len(ticks) - 1) // MOST_LEVEL_TICKS or 1
    return Axis(log, shift, limits, ticks[::step].copy(), labels[::step])


def _widened(limits: np.ndarray, share: float, log: bool, shift: float) -> np.ndarray:
    ends = np.log(limits + shift) if log else limits
    ends = ends + share * (np.ptp(ends) or abs(ends[0]) or 1.0) * np.array([-1, 1])
    return np.exp(ends) - shift if log else ends


def _log_ticks(limits: np.ndarray, shift: float) -> np.ndarray:
    """The roundest numbers that give three ticks or more, none crowding another."""
    top, room = np.floor(np.log10(np.abs(limits).max())), np.ptp(np.log(limits + shift)) / MOST_TICKS
    for mantissas in MANTISSAS:
        sizes = np.outer(10.0 ** np.arange(top - 20, top + 1), mantissas).ravel()
        candidates = np.r_[0, sizes, -sizes]
        ticks: list[float] = []
        for tick in candidates[(candidates >= limits[0]) & (candidates <= limits[1])]:
            if all(abs(np.log((tick + shift) / (other + shift))) >= room for other in ticks):
                ticks.append(tick)
        if len(ticks) >= 3:
            break
    return np.sort(ticks)


def _number(value: float) -> str:
    return f"{value:,.6g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
