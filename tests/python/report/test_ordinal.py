"""What is reported of ordinal and tied markers."""

import numpy as np
import pandas as pd
import pytest
from helpers import assays, spearman

import fsdam

both_models = pytest.mark.parametrize("method", [fsdam.FSDAM, fsdam.MonotoneFactors])


@pytest.fixture(scope="module")
def signs():
    """Assays of one latent, a sign that half of the rows have, a rare one, and a count that is mostly 0."""
    (rows, latent), rng = assays(400, 4, m=1), np.random.default_rng(1)
    noisy = latent + rng.normal(size=(400, 3))
    return rows.assign(
        common=pd.Categorical(noisy[:, 0] > 0, ordered=True),
        rare=pd.Categorical(noisy[:, 1] > 2, ordered=True),
        count=(noisy[:, 2] > 1) * rng.integers(1, 4, 400),
    )


@both_models
def test_a_sign_s_curve_is_its_prevalence(method, signs):
    model = method(1).fit(signs)
    scores = model.transform(signs)
    fitted, quarters = model.inverse_transform(scores)[:, 4:6] - 1, pd.qcut(scores[:, 0], 4, labels=False)
    gaps = (signs[["common", "rare"]].astype(float) - fitted).groupby(quarters).mean()
    assert gaps.abs().max(axis=None) < 0.08
    curve = fsdam.figures.curves(model, variables="common").curves[:, 0] - 1
    assert 0 < curve[0] < 0.15 < 0.85 < curve[-1] < 1


@both_models
def test_cross_validation_s_errors_are_in_the_markers_variances(method, signs):
    result = fsdam.cross_validate(method(1), signs, n_repeats=1, random_state=0)
    assert result.n_components == 1
    assert 0.7 < result.null_error < 1.05


@both_models
def test_adjusting_for_noise_leaves_a_tied_marker_s_correlation(method, signs):
    rows = signs.assign(noise=np.random.default_rng(2).normal(size=400))
    model = method(1, adjust="noise").fit(rows)
    np.testing.assert_allclose(model.correlations_, spearman(signs.astype(float), model.transform(rows)), atol=0.02)
