"""Invariants over shapes, scales, ties, heavy tails, weights and missing patterns."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, assays, every_estimator, largest_step_backwards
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


@settings(max_examples=50)
@given(tables(), st.sampled_from(["consistent", "contrast", "increasing"]))
def test_fsdam_is_monotone_and_uncorrelated_and_its_error_never_rises(table, direction):
    values, weights = table
    model = fsdam.FSDAM(None if values.shape[1] < 9 else 0.99, direction=direction, random_state=0)
    scores = model.fit(values, sample_weight=weights).transform(values)
    scored = ~np.isnan(scores[:, 0])
    assert largest_step_backwards(model) <= 1e-10
    assert (np.diff(model.mse_) <= 1e-12).all()
    covariance = np.cov(scores[scored].T, aweights=weights[scored])
    np.testing.assert_allclose(covariance, np.eye(model.n_components_), atol=1e-6)


@st.composite
def panels(draw):
    """Raw assays of two latents, perhaps with gaps, a floor and typos; and a generator."""
    n, p, seed = draw(st.integers(40, 150)), draw(st.integers(4, 10)), draw(st.integers(0, 2**16))
    values, rng = assays(n, p, seed, m=2)[0].to_numpy(copy=True), np.random.default_rng(seed)
    values = np.maximum(values, np.quantile(values, draw(st.sampled_from([0, 0.25])), axis=0))
    values[rng.random(values.shape) < draw(st.sampled_from([0, 0.005]))] *= 1000
    values[rng.random(values.shape) < draw(st.sampled_from([0, 0.1]))] = np.nan
    return values, rng


@pytest.mark.parametrize("method", [fsdam.FSDAM, fsdam.MonotoneFactors])
@settings(max_examples=12)
@given(panel=panels())
def test_a_leading_marker_s_rise_never_lowers_its_score(method, panel):
    values, rng = panel
    model = method(2).fit(values)
    for k, correlations in enumerate(model.correlations_.T):
        j = np.abs(correlations).argmax()
        rows = np.repeat(values[rng.choice(len(values), 3)], 40, axis=0)
        rows[:, j] = np.tile(np.geomspace(np.nanmin(values[:, j]) / 1000, 1000 * np.nanmax(values[:, j]), 40), 3)
        paths = np.sign(correlations[j]) * model.transform(rows)[:, k].reshape(3, 40)
        assert (np.maximum.accumulate(paths, 1) - paths).max() < 0.01
        assert (paths[:, -1] > paths[:, 0]).all()


@settings(max_examples=15)
@given(panels())
def test_the_plan_follows_the_units_and_ignores_the_order_of_rows_and_markers(panel):
    values, rng = panel
    (n, p), weights = values.shape, rng.uniform(1, 3, len(values))
    rows, markers, units = rng.permutation(n), rng.permutation(p), rng.lognormal(0, 5, p)
    model = fsdam.FSDAM(1).fit(values, sample_weight=weights)
    other = fsdam.FSDAM(1).fit((values * units)[rows][:, markers], sample_weight=7 * weights[rows])
    plan, found = model.plan_, other.plan_.iloc[np.argsort(markers)]
    assert found.scale.tolist() == plan.scale.tolist()
    np.testing.assert_array_equal(found.filter(like="n_"), plan.filter(like="n_"))
    np.testing.assert_allclose(found.loc[:, "lower":"high_fence"].div(units, axis=0), plan.loc[:, "lower":"high_fence"])
    np.testing.assert_allclose(other.transform((values * units)[:, markers]), model.transform(values), atol=1e-5)


@settings(max_examples=25)
@given(tables())
def test_any_table_s_plan_gives_its_fit_again_after_a_file(table):
    values, weights = table
    model = fsdam.FSDAM(1).fit(values, sample_weight=weights)
    kept = pd.read_csv(io.StringIO(model.plan_.to_csv()))
    again = fsdam.FSDAM(1, transformation=kept).fit(values, sample_weight=weights)
    np.testing.assert_allclose(again.transform(values), model.transform(values), atol=1e-6)


@every_estimator
@settings(max_examples=15)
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


@settings(max_examples=10)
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
