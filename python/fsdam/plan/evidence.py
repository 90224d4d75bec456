"""The training cells, in the forms from which the plan is decided."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.gaussian.gaussian import shrink
from fsdam.engine.machine.blocks import by_variables
from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.numerics.ranks import Ordering
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import effective_size
from fsdam.tables.table import Table

from .plan import SIDES
from .sorted import Sorted

FEW_VALUES = 10  # a marker with no more distinct values, each of them repeated, is discrete
DILUTIONS = 16.0  # unless it has four or more, and the greatest is this many times the least positive: titres
CELLS_EACH, CELLS_IN_ALL = (200, 2000), 2_000_000  # that settle the markers' regressions on one another


class Written(NamedTuple):
    """Of the cells that were written as "<limit" or ">limit", (2, p) each."""

    counts: np.ndarray
    weights: np.ndarray
    outermost: np.ndarray  # limit; NaN if there is none
    named: np.ndarray  # whether some give no number for it, as "<LOD" does


class Predicted(NamedTuple):
    """Rows that hold enough cells of every marker, by marker: (p, rows)."""

    x: np.ndarray  # NaN unless it was written as a number
    from_others: np.ndarray  # its prediction from the other markers' normal scores, with unit variance
    weights: np.ndarray  # (rows,)
    rows: np.ndarray | slice


@dataclass(frozen=True)
class Evidence:
    table: Table  # the rows of positive weight
    positions: np.ndarray  # of those in the user's table
    weights: np.ndarray | None  # None if all are equal
    cells: Sorted  # those that were written as numbers
    limits: np.ndarray  # (2, p) declared, or infinite

    @classmethod
    def of(cls, table: Table, weights: np.ndarray, limits: np.ndarray) -> Evidence:
        if len(positions := np.flatnonzero(weights)) < len(weights):
            table, weights = table.take(positions), weights[positions]
        unequal = None if weights.min() == weights.max() else weights
        limits = np.where(np.isnan(limits), SIDES * np.inf, limits)
        return cls(table, positions, unequal, Sorted.of(_numbers(table), unequal), limits).with_limits(limits)

    def numbers(self, markers: np.ndarray | list[int]) -> np.ndarray:
        """A copy of those markers' cells that were written as numbers, with NaN for the others."""
        return _numbers(self.table, markers)

    def without(self, codes: Mapping[int, list[float]]) -> Evidence:
        if not (markers := [j for j in codes if codes[j]]):
            return self
        values = self.table.values.copy(order="K")
        for j, numbers in zip(markers, self.numbers(markers).T, strict=True):
            values[np.isin(numbers, codes[j]), j] = np.nan
        table = self.table._replace(values=values)
        return replace(self, table=table, cells=self.cells.with_others(markers, _numbers(table, markers), self.weights))

    def with_limits(self, ends: np.ndarray) -> Evidence:
        """With the cells such as "<LOD" censored at these `ends`, where those are finite."""
        if not (self.written.named & np.isfinite(ends)).any():
            return self
        return replace(self, table=self.table.at_limits(ends))

    @cached_property
    def written(self) -> Written:
        values, sides = self.table.values, self.table.sides
        if sides is None:
            none = np.zeros((2, values.shape[1]))
            return Written(none, none, none + np.nan, none > 0)
        marked, weights = sides == SIDES[..., None], 1.0 if self.weights is None else self.weights[:, None]
        outermost = SIDES * np.fmax.reduce(np.where(marked, values * sides, np.nan), axis=1)
        return Written(marked.sum(1), (marked * weights).sum(1), outermost, (marked & np.isnan(values)).any(1))

    @cached_property
    def discrete(self) -> np.ndarray:
        """Few values, most of them repeated. A floor with a handful of measurements above it is no such marker."""
        cells = self.cells
        steps, (low, high) = cells.distinct() - 1, cells.trimmed()
        above, least_positive = cells.stop - cells.up_to(low), cells.at(cells.up_to(np.zeros_like(low)))
        titres = (steps >= 3) & (cells.ends()[0] >= 0) & (high / DILUTIONS >= least_positive)
        return ~titres & (steps > 0) & (steps < FEW_VALUES) & ((above >= 2 * steps) | (above < 2))

    @cached_property
    def predicted(self) -> Predicted:
        """The regressions are PyTorch's, whose threads the package controls."""
        rows, chances = self._enough_rows()
        some, weights = self.table.take(rows), (1.0 if self.weights is None else self.weights[rows]) / chances
        ranked = some.at_limits(self.cells.ends() + SIDES * np.abs(self.cells.ends()).clip(1) / 2**20).values
        shares, series = torch.from_numpy(weights / weights.sum()), torch.from_numpy(np.array(ranked.T, order="C"))
        series.clamp_(*torch.from_numpy(self.limits)[..., None])  # what was written beyond a limit says no more
        normal = by_variables(lambda part: _normal_scores(part, shares), [series], dim=0).T[None]
        covariance = LowRank.of_table(normal, shares[None, :, None])
        covariance = shrink(covariance, effective_size(shares[None, :, None])).covariance
        # With P the precision, a cell's prediction from the others is z - (z P)_j / P_jj.
        predicted = (normal - covariance.solve(normal).div_(covariance.precisions()))[0].T.contiguous()
        predicted /= (predicted.square() @ shares + 1e-6).sqrt()[:, None]
        return Predicted(_numbers(some).T, predicted.numpy(), weights, rows)

    def _enough_rows(self) -> tuple[np.ndarray | slice, np.ndarray]:
        """Rows and their chances. A row's goes by its rarest marker, so one that few rows have keeps all its cells."""
        x, size = self.table.values, self.cells.size
        if len(x) <= (wanted := np.clip(CELLS_IN_ALL // x.shape[1], *CELLS_EACH)):
            return slice(None), np.ones(len(x))
        chances = np.full(len(x), wanted / max(size.max(), wanted))
        for j in np.flatnonzero(size < size.max() / 2):
            np.maximum(chances, ~np.isnan(x[:, j]) * (wanted / max(size[j], wanted)), out=chances)
        # At even steps in the order of the fullest markers, which is the data's own order and not the table's.
        low, middle, high = self.cells.quantiles(0.05, 0.5, 0.95)
        span = np.where(high > low, high - low, np.inf)
        fullest = np.lexsort((np.abs((middle - low) / span - 0.5), -size))[:3]
        order = np.nansum((x[:, fullest] - low[fullest]) / span[fullest], 1).argsort()
        rows = np.sort(order[np.diff(np.floor(chances[order].cumsum() + 0.5), prepend=0) > 0])
        return rows, chances[rows]


def _numbers(table: Table, markers: np.ndarray | list[int] | slice = slice(None)) -> np.ndarray:
    values = table.values[:, markers]
    return values if table.sides is None else np.where(table.sides[:, markers] == 0, values, np.nan)


def _normal_scores(x: Tensor, weights: Tensor) -> Tensor:
    """0 in a gap."""
    seen = weights * ~x.isnan()
    levels = Ordering.of(x.nan_to_num(torch.inf)).ranks(seen / seen.sum(1, keepdim=True).clamp_min(NEGLIGIBLE))
    return torch.special.ndtri(levels.add_(0.5).clamp_(1e-3, 1 - 1e-3)).mul_(seen > 0)
