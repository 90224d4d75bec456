"""Standard errors and multiple imputation, against what the gaps really do."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import assays, holed, real_panel
from scipy.special import expit

import fsdam

RAW, LATENTS = assays(500)
HOLED = holed(RAW, 0.25, seed=1)


@pytest.mark.parametrize(
    "method",
    [fsdam.FSDAM(3), fsdam.NonlinearPCA(3, transformation="log", hidden_units=4, tol=0.3)],
)
def test_standard_errors_are_what_the_gaps_do_to_the_scores(method):
    model = method.fit(HOLED)
    moved, errors = model.transform(HOLED) - model.transform(RAW), model.standard_errors(HOLED)
    np.testing.assert_allclose(np.square(errors).mean(0) ** 0.5, np.square(moved).mean(0) ** 0.5, rtol=0.3)
    assert not errors[HOLED.notna().all(axis=1)].any()


@pytest.mark.parametrize("method", [fsdam.FSDAM(3), fsdam.MonotoneFactors(3)])
def test_draws_cover_hidden_cells_and_respect_limits(method):
    limit = RAW.M0.quantile(0.3)
    model = method.set_params(lower={"M0": limit}).fit(HOLED)
    draws = np.array(model.impute(HOLED, n_draws=59, random_state=1))
    low, high = np.sort(draws, axis=0)[[2, -3]]  # a further draw falls between these with probability 0.9
    covered, censored = (low <= RAW) & (high >= RAW), HOLED.M0.le(limit)
    assert covered.to_numpy()[HOLED.isna()].mean() == pytest.approx(0.9, abs=0.025)
    assert covered.M0[censored].mean() == pytest.approx(0.9, abs=0.08)
    assert ((draws[:, censored, 0] > 0) & (draws[:, censored, 0] <= limit)).all()
    np.testing.assert_array_equal(model.impute(HOLED, 2, 1)[0], model.impute(HOLED, 2, 1)[0])


def test_draws_of_a_sub_cohort_s_mean_vary_as_rubin_s_rules_need():
    """With a marker seen in 60 of 600 rows, most of the variance between draws is that of the parameters."""
    rows = np.random.default_rng(0).normal(size=(600, 3))
    rows[60:, 2] = np.nan
    means = np.array(fsdam.FSDAM(1).fit(rows).impute(rows, 200, random_state=0))[..., 2].mean(1)
    assert means.var() == pytest.approx(np.nanvar(rows[:, 2]) * (1 / 60 - 1 / 600), rel=0.4)


def pooled_slope(model, tables, j=0):
    """Of the outcome on a score, with its standard error by Rubin's rules."""
    fits = [np.polyfit(model.transform(table)[:, j], table.outcome, 1, cov=True) for table in tables]
    slopes, variances = np.array([(line[0], covariance[0, 0]) for line, covariance in fits]).T
    between = slopes.var(ddof=1) if len(tables) > 1 else 0
    return slopes.mean(), np.sqrt(variances.mean() + (1 + 1 / len(tables)) * between)


def test_draws_are_given_the_table_s_other_columns_so_a_sub_cohort_s_slope_is_not_attenuated():
    rows = RAW.assign(
        outcome=LATENTS[:, 1] + np.random.default_rng(5).normal(size=500), id=[f"p{i}" for i in range(500)]
    )
    partial = rows.copy()
    partial.iloc[170:, 1:12:3] = np.nan
    model = fsdam.FSDAM(3).fit(partial[list(RAW)])
    j = np.abs(model.correlations_[1]).argmax()
    with pytest.warns(fsdam.Notice, match='conditional on "outcome". They ignore "id"'):
        slope, error = pooled_slope(model, model.impute(partial, 20, random_state=0), j)
    blind, whole = pooled_slope(model, model.impute(partial, 20, 0, given=[]), j)[0], pooled_slope(model, [rows], j)[0]
    assert abs(slope - whole) < 2 * error < 0.2 * slope
    assert blind < 0.5 * whole


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_draws": 2, "given": "M1"}, "no other column"),
        ({"n_draws": 2, "given": "id"}, 'cannot be `given` "id"'),
        ({"given": "id"}, "`n_draws` too"),
    ],
)
def test_columns_that_cannot_be_given_are_refused(arguments, message):
    with pytest.raises(fsdam.InputError, match=message):
        fsdam.FSDAM(1).fit(HOLED).impute(HOLED.assign(id=[f"p{i}" for i in range(500)]), **arguments)


