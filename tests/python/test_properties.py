"""Invariants over shapes, scales, ties, heavy tails, weights and missing patterns."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, every_estimator, largest_step_backwards
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import fsdam

pytestmark = pytest.mark.filterwarnings("ignore::fsdam.DataWarning")


@st.composite
def tables(draw, gaps=True):
    """A table and its weights, with at least three complete rows that differ in every column."""
    n, p = draw(st.integers(3, 60)), draw(st.sampled_from([1, 2, 3, 5, 8, 40]))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    freedom, noise = draw(st.sampled_from([1, 3, 100])), draw(st.sampled_from([0, 0.05, 1]))
    values = np.sinh(np.arcsinh(rng.standard_t(freedom, (n, 2)) @ rng.normal(size=(2, p))) * rng.uniform(0.3, 1.5, p))
    values += noise * rng.standard_t(freedom, (n, p))
    values = draw(st.sampled_from([np.asarray, np.round, np.sign, lambda x: x.clip(0)]))(values)
    values = (values + draw(st.sampled_from([0, 1000]))) * 10.0 ** rng.integers(-8, 9, p)
    assume((np.ptp(values[:3], axis=0) > 0).any())
    share = draw(st.sampled_from([0, 0.1, 0.6])) if gaps else 0
    values[3:][rng.random((n - 3, p)) < share] = np.nan
    weights = draw(st.sampled_from([np.ones(n), rng.uniform(1, 3, n), np.r_[1, 1, 1, rng.integers(0, 3, n - 3)]]))
    return values, weights


@settings(max_examples=120)
@given(tables(), st.sampled_from(["consistent", "contrast", "increasing"]))
def test_fsdam_is_monotone_and_uncorrelated_and_its_error_never_rises(table, direction):
    values, weights = table
    model = fsdam.FSDAM(None if values.shape[1] < 9 else 0.99, direction=direction, random_state=0)
    scores = model.fit(values, sample_weight=weights).transform(values)
    scored = ~np.isnan(scores[:, 0])
    assert largest_step_backwards(model) <= 1e-10
    assert (np.diff(model.mse_) <= 1e-12).all()
    assume(not model._fitted.rows.aside)  # such a row is scored, but had no weight
    covariance = np.cov(scores[scored].T, aweights=weights[scored])
    np.testing.assert_allclose(covariance, np.eye(model.n_components_), atol=1e-6)


@every_estimator
@given(st.data())
def test_results_are_finite_the_input_is_untouched_and_saving_is_exact(make, drawn):
    values, weights = drawn.draw(tables(gaps=make is not QUICK["PublishedFSDAM"]))
    before = values.copy(), weights.copy()
    model = make(None if values.shape[1] < 4 else 1).fit(values, sample_weight=weights)
    filled = model.impute(values)
    scores = model.transform(filled)
    assert all(np.isfinite(part).all() for part in (filled, scores, model.inverse_transform(scores), model.mse_))
    np.testing.assert_array_equal(values, before[0])
    np.testing.assert_array_equal(weights, before[1])
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model")
        loaded = fsdam.load(Path(folder) / "model")
    np.testing.assert_array_equal(loaded.transform(values), model.transform(values))
    np.testing.assert_array_equal(loaded.inverse_transform(scores), model.inverse_transform(scores))


@settings(max_examples=30)
@given(tables())
def test_resampling_is_finite_however_degenerate_its_replicates(table):
    values, weights = table
    model = fsdam.FSDAM(0.9, random_state=0).fit(values, sample_weight=weights)
    result = fsdam.bootstrap(model, values, 8, sample_weight=weights, random_state=0)
    assert np.isfinite(result.components).all(axis=None)
    assert np.isfinite(result.bands).all()
    if model.summary().variables.cluster.count() > 1:
        checked = fsdam.cross_validate(model, values, n_repeats=1, sample_weight=weights, random_state=0)
        assert np.isfinite(checked.errors.drop(columns="alpha")).all(axis=None)
