"""Scaling, subsamples and ranks, against known answers."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import holed, randn

from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.numerics.pca import spectrum
from fsdam.engine.numerics.ranks import order_scores, spearman
from fsdam.engine.numerics.sample import Sampler, spread


def sample_of(values, weights=None):
    weights = np.ones(len(values)) if weights is None else weights
    return Intervals.of(torch.tensor(values)[None]).recorded(torch.tensor(weights / weights.sum())[None, :, None])


def test_spread_is_the_reliability_weighted_one_over_observed_cells():
    values, weights = holed(randn(5000, 3).numpy() * [1, 1e-150, 1e150]), np.random.default_rng(1).random(5000)
    centre, scale = (part[0, 0].numpy() for part in spread(sample_of(values, weights)))
    for j, seen in enumerate(~np.isnan(values.T)):
        assert centre[j] == pytest.approx(np.average(values[seen, j], weights=weights[seen]), rel=1e-9, abs=0)
        assert scale[j] == pytest.approx(np.cov(values[seen, j], aweights=weights[seen]) ** 0.5, rel=1e-9, abs=0)


def test_thinning_draws_a_distant_group_more_often_and_counts_it_fairly():
    values = randn(100_000, 4).numpy()
    values[:200] += 10
    whole = sample_of(values)
    thin = whole.take(Sampler(whole.y.square().sum(2, keepdim=True), whole.weights).draw(5000))
    distant = thin.y[0, :, 0] > 6
    assert distant.sum() > 100
    assert thin.weights[0, distant].sum().item() == pytest.approx(0.002, rel=0.1)


@pytest.mark.parametrize("shape", [(50, 6), (6, 50)])
def test_spectrum_is_pca(shape):
    values = randn(*shape).numpy()
    squares = np.linalg.svd(values - values.mean(0), compute_uv=False) ** 2
    errors, rank = spectrum(sample_of(values), 4)
    np.testing.assert_allclose(errors, (squares.sum() - squares.cumsum()[:4]) / values.size)
    assert rank == min(shape[0] - 1, shape[1])


@pytest.mark.parametrize("share", [0, 0.3])
def test_spearman_with_ties_and_gaps_counts_a_weight_as_repeated_rows(share):
    values, scores = holed(randn(60, 4).numpy().round(1), share), randn(1, 60, 2, seed=1).round(decimals=1)
    counts = np.random.default_rng(2).integers(1, 4, 60)
    expected = pd.DataFrame(np.c_[values, scores[0]].repeat(counts, 0)).corr("spearman").to_numpy()[:4, 4:]
    np.testing.assert_allclose(spearman(sample_of(values, counts), order_scores(scores))[0], expected)


def test_a_constant_is_centred_on_its_very_value():
    values, weights = holed(np.tile([0.1, 1e300 / 3, -7e-300, 0], (9000, 1))), np.random.default_rng(1).random(9000)
    centre, scale = spread(sample_of(values, weights))
    assert centre.flatten().tolist() == [0.1, 1e300 / 3, -7e-300, 0]
    assert torch.equal(scale, 1 + centre.abs())