def test_a_preserved_column_that_is_absent_is_named():
    model = fsdam.FSDAM(1, preserve="arm").fit(HOLED.assign(arm=["a", "b"] * 250))
    with pytest.warns(fsdam.DataWarning, match='lacks "arm"'):
        model.impute(HOLED, 1)


@pytest.mark.parametrize("method", [fsdam.FSDAM, fsdam.MonotoneFactors])
def test_a_completed_table_is_scored_on_its_draws_also_after_a_file(method):
    rng = np.random.default_rng(0)
    raw = pd.DataFrame(np.exp(rng.normal(size=(300, 1)) + rng.normal(0, 0.4, (300, 4)))).add_prefix("M")
    model = method(1, lower=1.3).fit(raw.clip(lower=1.3))
    first, second = model.impute(raw.clip(lower=1.3), 2, random_state=0)
    scores, hidden = model.transform(first.assign(extra=1))[:, 0], (raw < 1.3).all(axis=1)
    np.testing.assert_array_equal(scores != model.transform(second)[:, 0], (raw < 1.3).any(axis=1))
    np.testing.assert_allclose(model.transform(pd.read_csv(io.StringIO(first.to_csv())))[:, 0], scores, atol=1e-9)
    assert np.corrcoef(scores[hidden], np.log(first[hidden]).mean(axis=1))[0, 1] > 0.9
    assert np.ptp(model.transform(raw[hidden])) < 1e-9  # a laboratory's own values under the limit are censored


@pytest.mark.parametrize("method", [fsdam.FSDAM, fsdam.MonotoneFactors])
def test_structural_zeros_are_drawn_as_often_as_they_occur_and_nothing_impossible_is(method):
    rng = np.random.default_rng(0)
    smoked = (LATENTS[:, 0] + rng.normal(size=500) > 0.95) * rng.choice([2, 5, 10, 15, 20, 20, 30, 40], 500)
    extra = pd.DataFrame({"smoked": smoked, "percent": 100 * expit(2 * LATENTS[:, 1] + rng.normal(1, 0.8, 500))})
    hidden = rng.random(500) < 0.3
    rows = RAW.join(extra[~hidden])
    drawn = pd.concat(table[hidden] for table in method(3).fit(rows).impute(rows, 20, random_state=0))
    assert (drawn.smoked == 0).mean() == pytest.approx((smoked[~hidden] == 0).mean(), abs=0.05)
    assert drawn.smoked.between(0, 40).all()
    assert drawn.percent.between(0, 100).all()


def test_a_row_s_draws_do_not_depend_on_its_neighbours():
    model, row = fsdam.FSDAM(3).fit(HOLED), RAW[:1].assign(M0=np.nan)
    odd = pd.DataFrame(np.random.default_rng(0).permuted(HOLED[:60].to_numpy(), axis=0), columns=RAW.columns)
    alone, beside = (
        np.log([table.M0.iloc[0] for table in model.impute(rows, 300, random_state=0)]).std()
        for rows in (row, pd.concat([row, odd]))
    )
    assert beside == pytest.approx(alone, rel=0.15)


def test_readings_that_pile_up_at_the_background_are_imputed_better_than_by_substitution():
    true = real_panel("cholera_mfi", "IgA_CT_HT")
    limit = true.quantile(0.3)
    under, substituted = (true <= limit).to_numpy(), true.mask(true <= limit, limit / 2**0.5, axis=1)
    imputed = fsdam.FSDAM(8, lower=limit.to_dict()).fit(substituted).impute(substituted)
    ours, theirs = (np.square(np.log(table / true).to_numpy()[under]).mean() for table in (imputed, substituted))
    assert ours < 0.85 * theirs


def test_too_many_draws_are_refused(data, model):
    with pytest.raises(fsdam.InputError, match="`n_draws` must be a whole number from 1 to 10,000"):
        model.impute(data, n_draws=10**9)
