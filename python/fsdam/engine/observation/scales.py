"""Each marker's scale h and its limits: from cells in their own units to intervals, and back."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.machine.kernels import any_of, nonzero
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.ranks import interpolate
from fsdam.engine.numerics.truncated import truncated_normal

from .intervals import Bounds, Intervals
from .places import Places

LARGEST_LOG = 700.0  # its exponential is still finite


class Cells(NamedTuple):
    """Tables in their own units."""

    x: Tensor  # (B, n, p); NaN in a gap, and the limit in a cell that is declared censored
    sides: Tensor | None = None  # (B, n, p) int8: -1 below its limit, +1 above it, 0 otherwise
    covariates: Tensor | None = None  # (B, n, c) standardised numbers or codes of levels, the preserved ones last

    def without(self, hidden: Tensor) -> "Cells":
        """A table for each mask (B, n, p), with those cells as gaps."""
        cells = combine(lambda part: part.expand(len(hidden), -1, -1), self)
        sides = None if cells.sides is None else cells.sides.masked_fill(hidden, 0)
        return cells._replace(x=cells.x.masked_fill(hidden, torch.nan), sides=sides)

    def rows(self, rows: slice | Tensor, device: torch.device) -> "Cells":
        return combine(lambda part: part[:, rows].to(device), self)


class Items(NamedTuple):
    """The r ordinal markers. A level is an interval of a standard normal variable."""

    columns: Tensor  # (B, r) integer, the same for every member
    levels: Tensor  # (B, r, L) the values that a marker takes, increasing, padded with the last
    cuts: Tensor  # (B, r, L + 1) from -inf to inf; a padded level has the last one's upper end for both

    def _at(self, table: Tensor, places: Tensor) -> Tensor:
        return table.gather(2, places).mT

    def _places(self, x: Tensor) -> Tensor:
        """The nearest level of each cell, (B, r, n)."""
        between = ((self.levels[..., 1:] + self.levels[..., :-1]) / 2).masked_fill(self.levels.diff() == 0, torch.inf)
        return torch.searchsorted(between, x.nan_to_num().mT.contiguous())

    def bounds(self, x: Tensor) -> tuple[Tensor, Tensor]:
        places = self._places(x)
        return self._at(self.cuts, places), self._at(self.cuts, places + 1)

    def centres(self) -> Tensor:
        """Each level's mean, (B, r, L)."""
        zero, lower, upper = self.cuts.new_zeros(()), self.cuts[..., :-1], self.cuts[..., 1:]
        return truncated_normal(zero, zero + 1, lower, upper).mean.where(lower < upper, -torch.inf).cummax(2).values

    def apply(self, x: Tensor) -> Tensor:
        return self._at(self.centres(), self._places(x)).where(~x.isnan(), torch.nan)

    def undo(self, h: Tensor) -> Tensor:
        """The straight line between the levels' means, level beyond the first and the last."""
        return interpolate(h.mT, self.centres(), self.levels).mT

    def level_of(self, h: Tensor) -> Tensor:
        """The level whose interval holds h."""
        return self._at(
            self.levels, torch.searchsorted(self.cuts[..., 1:-1].contiguous(), h.nan_to_num().mT.contiguous())
        )


class End(NamedTuple):
    """A floor or a ceiling at which a marker's values tie; infinite where there is none. Each is (B, 1, p)."""

    tie: Tensor  # a cell at or beyond it is censored ...
    limit: Tensor  # ... and known only to be beyond this, the nearest value that was measured
    reach: Tensor  # a cell beyond even this, such as -999, is no reading at the limit


