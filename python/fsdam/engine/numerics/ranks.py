"""Weighted ranks, and the correlations and quantiles that come from them."""

from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.blocks import by_variables
from fsdam.engine.machine.runtime import argsort

from .nested import combine
from .sample import Sample, effective_size
from .solvers import TINY


class Ordering(NamedTuple):
    """Series in increasing order along the last axis, with their ties."""

    order: Tensor
    values: Tensor
    runs: Tensor | None  # which run of equal values each sorted value is in; None without ties

    @classmethod
    def of(cls, series: Tensor) -> Ordering:
        series = series.contiguous()
        order = argsort(series)
        values = series.gather(-1, order)
        rises = values[..., 1:] != values[..., :-1]
        return cls(order, values, torch.nn.functional.pad(rises, (1, 0)).cumsum(-1) if not rises.all() else None)

    def sort(self, other: Tensor) -> Tensor:
        other, order = torch.broadcast_tensors(other, self.order)
        return other.gather(-1, order)

    def levels(self, sorted_weights: Tensor) -> Tensor:
        """The weight below each sorted value, plus half of that at it."""
        if self.runs is None:
            return sorted_weights.cumsum(-1).sub_(sorted_weights, alpha=0.5)
        runs = self.runs.expand_as(sorted_weights)
        at = torch.zeros_like(sorted_weights).scatter_add_(-1, runs, sorted_weights)
        return at.cumsum(-1).sub_(at, alpha=0.5).gather(-1, runs)

    def ranks(self, weights: Tensor) -> Tensor:
        """Weighted mid-ranks in the series' own order, centred on 0."""
        equal = bool((weights == weights[..., :1]).all())
        levels = self.levels(weights.expand_as(self.order) if equal else self.sort(weights))
        levels -= weights.sum(-1, keepdim=True) / 2
        return torch.empty_like(levels).scatter_(-1, self.order, levels)

    def unit_ranks(self, weights: Tensor) -> Tensor:
        """Ranks scaled so that the dot product of two series is their Spearman correlation."""
        scaled = self.ranks(weights).mul_(weights.sqrt())
        return scaled.div_(scaled.norm(dim=-1, keepdim=True).clamp_min_(1e-9))


def order_scores(scores: Tensor) -> Ordering:
    """Scores (B, n, m) as m series, rounded so that equal rows tie however the arithmetic fell."""
    return Ordering.of(scores.mT.round(decimals=12))


def spearman(sample: Sample, scores: Ordering) -> Tensor:
    """Each variable against each score, over the rows where it was observed, (B, p, m)."""
    n, weights = sample.y.shape[1], sample.weights.mT
    ranks = scores.unit_ranks(weights).mT
    # Ranking a score afresh would change nothing in the third decimal for a variable that lacks so little.
    afresh = sample.seen is not None and not (n > 10_000 and (sample.coverage > 0.999).all())
    orderings = [combine(itemgetter(np.s_[:, j : j + 1]), scores) for j in range(scores.order.shape[1] * afresh)]

    def correlations(series: Tensor, seen: Tensor | None = None) -> Tensor:
        observed = weights if seen is None else weights * seen.contiguous().to(weights.device)
        variables = Ordering.of(series.to(weights.device)).unit_ranks(observed)
        if not afresh:
            return variables @ ranks
        weighted = variables.mul_(observed.sqrt())
        return torch.stack([_against(score, weighted, observed) for score in orderings], 2)

    return by_variables(
        correlations, [sample.y.mT, *([] if sample.seen is None else [sample.seen.mT])], dim=1, copies=4
    )


def _against(score: Ordering, weighted: Tensor, weights: Tensor) -> Tensor:
    """Correlations with a score that is ranked afresh among each variable's observed rows.

    `weighted` are the variables' standardised ranks times their `weights`.
    """
    weights = score.sort(weights)
    ranks = score.levels(weights).sub_(weights.sum(-1, keepdim=True) / 2)
    return score.sort(weighted).mul_(ranks).sum(-1) / weights.mul_(ranks).mul_(ranks).sum(-1).sqrt().clamp_min(TINY)


class Quantiles(NamedTuple):
    """Points of each score's distribution function, (B, m, points)."""

    scores: Tensor
    levels: Tensor  # rank / (n + 1) where the weights are equal

    def at(self, levels: Tensor) -> Tensor:
        """The scores at these levels, interpolated, (B, m, len(levels))."""
        return interpolate(levels.expand(*self.levels.shape[:2], -1), self.levels, self.scores)

    def normal(self, scores: Tensor) -> Tensor:
        """Phi^-1(F(score)) for scores (B, m, n). Beyond the training rows it goes on at its mean slope."""
        ends, normal_ends = self.scores[..., [0, -1]], torch.special.ndtri(self.levels[..., [0, -1]])
        slope = normal_ends.diff() / ends.diff().clamp_min(1e-12)
        inside = scores.clamp(ends[..., :1], ends[..., 1:])
        return torch.special.ndtri(interpolate(inside, self.scores, self.levels)).addcmul_(scores - inside, slope)


def interpolate(at: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The broken line through the points (x, y), along the last axis, level beyond its ends."""
    above = torch.searchsorted(x.contiguous(), at.contiguous()).clamp_(1, x.shape[2] - 1)
    low, high = x.gather(2, above - 1), x.gather(2, above)
    return y.gather(2, above - 1).lerp(y.gather(2, above), ((at - low) / (high - low).clamp_min(TINY)).clamp_(0, 1))


def quantiles(weights: Tensor, ordering: Ordering, most: int = 2048) -> Quantiles:
    """The scores' distributions, at every row or at `most` points that crowd towards the tails."""
    n, size = ordering.order.shape[2], effective_size(weights)
    levels = (ordering.levels(ordering.sort(weights.mT)) * size + 0.5) / (size + 1)
    if n <= most:
        return Quantiles(ordering.values, levels)
    places = np.unique(np.round((n - 1) * np.sin(np.linspace(0, np.pi / 2, most)) ** 2)).astype(int)
    return Quantiles(ordering.values[..., places], levels[..., places])
