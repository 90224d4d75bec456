"""A row's likeliest codes, against a general optimiser and a closed form."""

import numpy as np
import torch
from fsdam.engine.autoencoder.holdout import LEAST_NOISE, likeliest_codes, pca_predictions
from helpers import holed, panel, randn
from scipy.optimize import minimize

import fsdam
from fsdam.engine.autoencoder import holdout
from fsdam.engine.autoencoder.networks import Autoencoder, Network, Stage
from fsdam.engine.numerics.sample import Sample


def test_the_likeliest_codes_are_those_of_a_general_optimiser(monkeypatch):
    values = panel(200, 8, m=2)[0]
    scorer = fsdam.FSDAM(2, transformation="none").fit(values)._fitted.scorer
    network, y = scorer.network, scorer.observer.scaling.apply(torch.from_numpy(values[None, :12]))
    precision = torch.from_numpy(~np.isnan(holed(values[:12], 0.25)) * np.linspace(5, 40, 8))[None]
    start = network.encode(y) + 0.3 * randn(1, 12, 2)

    def cost(z, row):
        residuals = y[0, row] - network.decode(torch.from_numpy(z)[None, None])[0, 0]
        return (residuals.square() @ precision[0, row]).item() + z @ z

    best = np.array([minimize(cost, start[0, row].numpy(), (row,), "Nelder-Mead").x for row in range(12)])
    assert np.abs(start[0].numpy() - best).mean() > 0.2
    assert np.median(np.abs(likeliest_codes(network, y, precision, start)[0].numpy() - best)) < 0.005
    monkeypatch.setattr(holdout, "STEPS", 50)
    np.testing.assert_allclose(likeliest_codes(network, y, precision, start)[0], best, atol=0.005)


def test_through_a_straight_decoder_they_are_a_ridge_regression_on_the_seen_cells():
    loadings, y, precision = randn(1, 3, 7), randn(1, 5, 7, seed=1), randn(1, 5, 7, seed=2).clamp_min(0)
    line = Network(loadings[..., :0], y[:, :1, :0], loadings[:, :0], 0 * y[:, :1], loadings)
    network = Autoencoder((Stage(line, y, line),) * 3, sequential=False)
    found, design = likeliest_codes(network, y, precision, randn(1, 5, 3, seed=3))[0], loadings[0].T.numpy()
    for codes, row, weights in zip(found, y[0].numpy(), precision[0].sqrt().numpy(), strict=True):
        expected = np.linalg.lstsq(np.r_[design * weights[:, None], np.eye(3)], np.r_[row * weights, 0, 0, 0])[0]
        np.testing.assert_allclose(codes, expected, atol=1e-8)


def test_pca_predicts_a_cell_by_its_gaussian_conditional_mean():
    y = randn(1, 50, 2) @ randn(1, 2, 6, seed=1) + 0.5 * randn(1, 50, 6, seed=2)
    y, seen = y - y.mean(1, keepdim=True), torch.ones(1, 50, 6, dtype=torch.bool)
    seen[0, 0, 5] = False
    (found,) = pca_predictions(Sample(y, seen, torch.full((1, 50, 1), 1 / 50, dtype=y.dtype)), range(2, 3))
    rows = y[0].numpy()
    _, roots, axes = np.linalg.svd(rows / np.sqrt(50))
    noise = np.square(rows - rows @ axes[:2].T @ axes[:2]).mean(0) + LEAST_NOISE
    covariance = axes[:2].T * roots[:2] ** 2 @ axes[:2] + np.diag(noise)
    np.testing.assert_allclose(found[0, 0, 5], covariance[5, :5] @ np.linalg.solve(covariance[:5, :5], rows[0, :5]))
