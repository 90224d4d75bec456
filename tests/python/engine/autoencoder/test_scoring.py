"""A row's likeliest scores, against a general optimiser and a closed form."""

import numpy as np
import torch
from helpers import holed, panel, randn
from scipy.optimize import minimize

import fsdam
from fsdam.engine.autoencoder import scoring
from fsdam.engine.autoencoder.networks import Autoencoder, Network, Stage
from fsdam.engine.autoencoder.scoring import likeliest_scores


def test_the_likeliest_scores_are_those_of_a_general_optimiser(monkeypatch):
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
    assert np.median(np.abs(likeliest_scores(network, y, precision, start)[0].numpy() - best)) < 0.005
    monkeypatch.setattr(scoring, "STEPS", 50)
    np.testing.assert_allclose(likeliest_scores(network, y, precision, start)[0], best, atol=0.005)


def test_through_a_straight_decoder_they_are_a_ridge_regression_on_the_seen_cells():
    loadings, y, precision = randn(1, 3, 7), randn(1, 5, 7, seed=1), randn(1, 5, 7, seed=2).clamp_min(0)
    line = Network(loadings[..., :0], y[:, :1, :0], loadings[:, :0], 0 * y[:, :1], loadings)
    network = Autoencoder((Stage(line, y, line),) * 3, sequential=False)
    found, design = likeliest_scores(network, y, precision, randn(1, 5, 3, seed=3))[0], loadings[0].T.numpy()
    for scores, row, weights in zip(found, y[0].numpy(), precision[0].sqrt().numpy(), strict=True):
        expected = np.linalg.lstsq(np.r_[design * weights[:, None], np.eye(3)], np.r_[row * weights, 0, 0, 0])[0]
        np.testing.assert_allclose(scores, expected, atol=1e-8)
