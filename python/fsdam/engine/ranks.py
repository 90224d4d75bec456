"""Weighted ranks, and the correlations and quantiles that come from them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .sample import TINY, Sample


class Ordering(NamedTuple):
    """Series in increasing order along the last axis, with their ties."""

    order: Tensor
    values: Tensor
    runs: tuple[Tensor, Tensor] | None  # where each value's run of ties starts and ends

    @classmethod
    def of(cls, series: Tensor) -> "Ordering":
        series = series.contiguous()
        # NumPy's vectorised sort is several times faster than PyTorch's on a CPU.
        order = series.argsort() if series.is_cuda else torch.from_numpy(np.argsort(series.numpy()))
        values = series.gather(-1, order)
        tied = values[..., 1:] == values[..., :-1]
        if not tied.any():
            return cls(order, values, None)
        place = torch.arange(series.shape[-1], device=series.device).expand_as(order)
        first = place.masked_fill(torch.nn.functional.pad(tied, (1, 0)), 0).cummax(-1).values
        last = place.masked_fill(torch.nn.functional.pad(tied, (0, 1)), series.shape[-1])
        return cls(order, values, (first, last.flip(-1).cummin(-1).values.flip(-1)))

    def sort(self, other: Tensor) -> Tensor:
        return _gather(other, self.order)

    def levels(self, sorted_weights: Tensor) -> Tensor:
        """The weight below each sorted value, plus half of that at it."""
        up_to = sorted_weights.cumsum(-1)
        if self.runs is None:
            return up_to.sub_(sorted_weights, alpha=0.5)
        return (_gather(up_to - sorted_weights, self.runs[0]) + _gather(up_to, self.runs[1])) / 2


def _gather(values: Tensor, index: Tensor) -> Tensor:
    values, index = torch.broadcast_tensors(values, index)
    return values.gather(-1, index)


def ranks(series: Tensor, weights: Tensor) -> Tensor:
    """Weighted mid-ranks along the last axis, centred on 0."""
    ordering = Ordering.of(series)
    levels = ordering.levels(ordering.sort(weights)).sub_(weights.sum(-1, keepdim=True) / 2)
    return torch.empty_like(levels).scatter_(-1, ordering.order, levels)


def unit_ranks(series: Tensor, weights: Tensor) -> Tensor:
    """Ranks scaled so that the dot product of two series is their Spearman correlation."""
    scaled = ranks(series, weights).mul_(weights.sqrt())
    return scaled.div_(scaled.norm(dim=-1, keepdim=True).clamp_min_(1e-9))


def code_series(codes: Tensor) -> Tensor:
    """Codes as (B, m, n), rounded so that equal rows tie however the arithmetic fell."""
    return codes.mT.round(decimals=11)


def spearman(sample: Sample, codes: Tensor) -> Tensor:
    """Each variable against each code, over the rows where it was observed, (B, p, m)."""
    members, n, p = sample.y.shape
    weights, step = sample.weights.mT, max(1, 2**20 // (members * n))
    groups = [slice(start, start + step) for start in range(0, p, step)]

    def series(cells: Tensor, group: slice) -> Tensor:
        return cells[..., group].mT.contiguous().to(weights.device)

    if sample.seen is None:
        scores = unit_ranks(code_series(codes), weights).mT
        return torch.cat([unit_ranks(series(sample.y, g), weights) @ scores for g in groups], 1)

    orderings = [Ordering.of(code) for code in code_series(codes).split(1, 1)]
    parts = []
    for group in groups:
        observed = weights * series(sample.seen, group)
        variables = unit_ranks(series(sample.y, group), observed)
        parts.append(torch.stack([_against(code, variables, observed) for code in orderings], 2))
    return torch.cat(parts, 1)


def _against(code: Ordering, variables: Tensor, weights: Tensor) -> Tensor:
    """Correlations with a code that is ranked afresh among each variable's observed rows."""
    weights = code.sort(weights)
    scores = code.levels(weights).sub_(weights.sum(-1, keepdim=True) / 2).mul_(weights.sqrt_())
    return torch.linalg.vecdot(scores, code.sort(variables)) / scores.norm(dim=-1).clamp_min(TINY)


class Quantiles(NamedTuple):
    """Points of each code's distribution function, (B, m, points)."""

    scores: Tensor
    levels: Tensor  # rank / (n + 1) where the weights are equal

    def at(self, levels: Tensor) -> Tensor:
        """The scores at these levels, interpolated, (B, m, len(levels))."""
        levels = levels.expand(*self.levels.shape[:2], -1).contiguous()
        above = torch.searchsorted(self.levels.contiguous(), levels).clamp(1, self.levels.shape[2] - 1)
        low, high = self.levels.gather(2, above - 1), self.levels.gather(2, above)
        part = ((levels - low) / (high - low).clamp_min(TINY)).clamp(0, 1)
        return self.scores.gather(2, above - 1).lerp(self.scores.gather(2, above), part)


def quantiles(sample: Sample, codes: Tensor, most: int = 2048) -> Quantiles:
    """The codes' distributions, at every row or at `most` points that crowd towards the tails."""
    ordering, n = Ordering.of(code_series(codes)), codes.shape[1]
    levels = (ordering.levels(ordering.sort(sample.weights.mT)) * sample.size + 0.5) / (sample.size + 1)
    if n <= most:
        return Quantiles(ordering.values, levels)
    places = np.unique(np.round((n - 1) * np.sin(np.linspace(0, np.pi / 2, most)) ** 2)).astype(int)
    return Quantiles(ordering.values[..., places], levels[..., places])
