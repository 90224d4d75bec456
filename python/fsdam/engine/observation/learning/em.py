"""Fitting the Gaussian to interval cells, by EM."""

import torch
from torch import Tensor

from fsdam.engine.numerics.nested import choose
from fsdam.engine.numerics.pca import covariance_rows
from fsdam.engine.numerics.sample import Doubt, effective_size
from fsdam.engine.observation.conditioning import Posterior
from fsdam.engine.observation.constants import MOST_ROUNDS, SETTLED, WIDE_ROUNDS
from fsdam.engine.observation.gaussian import Gaussian, from_moments
from fsdam.engine.observation.intervals import Intervals


def first_guess(cells: Intervals, weights: Tensor) -> Gaussian:
    """The Gaussian of the rows with each unknown cell as near to 0 as it can be, stretched to make up for the gaps.

    It writes those guesses into `cells`.
    """
    if cells.complete:
        return maximise(cells.values, weights, None)
    y = cells.unknown.put(cells.values, cells.confined(weights.new_zeros(len(cells.unknown))))
    (mean, rows), stretch = covariance_rows(y, weights), cells.coverage(weights).clamp_min(1e-3).rsqrt()
    return from_moments(mean * stretch, rows.mul_(stretch), 0.0, effective_size(weights))


def maximise(y: Tensor, weights: Tensor, doubt: Doubt | None, last: Gaussian | None = None) -> Gaussian:
    """The M-step: S = Cov(E[y | cells]) + E[Cov(y | cells)], from the expected rows and the doubt about them."""
    mean, rows = covariance_rows(y, weights, doubt)
    return from_moments(mean, rows, 0.0 if doubt is None else doubt.rest, effective_size(weights), last)


def unsettled(moves: Tensor, weights: Tensor) -> Tensor:
    """Whether any marker's mean square move in a round, (B, 1, p), exceeds SETTLED^2 / rows."""
    return moves.amax(2, keepdim=True) > SETTLED**2 / effective_size(weights)


def fit_gaussian(cells: Intervals, weights: Tensor, start: Gaussian | None = None) -> Gaussian:
    """EM, until the expected cells have settled. It writes them into `cells`."""
    if cells.complete:
        return first_guess(cells, weights)
    gaussian = first_guess(cells, weights) if start is None else start
    unknown, sites = cells.unknown, None
    last = cells.confined(gaussian.mean.take(unknown.markers))
    # What a round leaves undone is about its move times the odds that a cell is unknown.
    share = unknown.per_marker(weights)
    odds = share / (1 - share).maximum(share)
    running = torch.ones_like(weights[:, :1], dtype=torch.bool)
    for _ in range(WIDE_ROUNDS if gaussian.loadings.shape[2] < unknown.shape[2] else MOST_ROUNDS):
        posterior = Posterior(gaussian, cells, 2 * (sites is None), sites)
        expected, doubt = cells.confined(posterior.solved.means), posterior.solved.doubt(weights)
        moving = running & unsettled(odds.square() * unknown.per_marker(weights, (expected - last).square()), weights)
        last, sites = expected, posterior.matched_sites() if moving.any() else None
        del posterior  # which holds a table
        gaussian = choose(running, maximise(unknown.put(cells.values, expected), weights, doubt, gaussian), gaussian)
        if not (running := moving).any():
            break
    return gaussian
