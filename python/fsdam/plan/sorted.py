"""Each marker's cells in increasing order, from which its quantiles and ties are read."""

from typing import NamedTuple

import numpy as np
import torch

from fsdam.engine.machine.blocks import blocks, over_blocks
from fsdam.engine.machine.runtime import CPU

TRIM = 0.015  # of a marker's cells at either end may be typos, and have no say in its limits or its scale
FEWEST_CELLS = 12  # say too little of a marker's scale or its tails


class Sorted(NamedTuple):
    """The cells from `start` to before `stop` count. Values and results are (p,), or (k, p) for several."""

    values: np.ndarray  # (p, n), with the gaps last, as inf
    cumulative: np.ndarray | None  # (p, n + 1): the weight before each place; None if each cell has 1
    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray | None) -> Sorted:
        """Of a table (n, p) whose gaps are NaN."""
        n, p = x.shape
        values, cumulative = np.empty((p, n)), None if weights is None else np.zeros((p, n + 1))

        def sort(markers: slice) -> None:
            part = np.fmin(x[:, markers].T, np.inf, out=values[markers])
            if cumulative is not None and weights is not None:
                cumulative[markers, 1:] = weights[part.argsort(1)].cumsum(1)
            part.sort(1)

        list(over_blocks(sort, blocks(p, n, CPU, 1), CPU))
        return cls(values, cumulative, np.zeros(p, int), _search(values, np.full(p, np.inf), "left"))

    def of_markers(self, markers: np.ndarray) -> Sorted:
        return Sorted(*(None if part is None else part[markers] for part in self))  # type: ignore[arg-type]

    def with_others(self, markers: list[int], x: np.ndarray, weights: np.ndarray | None) -> Sorted:
        """A copy in which these markers have the cells x."""
        copy = self.of_markers(np.arange(len(self.values)))
        for whole, part in zip(copy, Sorted.of(x, weights), strict=True):
            if isinstance(whole, np.ndarray):
                whole[markers] = part
        return copy

    @property
    def size(self) -> np.ndarray:
        return self.stop - self.start

    @property
    def weight(self) -> np.ndarray:
        return self._weight_before(self.stop) - self._weight_before(self.start)

    def _weight_before(self, places: np.ndarray) -> np.ndarray:
        return places if self.cumulative is None else self.cumulative[np.arange(len(self.values)), places]

    def at(self, places: np.ndarray) -> np.ndarray:
        """NaN for a marker with no cell."""
        found = self.values[
            np.arange(len(self.values)), np.minimum(np.maximum(places, self.start), self.stop - 1).clip(0)
        ]
        return np.where(self.size > 0, found, np.nan)

    def below(self, value: np.ndarray) -> np.ndarray:
        """The place of the first cell that is not less than the value."""
        return _search(self.values, value, "left").clip(self.start, self.stop)

    def up_to(self, value: np.ndarray) -> np.ndarray:
        """The place of the first cell that is greater."""
        return _search(self.values, value, "right").clip(self.start, self.stop)

    def ties(self, value: np.ndarray) -> np.ndarray:
        return self.up_to(value) - self.below(value)

    def between(self, ends: np.ndarray) -> Sorted:
        """The cells strictly between two ends."""
        start = self.up_to(ends[0])
        return self._replace(start=start, stop=np.maximum(self.below(ends[1]), start))

    def within(self, ends: np.ndarray) -> Sorted:
        """The same with those at the ends."""
        start = self.below(ends[0])
        return self._replace(start=start, stop=np.maximum(self.up_to(ends[1]), start))

    def ends(self, inwards: np.ndarray | int = 0) -> np.ndarray:
        """The least and the greatest value, or those so many places further in."""
        return self.at(np.stack([self.start + inwards, self.stop - 1 - inwards]))

    def trimmed(self) -> np.ndarray:
        """The least and the greatest value, possible typos aside."""
        return self.ends(np.ceil(TRIM * self.size).astype(int) * (self.size >= FEWEST_CELLS))

    def quantiles(self, *levels: float) -> np.ndarray:
        """Each between two neighbours, so that it is no one participant's value."""
        targets = self._weight_before(self.start) + np.array(levels)[:, None] * self.weight
        if self.cumulative is None:
            places = np.ceil(targets - 0.5 - 1e-9).astype(int)
        else:
            places = _search(self.cumulative, targets, "left").clip(1, self.values.shape[1])
            places -= self._weight_before(places - 1) + self._weight_before(places) >= 2 * targets - 1e-9
        margin = 1 + 2 * (self.size >= FEWEST_CELLS)  # two typos are over 5% of a short table
        places = np.maximum(np.minimum(places, self.stop - margin), self.start + margin)
        return self.at(places - 1) / 2 + self.at(places) / 2

    def distinct(self) -> np.ndarray:
        """The number of different values, of all the cells."""
        rises = np.count_nonzero(self.values[:, 1:] > self.values[:, :-1], axis=1)
        return rises + (self.values[:, -1] < np.inf)


def _search(rows: np.ndarray, values: np.ndarray, side: str) -> np.ndarray:
    """`searchsorted` in each row, which NumPy's can do for only one at a time."""
    columns = torch.from_numpy(np.array(np.atleast_2d(values).T, np.float64, order="C"))
    return torch.searchsorted(torch.from_numpy(rows), columns, side=side).numpy().T.reshape(values.shape)
