"""Each marker's values in increasing order, and what can be read off them: quantiles, and piles at the ends."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.machine.kernels import sort_
from fsdam.engine.observation.constants import DILUTIONS, FEW_VALUES, FEWEST_CELLS, PILE, TRIM


class Sorted(NamedTuple):
    """Series (B, p, n), of which the values from `start` to before `stop` count. Gaps come last, as inf."""

    values: Tensor
    start: Tensor  # (B, p, 1)
    stop: Tensor

    @classmethod
    def of(cls, series: Tensor) -> "Sorted":
        """Of series whose gaps are NaN."""
        values = sort_(series.nan_to_num(torch.inf))
        count = torch.searchsorted(values, values.new_full((*values.shape[:2], 1), torch.inf))
        return cls(values, torch.zeros_like(count), count)

    @property
    def size(self) -> Tensor:
        return self.stop - self.start

    def at(self, places: Tensor) -> Tensor:
        return self.values.gather(2, places.minimum(self.stop - 1).clamp_min(0))

    def below(self, value: Tensor) -> Tensor:
        """How many cells are less than the value."""
        return torch.searchsorted(self.values, value)

    def up_to(self, value: Tensor) -> Tensor:
        return torch.searchsorted(self.values, value, right=True)

    def between(self, low: Tensor, high: Tensor) -> "Sorted":
        """The values strictly between those."""
        return Sorted(self.values, self.up_to(low).maximum(self.start), self.below(high).minimum(self.stop))

    def least(self) -> Tensor:
        return self.at(self.start)

    def most(self) -> Tensor:
        return self.at(self.stop - 1)

    def quantiles(self, *levels: float) -> tuple[Tensor, ...]:
        """Each between two neighbours, so that it is no one participant's value."""
        places = self.start + (self.values.new_tensor(levels) * (self.size - 2)).round().long().clamp_min(0)
        margin = 2 * (self.size >= FEWEST_CELLS)  # two typos are over 5% of a short table
        places = places.clamp(self.start + margin, (self.stop - 2 - margin).maximum(self.start))
        return (self.at(places) / 2 + self.at(places + 1) / 2).split(1, 2)

    def trimmed(self) -> tuple[Tensor, Tensor]:
        """The least and the greatest value, possible typos aside."""
        aside = (TRIM * self.size.double()).ceil().long() * (self.size >= FEWEST_CELLS)
        return self.at(self.start + aside), self.at(self.stop - 1 - aside)

    def piles(self) -> tuple[Tensor, Tensor]:
        """The values at which the cells pile up at either end, or infinities."""
        (low, high), (lowish, highish) = self.trimmed(), self.quantiles(0.05, 0.95)
        inwards = torch.cat([self.up_to(low), self.below(high) - 1], 2)
        ends, neighbours = torch.cat([low, high], 2), self.at(inwards)
        tied, next_tied = (self.up_to(each) - self.below(each) for each in (ends, neighbours))
        beyond = torch.cat([self.below(low), self.stop - self.up_to(high)], 2)
        # More than rounding would give, with next to nothing beyond; and not a rare code far out, such as 9999.
        piled = (tied >= PILE) & (tied > 2 * next_tied) & (tied >= 4 * beyond) & (self.size - tied > 2 * beyond)
        piled &= (tied >= 0.05 * self.size) | ((ends - neighbours).abs() < 3 * (highish - lowish))
        floor, ceiling = ends.where(piled, ends.new_tensor([-torch.inf, torch.inf])).split(1, 2)
        return floor.contiguous(), ceiling.contiguous()

    def discrete(self) -> Tensor:
        """Few values, most of them repeated. A floor with a handful of measurements above it is no such marker."""
        rises = self.values[..., 1:] > self.values[..., :-1]
        steps = rises.sum(2, keepdim=True) - (self.stop < self.values.shape[2]).long()
        above = self.stop - self.up_to(self.trimmed()[0])
        positive = self.between(torch.zeros_like(least := self.least()), torch.full_like(least, torch.inf))
        titres = (steps >= 3) & (least >= 0) & (self.trimmed()[1] >= DILUTIONS * positive.least())
        return ~titres & (steps > 0) & (steps < FEW_VALUES) & ((above >= 2 * steps) | (above < 2))
