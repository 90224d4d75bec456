"""Fitting the Gaussian to interval cells, by EM."""

import torch
from torch import Tensor

from fsdam.engine.numerics.nested import choose
from fsdam.engine.numerics.sample import Doubt, effective_size
from fsdam.engine.observation.conditioning import Posterior, Unknowns
from fsdam.engine.observation.constants import MOST_ROUNDS, SETTLED, WIDE_ROUNDS
from fsdam.engine.observation.gaussian import Gaussian, from_moments
from fsdam.engine.observation.intervals import Intervals


def first_guess(cells: Intervals, weights: Tensor) -> Gaussian:
    """The Gaussian of the rows with each unknown cell as near to 0 as it can be, stretched to make up for the gaps."""
    if cells.complete:
        return maximise(cells.lower, weights, None)
    y = cells.nearest(weights.new_zeros(()))
    coverage = (weights.mT @ cells.seen().to(y.dtype)).clamp_min(1e-3)
    return maximise(y.div_(coverage.sqrt()), weights, None)


def maximise(y: Tensor, weights: Tensor, doubt: Doubt | None, last: Gaussian | None = None) -> Gaussian:
    """The M-step: S = Cov(E[y | cells]) + E[Cov(y | cells)], from the expected rows and the doubt about them."""
    mean, size = weights.mT @ y, effective_size(weights)
    rows = (y - mean).mul_(weights.sqrt())
    if doubt is None:
        return from_moments(mean, rows, 0.0, size)
    return from_moments(mean, torch.cat([rows, doubt.rows], 1), doubt.rest, size, last)


def unsettled(move: Tensor, weights: Tensor) -> Tensor:
    """Whether any marker's root mean square move in a round exceeds SETTLED / sqrt(rows), (B, 1, 1)."""
    return (weights.mT @ move.square_()).amax(2, keepdim=True) > SETTLED**2 * weights.square().sum(1, keepdim=True)


def fit_gaussian(cells: Intervals, weights: Tensor, start: Gaussian | None = None) -> Gaussian:
    """EM, until the expected cells have settled."""
    if cells.complete:
        return first_guess(cells, weights)
    gaussian = first_guess(cells, weights) if start is None else start
    unknowns, sites, last = Unknowns(cells), None, cells.nearest(gaussian.mean)
    # What a round leaves undone is about its move times the odds that a cell is unknown.
    unknown = weights.mT @ unknowns.mask.to(weights.dtype)
    odds = (unknown / (1 - unknown)).clamp_max(1)
    running = torch.ones_like(weights[:, :1], dtype=torch.bool)
    for _ in range(WIDE_ROUNDS if gaussian.loadings.shape[2] < unknowns.shape[2] else MOST_ROUNDS):
        posterior = Posterior(gaussian, unknowns, 2 * (sites is None), sites)
        y = posterior.mean()
        gaussian = choose(running, maximise(y, weights, posterior.solved.doubt(weights), gaussian), gaussian)
        running = running & unsettled(last.sub_(y).mul_(odds), weights)
        if not running.any():
            break
        last, sites = y, posterior.matched_sites()
    return gaussian
