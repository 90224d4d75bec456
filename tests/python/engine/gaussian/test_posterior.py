"""The E-step, through both of its systems, against closed forms and brute force."""

import numpy as np
import pytest
import torch
from helpers import randn

from fsdam.engine.gaussian.gaussian import Gaussian
from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.gaussian.posterior import Posterior, leave_one_out
from fsdam.engine.gaussian.systems import AmongCells, AmongFactors
from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.numerics.nested import combine

GAUSSIAN = Gaussian(randn(2, 1, 7), LowRank(randn(2, 7, 3, seed=1), randn(2, 1, 7, seed=2).exp()))
LOADINGS, NOISE = GAUSSIAN.covariance
COVARIANCES = LOADINGS @ LOADINGS.mT + torch.diag_embed(NOISE[:, 0])
either_system = pytest.mark.parametrize("system", [AmongCells, AmongFactors])


def exact(member, row):
    """The mean and covariance of a row with NaN in its gaps."""
    covariance, mean, known = COVARIANCES[member], GAUSSIAN.mean[member, 0], ~row.isnan()
    slopes = torch.linalg.solve(covariance[known][:, known], covariance[known]).T
    return mean + slopes @ (row - mean)[known], covariance - slopes @ covariance[known]


def holed_rows(n):
    return randn(2, n, 7, seed=3).where(randn(2, n, 7, seed=4) > 0, torch.nan)


@either_system
@pytest.mark.parametrize("n", [12, 2000])  # one group of rows, and several that are swept
def test_gaps_are_exact(system, n):
    y, vectors = holed_rows(n), randn(2, n, 7, seed=5)
    posterior = Posterior(GAUSSIAN, Intervals.of(y), system=system)
    mean, products = posterior.expected(), posterior.system.times(vectors)
    for member, i in np.ndindex(2, 12):
        expected, covariance = exact(member, y[member, i])
        torch.testing.assert_close(mean[member, i], expected)
        torch.testing.assert_close(products[member, i], covariance @ vectors[member, i])


@either_system
def test_the_m_step_is_given_the_rows_mean_covariance(system):
    y, weights = holed_rows(10), randn(2, 10, 1).softmax(1)
    mean_covariance = sum(weight * exact(1, row)[1] for weight, row in zip(weights[1], y[1], strict=True))
    image = Posterior(GAUSSIAN, Intervals.of(y), system=system).system.image(weights)
    torch.testing.assert_close(image[1], mean_covariance @ (LOADINGS / NOISE.mT)[1])


def test_each_measured_cell_is_predicted_from_the_others():
    y = holed_rows(4)
    predicted, variances = leave_one_out(GAUSSIAN, Intervals.of(y))
    for member, i, j in (~y.isnan()).nonzero():
        expected, covariance = exact(member, y[member, i].index_fill(0, j, torch.nan))
        torch.testing.assert_close((predicted[member, i, j], variances[member, i, j]), (expected[j], covariance[j, j]))


@either_system
def test_intervals_agree_with_rejection_sampling(system):
    gaussian = combine(lambda part: part[:1], GAUSSIAN)
    lower = torch.tensor([-torch.inf, -torch.inf, 0.5, -1, -torch.inf, -torch.inf, 0], dtype=torch.float64)
    upper = torch.tensor([0, 0.5, torch.inf, 1, torch.inf, 0.3, 2], dtype=torch.float64)
    draws = gaussian.mean[0] + randn(1_000_000, 7) @ torch.linalg.cholesky(COVARIANCES[0]).T
    kept = draws[((draws > lower) & (draws < upper)).all(1)]
    posterior = Posterior(gaussian, Intervals(lower[None, None], upper[None, None]), system=system)
    np.testing.assert_allclose(posterior.expected()[0, 0], kept.mean(0), atol=0.05)
    np.testing.assert_allclose(posterior.system.variances(), kept.var(0), rtol=0.1)
