"""EM for the Gaussian, on rows whose covariance is known."""

import numpy as np
import torch
from helpers import assays, holed, randn

import fsdam
from fsdam.engine.gaussian import em
from fsdam.engine.gaussian.em import Stop, fit_gaussian
from fsdam.engine.gaussian.intervals import Intervals

COVARIANCE = torch.tensor([[1, 0.5, 0.5], [0.5, 1, 0.9], [0.5, 0.9, 1]], dtype=torch.float64)
ROWS = randn(1, 8000, 3) @ torch.linalg.cholesky(COVARIANCE).T
# The last two markers are missing together, more often where the first is high.
ABSENT = (ROWS[..., :1] + randn(1, 8000, 1, seed=1) > -0.7) & (torch.arange(3) > 0)


def fitted(cells):
    gaussian, _, stop = fit_gaussian(cells, torch.full_like(cells.lower[..., :1], 1 / cells.shape[1]))
    return gaussian.mean[:, 0], gaussian.covariance.dense(), stop.flatten().tolist()


def test_markers_that_are_missing_together_at_random_keep_their_correlation():
    assert ROWS[..., 1][~ABSENT[..., 1]].mean() < -0.3
    mean, covariance, stop = fitted(Intervals.of(ROWS.masked_fill(ABSENT, torch.nan)))
    np.testing.assert_allclose(mean, 0, atol=0.08)
    np.testing.assert_allclose(covariance[0], ROWS[0].T.cov(), atol=0.06)
    assert stop == [Stop.SETTLED]


def test_the_gaussian_behind_a_detection_limit_is_recovered():
    mean, covariance, _ = fitted(Intervals(ROWS.masked_fill(ROWS < 0, -torch.inf), ROWS.clamp_min(0)))
    np.testing.assert_allclose(mean, 0, atol=0.06)
    np.testing.assert_allclose(covariance[0], ROWS[0].T.cov(), atol=0.08)


def test_at_its_cap_em_says_so_for_the_member_that_has_not_settled(monkeypatch):
    monkeypatch.setattr(em, "MOST_ROUNDS", 3)
    cells = Intervals.of(torch.cat([ROWS.masked_fill(ABSENT, torch.nan), ROWS]))
    assert fitted(cells)[2] == [Stop.MOST_ROUNDS, Stop.SETTLED]
    summary = fsdam.FSDAM(2).fit(cells.lower[0].where(~ABSENT[0], torch.nan).numpy()).summary()
    assert "still moving after" in " ".join(str(summary).split())


def test_a_member_s_gaussian_does_not_depend_on_its_batch():
    logs = [np.log(assays(80, 9, seed, m)[0].to_numpy()) - 3 for seed, m in ((0, 1), (1, 3))]
    tables = torch.from_numpy(np.stack([holed(logs[0], 0.05), holed(logs[1], 0.4)]))
    for table, covariance in zip(tables, fitted(Intervals.of(tables))[1], strict=True):
        np.testing.assert_allclose(fitted(Intervals.of(table[None]))[1][0], covariance, atol=1e-7)
