"""The choice of a stage's linear axis, on covariances whose answer is known."""

import numpy as np
import pytest
import torch
from helpers import randn
from scipy.optimize import minimize

from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.stepwise import axes
from fsdam.engine.stepwise.axes import chance_of_rival, simple_axis
from fsdam.engine.stepwise.constants import NEAR_TIE, RESIDUAL_OFFSET


def clusters(sizes, between=0.0, within=0.8):
    """Rows whose cross-product is a correlation matrix of blocks."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    matrix = np.where(labels[:, None] == labels, within, between) + (1 - within) * np.eye(len(labels))
    return torch.from_numpy(np.linalg.cholesky(matrix).T.copy())[None]


def loadings_of(rows, enforced=None):
    covariance = LowRank.of_rows(rows).leading(32)
    return axes.loadings_of(covariance, simple_axis(covariance, covariance.variances().mT, enforced)).flatten().numpy()


def test_the_climb_ends_at_the_minimum_of_its_criterion():
    rows = torch.cat([2 * randn(1, 1, 7), randn(1, 9, 7, seed=1)], 1)
    matrix = (rows.mT @ rows)[0].numpy()
    variances = np.diag(matrix)

    def criterion(loadings):
        return variances @ np.log((1 + RESIDUAL_OFFSET) * variances - loadings**2)

    best = min(minimize(lambda a: criterion(matrix @ a / np.sqrt(a @ matrix @ a)), a).fun for a in np.eye(7))
    assert criterion(loadings_of(rows)) == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("sizes", [(5, 4), (41, 40)])
def test_clusters_that_correlate_by_chance_come_apart_where_pca_blends_them(sizes):
    rows = clusters(sizes, between=0.1)
    assert LowRank.of_rows(rows).principal_axes(8)[..., 0].abs().min() > 0.4
    loadings = np.abs(loadings_of(rows))
    assert loadings[: sizes[0]].min() > 0.85
    assert loadings[sizes[0] :].max() < 0.25


def test_clusters_that_really_correlate_share_a_general_axis():
    assert np.abs(loadings_of(clusters((5, 4), between=0.5))).min() > 0.7


def test_only_the_cross_product_of_the_rows_matters():
    rows = randn(1, 12, 6)
    turned = torch.linalg.qr(randn(1, 20, 12, seed=1)).Q @ rows
    np.testing.assert_allclose(np.abs(loadings_of(turned)), np.abs(loadings_of(rows)), atol=1e-9)


def test_an_enforced_axis_takes_the_larger_side_of_a_contrast():
    rising = torch.ones(1, 7, 1, dtype=torch.float64)
    for sizes in (5, 2), (2, 5):
        assert np.sign(loadings_of(clusters(sizes, between=-0.6), rising)).sum() == 3


def test_the_chance_of_a_rival_is_how_often_the_order_changes_in_samples():
    rng, deviations, n = np.random.default_rng(0), np.sqrt([1.2, 1, 0.3]), 121
    covariance = LowRank.of_rows(torch.from_numpy(np.diag(deviations))[None])
    chance = chance_of_rival(
        covariance, covariance.principal_axes(3)[..., :1], torch.full((1, 1, 1), n, dtype=torch.float64)
    )
    variances = (rng.standard_normal((4000, n, 3)) * deviations).var(1)
    assert chance.item() == pytest.approx((variances[:, 1] > variances[:, 0]).mean(), abs=0.02)
    assert chance.item() == pytest.approx(NEAR_TIE, abs=0.01)
