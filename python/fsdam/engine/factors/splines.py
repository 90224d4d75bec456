"""Increasing curves of a variable u that is roughly standard normal: an index of the factors, or a marker.

A curve is given by its positive slopes at equally spaced knots. The slope is linear between knots and constant
beyond them, so the curve is a quadratic spline that rises everywhere, and is straight outside the knots.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.runtime import tensor

KNOTS = 13
REACH = 3.0  # the outermost knots are at this many standard deviations
SPACING = 2 * REACH / (KNOTS - 1)
PIECES = KNOTS + 1
# The prior on a curve: standard deviations of the first and second derivatives of its log slope.
TILT, BEND = 1.5, 1.25


class Basis(NamedTuple):
    """The curves that have slope 1 at one knot and 0 at the others, each with mean 0 over u."""

    polynomials: Tensor  # (3, KNOTS, PIECES): the coefficients of 1, u and u^2
    gram: Tensor  # (KNOTS, KNOTS): their covariances
    mass: Tensor  # (KNOTS, 1): their mean slopes, which sum to 1
    shapes: Tensor  # (KNOTS - 1, KNOTS): standard normal weights on these give log slopes from the prior


@cache
def basis(device: torch.device) -> Basis:
    knots, unit = np.linspace(-REACH, REACH, KNOTS), np.eye(KNOTS)
    # Each piece is height + slope (u - start) + bend (u - start)^2.
    start, slope = np.r_[knots[0], knots], np.c_[unit[:, 0], unit]
    bend = np.pad(np.diff(unit) / (2 * SPACING), ((0, 0), (1, 1)))
    height = np.pad((unit[:, 1:] + unit[:, :-1]).cumsum(1) * SPACING / 2, ((0, 0), (2, 0)))
    polynomials = np.stack([height - slope * start + bend * start**2, slope - 2 * bend * start, bend])

    u = np.linspace(-8, 8, 3201)
    density, on_grid = np.exp(-(u**2) / 2), polynomials[..., np.searchsorted(knots, u)]
    density /= density.sum()
    values, slopes = on_grid[0] + u * on_grid[1] + u**2 * on_grid[2], on_grid[1] + 2 * u * on_grid[2]
    means = (values @ density)[:, None]
    polynomials[0] -= means

    first, second = np.diff(unit) / TILT, np.diff(unit, 2) / (BEND * SPACING)
    roughness, shapes = np.linalg.eigh((first @ first.T + second @ second.T) / SPACING)
    parts = (
        polynomials,
        ((values - means) * density) @ (values - means).T,
        (slopes @ density)[:, None],
        (shapes[:, 1:] / np.sqrt(roughness[1:])).T,  # the first shape is a constant
    )
    return Basis(*(tensor(part, device) for part in parts))


def piece_of(u: Tensor) -> Tensor:
    """From 0 to KNOTS, also for NaN."""
    return torch.add(u.new_tensor(REACH / SPACING + 1), u, alpha=1 / SPACING).clamp_(0, KNOTS).int().clamp_(0, KNOTS)


def basis_at(u: Tensor) -> tuple[Tensor, Tensor]:
    """The basis curves' values and slopes, (..., KNOTS)."""
    constant, linear, quadratic = basis(u.device).polynomials.mT[:, piece_of(u)]
    linear = torch.addcmul(linear, quadratic, u[..., None])
    return constant.addcmul_(linear, u[..., None]), linear.addcmul_(quadratic, u[..., None])


class Splines(NamedTuple):
    """One curve for each variable of each member, laid out for looking up."""

    coefficients: Tensor  # (3, B * p * PIECES)
    first: Tensor  # (B, 1, p): the place of each curve's first piece

    @classmethod
    def of(cls, means: Tensor, slopes: Tensor) -> Splines:
        """From each curve's mean, (B, p, 1), and its slopes at the knots, (B, p, KNOTS)."""
        coefficients = slopes.flatten(0, 1) @ basis(slopes.device).polynomials
        coefficients[0].add_(means.flatten(0, 1))
        first = torch.arange(0, means.numel() * PIECES, PIECES, device=slopes.device, dtype=torch.int32)
        return cls(coefficients.flatten(1), first.view(len(slopes), 1, -1))

    def pieces(self, u: Tensor) -> Tensor:
        """The place of the piece that each of u (..., B, n, p) falls in."""
        return piece_of(u).add_(self.first)

    def at(self, u: Tensor, pieces: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """g(u) and g'(u)."""
        pieces = (self.pieces(u) if pieces is None else pieces).flatten()
        constant, linear, quadratic = (row.index_select(0, pieces).view(u.shape) for row in self.coefficients)
        linear.addcmul_(quadratic, u)
        return constant.addcmul_(linear, u), linear.addcmul_(quadratic, u)

    def inverse(self, values: Tensor) -> Tensor:
        """The u (B, n, p) at which the curves have these values."""
        members, _, p = self.first.shape
        knots = torch.linspace(-REACH, REACH, KNOTS, dtype=values.dtype, device=values.device)
        heights, slopes = (part.mT.contiguous() for part in self.at(knots[:, None].expand(members, -1, p)))
        piece = torch.searchsorted(heights, values.mT.contiguous())
        start = (piece - 1).clamp_min_(0)
        rise, slope = values - heights.gather(2, start).mT, slopes.gather(2, start).mT
        bend = self.coefficients[2].take(piece.mT + self.first)
        # The root of slope d + bend d^2 = rise, in the form that holds for a straight piece too.
        return knots.take(start.mT) + 2 * rise / (slope + (slope.square() + 4 * bend * rise).clamp_min(0).sqrt())

    def gradient(
        self, u: Tensor, pieces: Tensor, of_values: Tensor, of_slopes: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The derivatives of the sum of of_values * g(u) + of_slopes * g'(u), in the means and in the knots' slopes."""
        linear = of_values * u if of_slopes is None else torch.addcmul(of_slopes, of_values, u)
        quadratic = linear * u if of_slopes is None else (linear + of_slopes).mul_(u)
        sums, pieces = torch.zeros_like(self.coefficients), pieces.flatten().long()
        for row, terms in zip(sums, (of_values, linear, quadratic), strict=True):
            row.scatter_add_(0, pieces, terms.flatten())
        sums, members = sums.view(3, -1, PIECES), (len(self.first), -1)
        slopes = (sums @ basis(u.device).polynomials.mT).sum(0)
        return sums[0].sum(1, keepdim=True).unflatten(0, members), slopes.unflatten(0, members)
