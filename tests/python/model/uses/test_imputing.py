"""Standard errors and multiple imputation, against what the gaps really do."""

import numpy as np
import pytest
from helpers import assays, holed
from scipy.stats import t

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


def test_a_regression_on_a_sub_cohort_s_scores_is_not_attenuated_if_the_outcome_is_preserved():
    rows = RAW.assign(outcome=LATENTS[:, 1] + np.random.default_rng(5).normal(size=500))
    partial = rows.copy()
    partial.iloc[170:, 1:12:3] = np.nan
    model = fsdam.FSDAM(3, preserve="outcome").fit(partial)
    j = np.abs(model.correlations_[1]).argmax()

    def regression(table):
        (slope, _), covariance = np.polyfit(model.transform(table)[:, j], table.outcome, 1, cov=True)
        return slope, covariance[0, 0]

    slopes, variances = np.array([regression(table) for table in model.impute(partial, 20, random_state=0)]).T
    se = np.sqrt(variances.mean() + 1.05 * slopes.var(ddof=1))
    assert abs(slopes.mean() - regression(rows)[0]) < t.ppf(0.975, 19) * se < 0.2 * slopes.mean()


def test_too_many_draws_are_refused(data, model):
    with pytest.raises(fsdam.InputError, match="`n_draws` must be a whole number from 1 to 10,000"):
        model.impute(data, n_draws=10**9)
