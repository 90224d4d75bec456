"""The log-likelihood of a row's cells, at given factors z and averaged over a Gaussian q(z).

Under q each index u_j = direction_j . z is normal, so its expectation takes a few Gauss-Hermite nodes however many
factors there are.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals, Unknown, put_
from fsdam.engine.machine.runtime import nonzero
from fsdam.engine.numerics.lowrank import outer_products
from fsdam.engine.numerics.solvers import TINY
from fsdam.engine.numerics.truncated import Truncated, truncated_normal

from .markers import Markers
from .priors import Marginals, some_rows
from .splines import Splines


@cache
def quadrature(device: torch.device) -> tuple[Tensor, Tensor]:
    """Three Gauss-Hermite nodes x, and the weights that give E f(x)."""
    nodes = torch.tensor([-math.sqrt(3), 0, math.sqrt(3)], dtype=torch.float64, device=device)
    return nodes.view(-1, 1, 1, 1), nodes.new_tensor([1 / 6, 2 / 3, 1 / 6])


class Likelihood(NamedTuple):
    """Linked cells and their markers as the E-step reads them, with each marker in units of its noise."""

    values: Tensor  # (B, n, p); any finite number where a cell is not measured
    measured: Tensor | None  # (B, n, p): 1 or 0; None if all are
    bounded: Unknown
    directions: Tensor  # (B, p, m)
    squares: Tensor  # (B, p, m^2): their outer products
    curves: Splines

    @classmethod
    def of(cls, markers: Markers, values: Tensor, measured: Tensor | None, bounded: Unknown) -> Likelihood:
        unit = markers.noise.rsqrt()
        if len(bounded.cells):
            theirs = unit.take(bounded.markers)
            bounded = bounded._replace(lower=bounded.lower * theirs, upper=bounded.upper * theirs)
        curves = Splines.of(markers.means * unit, markers.slopes * unit)
        return cls(values * unit.mT, measured, bounded, markers.directions, outer_products(markers.directions), curves)

    @classmethod
    def of_cells(cls, markers: Markers, cells: Intervals) -> Likelihood:
        return cls.of(markers, cells.lower if cells.complete else cells.filled(0), measured_in(cells), cells.bounded)

    def rows(self, rows: Tensor) -> Likelihood:
        """Some of them, in order."""
        (_, n, p), bounded = self.values.shape, self.bounded
        if len(bounded.cells):
            new = rows.new_full((n,), -1).index_copy_(0, rows, torch.arange(len(rows), device=rows.device))
            bounded = bounded.where(nonzero(new[bounded.rows % n] >= 0))
            own = bounded.rows // n * len(rows) + new[bounded.rows % n]
            bounded = bounded._replace(rows=own, cells=own * p + bounded.markers % p)
        values, measured = some_rows((self.values, self.measured), rows)
        return self._replace(values=values, measured=measured, bounded=bounded)

    def bounded_noise(self, signal: Tensor) -> Truncated:
        """The noise of each censored or ordinal cell, given each of the signals (..., B, n, p)."""
        there = signal.flatten(1).index_select(1, self.bounded.cells)
        return truncated_normal(
            there.new_zeros(()), there.new_ones(()), self.bounded.lower - there, self.bounded.upper - there
        )

    def log_at(self, z: Tensor) -> Tensor:
        """Of each row at each of the points (points, B, n, m), up to a constant."""
        signal, _ = self.curves.at(z @ self.directions.mT)
        terms = (self.values - signal).square_().mul_(-0.5)
        if self.measured is not None:
            terms *= self.measured
        if len(self.bounded.cells):
            terms.flatten(1).index_copy_(1, self.bounded.cells, self.bounded_noise(signal).log_mass)
        return terms.sum(3)


def measured_in(cells: Intervals) -> Tensor | None:
    return (
        None
        if cells.complete
        else put_(torch.ones_like(cells.lower, memory_format=torch.contiguous_format), cells.unknown.cells, 0)
    )


class Expected(NamedTuple):
    """Each cell's terms under q, of which the bound's derivatives are made. A gap's are 0."""

    slope: Tensor  # (B, n, p): E d log p / du
    curvature: Tensor  # (B, n, p): -E d^2 log p / du^2
    squares: Tensor  # (B, n, p): E noise^2, less 1 in a censored or ordinal cell
    nodes: Tensor  # (3, B, n, p): the index at each node
    pieces: Tensor  # (3, B, n, p): the piece of its curve that it falls in
    residuals: Tensor  # (3, B, n, p): the expected noise there


def expect(cells: Likelihood, q: Marginals) -> tuple[Tensor, Expected]:
    """Each row's bound (B, n, 1), without the measured cells' normalising constants, and its cells' terms."""
    points, weights = quadrature(q.mean.device)
    sd = torch.bmm(q.covariance, cells.squares.mT).clamp_min_(TINY).sqrt_()
    nodes = torch.addcmul(torch.bmm(q.mean, cells.directions.mT), points, sd)
    signal, slopes = cells.curves.at(nodes, pieces := cells.curves.pieces(nodes))
    noise = cells.bounded_noise(signal) if len(places := cells.bounded.cells) else None
    residuals = torch.sub(cells.values, signal, out=signal)
    if cells.measured is not None:
        residuals *= cells.measured
    squares = misfit = _mean_square(residuals)
    if noise is not None:
        # The derivatives of an interval's log probability are those of a measured cell, averaged over the interval.
        residuals.flatten(1).index_copy_(1, places, noise.mean)
        misfit = put_(squares.clone(), places, -2 * weights @ noise.log_mass)
        put_(squares, places, weights @ (noise.mean.square() + noise.variance) - 1)
    # Stein's identity gives the second derivative from the first: E f''(u) = E x f'(u) / sd.
    below, middle, above = slopes.mul_(residuals)
    curvature = (below - above).div_(sd).div_(2 * math.sqrt(3))
    slope = below.lerp_(above, 1 / 2).lerp_(middle, 2 / 3)
    bound = misfit.sum(2, keepdim=True).mul_(-0.5).sub_(q.divergence)
    return bound, Expected(slope, curvature, squares, nodes, pieces, residuals)


def _mean_square(values: Tensor) -> Tensor:
    below, middle, above = values
    return below.square().addcmul_(above, above).addcmul_(middle, middle, value=4).div_(6)
