"""The fit maximises the rows' mean bound, with the links' Jacobian, plus the log prior over the number of rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals, Unknown
from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.regression import factor

from .likelihood import Expected, Likelihood, expect, measured_in, quadrature
from .markers import Links, Markers
from .parameters import Gradient, Parameters
from .posterior import Search, restore_, straight_sites
from .priors import Marginals, Prior, Sites, StandardNormal
from .splines import Splines

SHORTEST = 0.1  # after the markers have moved, no row's step is shorter

# Moves some rows' searches on, now that the markers have changed.
Advance = Callable[[Likelihood, Prior, Sites], tuple[Search, Expected]]


def one_step(cells: Likelihood, prior: Prior, sites: Sites) -> tuple[Search, Expected]:
    search, before = Search.at(cells, sites._replace(length=sites.length.clamp_min(SHORTEST)), prior.marginals(sites))
    search, after, stayed = search.take(search.propose(prior), cells, prior)
    return search, restore_(after, before, stayed)


class Block(NamedTuple):
    """Some rows' cells, laid out once for many steps."""

    cells: Intervals
    weights: Tensor
    recorded: Tensor  # (B, n, p): a censored cell at its limit
    measured: Tensor | None

    @classmethod
    def of(cls, cells: Intervals, weights: Tensor) -> Block:
        return cls(cells, weights, cells.at_limits(), measured_in(cells))

    def bounds(self, linked: Tensor) -> Unknown:
        """A censored cell's limit moves with the link. An ordinal marker's link is straight, and moves nothing."""
        bounded = self.cells.bounded
        if not len(bounded.cells):
            return bounded
        moves = linked.take(bounded.cells) - self.recorded.take(bounded.cells)
        return bounded._replace(lower=bounded.lower + moves, upper=bounded.upper + moves)

    def evaluate(
        self, markers: Markers, links: Splines, prior: Prior, sites: Sites, advance: Advance
    ) -> tuple[Search, Tensor, Gradient]:
        """The rows' searches, their bounds (B, n, 1), and the weighted sum of those bounds' derivatives.

        Where the posteriors are at their best, the derivatives with them held fixed are the whole derivatives.
        """
        pieces, weights, m = links.pieces(self.recorded), self.weights, markers.directions.shape[2]
        linked, slopes = links.at(self.recorded, pieces)
        cells = Likelihood.of(markers, linked, self.measured, self.bounds(linked))
        search, now = advance(cells, prior, sites)
        q, node_weights = search.q, quadrature(weights.device)[1]
        counted = weights.expand_as(linked) if self.measured is None else self.measured * weights

        spread = torch.bmm(now.curvature.mT, weights * q.covariance).unflatten(2, (m, m))
        by_direction = torch.bmm(now.slope.mT, weights * q.mean) - (spread @ markers.directions[..., None])[..., 0]
        residuals = now.residuals.mul_(node_weights.view(-1, 1, 1, 1) * weights)
        by_curve = cells.curves.gradient(now.nodes, now.pieces, residuals)
        by_noise = (torch.bmm(weights.mT, now.squares) - counted.sum(1, keepdim=True)).mT / 2
        unit = markers.noise.rsqrt().mT
        by_link = links.gradient(self.recorded, pieces, residuals.sum(0).mul_(-unit), counted / slopes)

        bound = search.bound + self._log_jacobian(markers, slopes)
        return search, bound, Gradient(by_direction, *by_curve, by_noise, *by_link)

    def bound(self, markers: Markers, links: Splines, q: Marginals) -> Tensor:
        """The same bounds alone, under a given q."""
        linked, slopes = links.at(self.recorded)
        cells = Likelihood.of(markers, linked, self.measured, self.bounds(linked))
        return expect(cells, q)[0] + self._log_jacobian(markers, slopes)

    def _log_jacobian(self, markers: Markers, slopes: Tensor) -> Tensor:
        """A measured cell's density has the factor link'(y) / sd."""
        logs = (slopes * markers.noise.rsqrt().mT).log_()
        return (logs if self.measured is None else logs.mul_(self.measured)).sum(2, keepdim=True)


class Point(NamedTuple):
    """Free numbers, and the objective there."""

    numbers: Tensor  # (B, 1, d)
    value: Tensor  # (B, 1, 1)
    gradient: Tensor
    sites: tuple[Sites, ...]  # for each block of rows
    marginals: tuple[Marginals, ...]
    bounds: tuple[Tensor, ...]


class Objective:
    """For independent rows, unless other priors are given."""

    def __init__(self, parameters: Parameters, parts: Sequence[slice] | None = None) -> None:
        cells, weights = parameters.cells, parameters.weights
        self.parameters, (_, n, self.p) = parameters, cells.shape
        self.parts = parts or row_blocks((n, 4 * self.p), weights.device)
        whole = len(self.parts) == 1
        self.blocks = [Block.of(cells if whole else cells.rows(rows), weights[:, rows]) for rows in self.parts]

    def by_marker(self, numbers: Tensor) -> Tensor:
        return numbers.view(len(numbers), self.p, -1)

    def fitted(self, numbers: Tensor) -> tuple[Markers, Links]:
        numbers = self.by_marker(numbers)
        return self.parameters.markers(numbers), self.parameters.links(numbers)[0]

    def first_sites(self, numbers: Tensor) -> tuple[Sites, ...]:
        markers, links = self.fitted(numbers)
        return tuple(straight_sites(markers, links.apply(block.cells)) for block in self.blocks)

    def at(
        self,
        numbers: Tensor,
        sites: Sequence[Sites],
        priors: Sequence[Prior] | None = None,
        advance: Advance = one_step,
    ) -> Point:
        parameters, own = self.parameters, self.by_marker(numbers)
        markers, (links, shares) = parameters.markers(own), parameters.links(own)
        splines = links.splines()

        def evaluate(i: int) -> tuple[Sites, Marginals, Tensor, tuple[Tensor, Gradient]]:
            block, prior = self.blocks[i], StandardNormal() if priors is None else priors[i]
            search, bound, gradient = block.evaluate(markers, splines, prior, sites[i], advance)
            return search.sites, search.q, bound, (torch.bmm(block.weights.mT, bound), gradient)

        moved, marginals, bounds, sums = zip(*over_blocks(evaluate, range(len(sites)), numbers.device), strict=True)
        value, by = sums[0] if len(sums) == 1 else combine(lambda *terms: torch.stack(terms).sum(0), *sums)
        gradient = parameters.gradient(own, markers, links, shares, by).view_as(numbers)
        return Point(numbers, value + parameters.log_prior(own, markers), gradient, moved, marginals, bounds)

    def metric(self, point: Point) -> Callable[[Tensor], Tensor]:
        """From gradients (B, k, d) to EM's steps."""
        information = self.parameters.information(self.by_marker(point.numbers))
        return partial(_by_blocks, torch.cholesky_inverse(factor(information)))


def _by_blocks(inverses: Tensor, vectors: Tensor) -> Tensor:
    return (inverses @ vectors.unflatten(2, inverses.shape[1:3]).movedim(1, 3)).flatten(1, 2).mT
