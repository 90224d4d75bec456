"""The E-step, in both of its forms, against closed forms and brute force."""

import numpy as np
import pytest
import torch
from fsdam.engine.observation.conditioning import Posterior
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.learning.em import fit_gaussian
from fsdam.engine.observation.places import Places
from helpers import between, randn

from fsdam.engine.observation import gaussian as gaussians

GAUSSIAN = Gaussian(randn(2, 1, 7), randn(2, 7, 3, seed=1), randn(2, 1, 7, seed=2).exp())


@pytest.fixture(params=["in cells", "in latents"])
def _either_form(request, monkeypatch):
    monkeypatch.setattr(gaussians, "FULL_UP_TO", 128 if request.param == "in cells" else 0)


def covariance_of(gaussian, member=0):
    return gaussian.loadings[member] @ gaussian.loadings[member].T + gaussian.noise[member, 0].diag()


def exact(member, row):
    """The mean and covariance of a row with NaN in its gaps."""
    covariance, mean, known = covariance_of(GAUSSIAN, member), GAUSSIAN.mean[member, 0], ~row.isnan()
    slopes = torch.linalg.solve(covariance[known][:, known], covariance[known]).T
    return mean + slopes @ (row - mean)[known], covariance - slopes @ covariance[known]


@pytest.mark.usefixtures("_either_form")
@pytest.mark.parametrize("n", [12, 2000])  # one group of rows, and several that are swept
def test_gaps_are_exact(n):
    y = randn(2, n, 7, seed=3).where(randn(2, n, 7, seed=4) > 0, torch.nan)
    posterior, vectors = Posterior(GAUSSIAN, Intervals.of(y.clone())), randn(2, n, 7, seed=5)
    mean, products = posterior.mean(), posterior.solved.times(vectors)
    residuals, variances = (each.view(y.shape) for each in posterior.residuals(Places.of(torch.ones_like(y).bool())))
    for member, i in np.ndindex(2, 12):
        expected, covariance = exact(member, y[member, i])
        torch.testing.assert_close(mean[member, i], expected)
        torch.testing.assert_close(products[member, i], covariance @ vectors[member, i])
        for j in (~y[member, i].isnan()).nonzero()[:, 0]:
            expected, covariance = exact(member, y[member, i].index_fill(0, j, torch.nan))
            torch.testing.assert_close(residuals[member, i, j], y[member, i, j] - expected[j])
            torch.testing.assert_close(variances[member, i, j], covariance[j, j])


def test_each_cell_of_a_complete_row_is_predicted_from_the_others():
    y = randn(2, 3, 7, seed=3)
    predicted = GAUSSIAN.mean + GAUSSIAN.predictions(y)
    for member, i, j in np.ndindex(y.shape):
        expected, _ = exact(member, y[member, i].index_fill(0, torch.tensor(j), torch.nan))
        torch.testing.assert_close(predicted[member, i, j], expected[j])


@pytest.mark.usefixtures("_either_form")
def test_doubt_is_the_mean_covariance_of_a_missing_assay():
    y, weights = randn(2, 10, 7, seed=3), randn(2, 10, 1).softmax(1)
    y[:, :6, 4:] = torch.nan
    rows, rest = Posterior(GAUSSIAN, Intervals.of(y.clone())).solved.doubt(weights)
    torch.testing.assert_close(rows[1].T @ rows[1] + rest[1, 0].diag(), weights[1, :6].sum() * exact(1, y[1, 0])[1])


@pytest.mark.usefixtures("_either_form")
def test_intervals_agree_with_rejection_sampling():
    gaussian = Gaussian(*(part[:1] for part in GAUSSIAN))
    lower = torch.tensor([-torch.inf, -torch.inf, 0.5, -1, -torch.inf, -torch.inf, 0], dtype=torch.float64)
    upper = torch.tensor([0, 0.5, torch.inf, 1, torch.inf, 0.3, 2], dtype=torch.float64)
    draws = gaussian.mean[0] + randn(1_000_000, 7) @ torch.linalg.cholesky(covariance_of(gaussian)).T
    kept = draws[((draws > lower) & (draws < upper)).all(1)]
    posterior = Posterior(gaussian, between(lower[None, None], upper[None, None]))
    np.testing.assert_allclose(posterior.mean()[0, 0], kept.mean(0), atol=0.05)
    np.testing.assert_allclose(posterior.solved.variances(), kept.var(0), rtol=0.1)


def fitted(cells):
    gaussian = fit_gaussian(cells, torch.full_like(cells.values[..., :1], 1 / cells.values.shape[1]))
    return gaussian.mean[0, 0], covariance_of(gaussian)


COVARIANCE = torch.tensor([[1, 0.5, 0.5], [0.5, 1, 0.9], [0.5, 0.9, 1]], dtype=torch.float64)
ROWS = randn(1, 8000, 3) @ torch.linalg.cholesky(COVARIANCE).T


def test_em_keeps_the_correlation_of_markers_that_are_missing_together_at_random():
    absent = (ROWS[..., :1] + randn(1, 8000, 1, seed=1) > -0.7) & (torch.arange(3) > 0)
    assert ROWS[..., 1][~absent[..., 1]].mean() < -0.3
    mean, covariance = fitted(Intervals.of(ROWS.masked_fill(absent, torch.nan)))
    np.testing.assert_allclose(mean, 0, atol=0.08)
    np.testing.assert_allclose(covariance, ROWS[0].T.cov(), atol=0.06)


def test_em_recovers_the_gaussian_behind_a_detection_limit():
    mean, covariance = fitted(between(ROWS.masked_fill(ROWS < 0, -torch.inf), ROWS.clamp_min(0)))
    np.testing.assert_allclose(mean, 0, atol=0.05)
    np.testing.assert_allclose(covariance, ROWS[0].T.cov(), atol=0.06)