class Scales(NamedTuple):
    """h(x) = x, or log(x + shift), or an item's normal variable. Each tensor is (B, 1, p)."""

    shift: Tensor
    edge: Tensor  # below x + shift = edge the log goes on as asinh does; 0 where there is no log
    floor: End
    ceiling: End
    lowest: Tensor  # of the values that the marker can take
    highest: Tensor
    screened: Tensor  # 1, or 0 for a marker that is taken as it comes: only its imputed values keep to that range
    low_fence: Tensor  # on h; a cell outside the fences may be wild
    high_fence: Tensor
    items: Items

    @classmethod
    def plain(cls, like: Tensor) -> "Scales":
        """Numbers as they come, for markers shaped as `like`."""
        zero, high = torch.zeros_like(like), torch.full_like(like, torch.inf)
        low, none = -high, like.new_zeros(len(like), 0, 3)
        items = Items(none[..., 0].long(), none[..., 1:], none)
        return cls(zero, zero, End(low, low, low), End(high, high, high), low, high, zero, low, high, items)

    def apply(self, x: Tensor) -> Tensor:
        """h(x); for an item, the mean of its level. It may be x itself."""
        return self._with_items(self.continuous(x), x, self.items.apply)

    def continuous(self, x: Tensor) -> Tensor:
        """h(x) for all but the items."""
        h, logged = x, self.edge > 0
        if logged.any():
            edge = self.edge.where(logged, -torch.inf)
            h = (x + self.shift).clamp_min_(edge).log_()
            if any_of(under := x < edge - self.shift):
                places = nonzero(under)
                few, shift, edge = (part.expand_as(h).take(places) for part in (x, self.shift, edge))
                h.put_(places, torch.asinh((few + shift) / edge - 1), accumulate=True)
            h = h if logged.all() else h.where(logged, x)
        return h

    def undo(self, h: Tensor, imputing: bool = False, declared: Tensor | None = None) -> Tensor:
        """Values in the markers' own units, none of them impossible. An item is imputed as one of its levels.

        A cell that was `declared` censored lies beyond what the laboratory reports, and keeps only to its sign.
        """
        x, logged = h, self.edge > 0
        if logged.any():
            x = h.clamp_max(LARGEST_LOG).exp_().sub_(self.shift)
            x = x if logged.all() else x.where(logged, h)
        x = self._with_items(x, h, self.items.level_of if imputing else self.items.undo)
        if declared is not None:
            signed = x.clamp_min(torch.zeros_like(self.lowest).where(self.lowest >= 0, -torch.inf))
            return signed.where(declared, self.undo(h, imputing))
        # Past the last value that was measured, the laboratory would have reported its floor or its ceiling.
        for side, end in ((-1, self.floor), (1, self.ceiling)) if imputing else ():
            if (piled := end.tie.isfinite() & (end.tie != 0)).any():
                x = end.tie.where(piled & (side * (x - end.limit) > 0), x)
        held = self.screened + imputing > 0
        lowest, highest = self.lowest.where(held, -torch.inf), self.highest.where(held, torch.inf)
        return x.clamp(lowest, highest) if (lowest.isfinite() | highest.isfinite()).any() else x

    def _with_items(self, table: Tensor, source: Tensor, convert: Callable[[Tensor], Tensor]) -> Tensor:
        columns = self.items.columns[0]
        return table.index_copy(2, columns, convert(source[..., columns])) if len(columns) else table

    def censoring(self, cells: Cells) -> Cells:
        """The cells with those at a floor or a ceiling censored too, each holding its limit."""
        x, sides = cells.x, cells.sides
        for side, end in ((-1, self.floor), (1, self.ceiling)):
            if end.tie.isfinite().any() and any_of(tied := x <= end.tie if side < 0 else x >= end.tie):
                tied &= x >= end.reach if side < 0 else x <= end.reach
                if sides is not None:  # a declared limit stays, unless it is 0 and so has no log
                    tied &= (sides == 0) | ((sides == side) & (self.edge > 0) & (x + self.shift <= 0))
                if any_of(tied):
                    sides = side * tied.to(torch.int8) if sides is None else sides.masked_fill(tied, side)
                    x = end.limit.where(tied, x)
        return cells._replace(x=x, sides=sides)

    def intervals(self, cells: Cells) -> Intervals:
        """Of h(x), for cells after `censoring`. A bounded cell's value is its limit, or its level's mean."""
        h = self.apply(cells.x)
        found, columns = Intervals.of(h.clone() if h is cells.x else h), self.items.columns[0]
        if cells.sides is None and not len(columns):
            return found
        h, gaps = found.values, found.unknown.mask
        marked = torch.zeros_like(gaps) if cells.sides is None else cells.sides != 0
        bounded = Places.of(marked.index_fill_(2, columns, True) & ~gaps)
        unknown, bounds = Places.of(marked | gaps) if found.unknown else bounded, Bounds(h, h)
        if len(columns):
            bounds = Bounds(*(h.index_copy(2, columns, end) for end in self.items.bounds(cells.x[..., columns])))
        lower, upper = bounds.take(bounded.cells)
        if cells.sides is not None:
            sides = cells.sides.take(bounded.cells)
            lower, upper = lower.masked_fill(sides < 0, -torch.inf), upper.masked_fill(sides > 0, torch.inf)
        if len(columns):  # "at most the highest level" is a gap
            telling = lower.isfinite() | upper.isfinite()
            bounded, lower, upper = bounded.where(telling), lower[telling], upper[telling]
        return Intervals(h, unknown, bounded, Bounds(lower, upper))
