"""NonlinearPCA on Takane's examples, and its architectures."""

import numpy as np
import pytest
from helpers import QUICK, error, panel, spearman

import fsdam
from fsdam.engine.freeform import method as freeform


@pytest.mark.parametrize(("example", "k"), [(fsdam.datasets.helix, 6), (fsdam.datasets.guttman, 10)])
def test_a_curve_that_defeats_random_starts_is_unrolled(example, k):
    data, latents = example()
    model = fsdam.NonlinearPCA(1, hidden_units=k, random_state=0).fit(data)
    assert model.mse_[0] < 0.01
    assert abs(spearman(latents, model.transform(data)).item()) == pytest.approx(1)


@pytest.mark.parametrize("architecture", ["simultaneous", "sequential", "hierarchical"])
def test_each_architecture_beats_pca_and_reports_its_own_errors(architecture, data):
    model = fsdam.NonlinearPCA(3, architecture=architecture, random_state=0).fit(data)
    np.testing.assert_allclose(model.mse_, [error(model, data, j) for j in (1, 2, 3)])
    assert (np.diff(model.mse_) < 0).all()
    assert model.mse_[-1] < model.pca_mse_[-1]
    if architecture != "simultaneous":
        assert model.mse_[0] < model.pca_mse_[0] + 0.01
    if architecture != "sequential":
        np.testing.assert_allclose(np.cov(model.transform(data).T), np.eye(3), atol=1e-8)


def test_a_small_noisy_table_is_not_interpolated():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1030, 3)) @ rng.normal(size=(3, 8)) + 0.5 * rng.normal(size=(1030, 8))
    train, test = values[:30], values[30:]
    linear = fsdam.NonlinearPCA(3, alpha=1e6).fit(train)
    assert error(fsdam.NonlinearPCA(3).fit(train), test) < 1.2 * error(linear, test)


def test_wide_data_is_trained_on_its_leading_axes_and_reported_on_all_variables():
    values = panel(150, 200, m=2)[0]
    model = fsdam.NonlinearPCA(2, hidden_units=8, tol=0.05, random_state=0).fit(values)
    assert model.mse_[-1] == pytest.approx(error(model, values))
    assert model.mse_[-1] < model.loss_[-1] < 0.5 * model.pca_mse_[-1]


def test_an_unfinished_fit_warns(data):
    with pytest.warns(fsdam.UnfinishedWarning):
        fsdam.NonlinearPCA(1, max_iter=3).fit(data)


@pytest.mark.parametrize("spoilt", [slice(2), slice(None)])
def test_a_diverging_start_is_passed_over_unless_all_diverge(spoilt, data, monkeypatch):
    solve = freeform.lbfgs_

    def spoil(objective, x, *rest):
        x[spoilt] = np.nan
        return solve(objective, x, *rest)

    monkeypatch.setattr(freeform, "lbfgs_", spoil)
    if spoilt.stop:
        assert QUICK["NonlinearPCA"]().fit(data).mse_[-1] < 0.3
    else:
        with pytest.raises(FloatingPointError, match="No start gave a finite fit"):
            QUICK["NonlinearPCA"]().fit(data)
