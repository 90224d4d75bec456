"""Fitting the Gaussian to interval cells, by EM."""

import torch
from torch import Tensor

from fsdam.engine.numerics.nested import choose
from fsdam.engine.numerics.pca import covariance_rows
from fsdam.engine.numerics.sample import Doubt, effective_size
from fsdam.engine.observation.conditioning import Posterior, Unknowns
from fsdam.engine.observation.constants import MOST_ROUNDS, SETTLED, WIDE_ROUNDS
from fsdam.engine.observation.gaussian import Gaussian, from_moments
from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.places import Places


def first_guess(cells: Intervals, weights: Tensor) -> Gaussian:
    """The Gaussian of the rows with each unknown cell as near to 0 as it can be, stretched to make up for the gaps."""
    if cells.complete:
        return maximise(cells.lower, weights, None)
    y = cells.nearest(weights.new_zeros(()))
    coverage = (1 - Places.of(~cells.seen()).per_marker(weights)).clamp_min(1e-3)
    return maximise(y.div_(coverage.sqrt()), weights, None)


def maximise(y: Tensor, weights: Tensor, doubt: Doubt | None, last: Gaussian | None = None) -> Gaussian:
    """The M-step: S = Cov(E[y | cells]) + E[Cov(y | cells)], from the expected rows and the doubt about them."""
    mean, rows = covariance_rows(y, weights, doubt)
    return from_moments(mean, rows, 0.0 if doubt is None else doubt.rest, effective_size(weights), last)


def unsettled(moves: Tensor, weights: Tensor) -> Tensor:
    """Whether any marker's mean square move in a round, (B, 1, p), exceeds SETTLED^2 / rows."""
    return moves.amax(2, keepdim=True) > SETTLED**2 / effective_size(weights)


def fit_gaussian(cells: Intervals, weights: Tensor, start: Gaussian | None = None) -> Gaussian:
    """EM, until the expected cells have settled."""
    if cells.complete:
        return first_guess(cells, weights)
    gaussian = first_guess(cells, weights) if start is None else start
    unknowns, sites = Unknowns(cells), None
    last = cells.map(lambda bound: bound.take(unknowns.places)).nearest(gaussian.mean.take(unknowns.markers))
    # What a round leaves undone is about its move times the odds that a cell is unknown.
    unknown = unknowns.listed.per_marker(weights)
    odds = unknown / (1 - unknown).maximum(unknown)
    running = torch.ones_like(weights[:, :1], dtype=torch.bool)
    for _ in range(WIDE_ROUNDS if gaussian.loadings.shape[2] < unknowns.shape[2] else MOST_ROUNDS):
        posterior = Posterior(gaussian, unknowns, 2 * (sites is None), sites)
        y = posterior.mean()
        gaussian = choose(running, maximise(y, weights, posterior.solved.doubt(weights), gaussian), gaussian)
        expected = y.take(unknowns.places)
        moves = unknowns.listed.per_marker(weights, (expected - last).square())
        running = running & unsettled(odds.square() * moves, weights)
        if not running.any():
            break
        last, sites = expected, posterior.matched_sites()
        del posterior, y  # each holds a table
    return gaussian
