"""From the plan to the fit: censored cells, ordinal items, missing assays and new rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import assays, holed, least_agreement
from hypothesis import given, settings
from hypothesis import strategies as st

import fsdam

RAW, LATENTS = assays(300)
CLEAN = fsdam.FSDAM(3).fit(RAW)


def test_censored_cells_of_a_short_wide_table_are_imputed_without_bias():
    rng = np.random.default_rng(0)
    raw = np.exp(rng.normal(size=(60, 1)) + rng.normal(0, 0.5, (60, 120)))
    assert abs(np.log(fsdam.FSDAM(1, lower=0.6).fit(raw).impute(raw) / raw)[raw <= 0.6].mean()) < 0.15


def test_new_rows_in_logs_are_warned_of_although_a_limit_hides_them():
    with pytest.warns(fsdam.DataWarning, match="Most values of"):
        fsdam.FSDAM(1, lower=5).fit(RAW).transform(np.log10(RAW))


def test_censored_cells_are_imputed_better_than_by_substitution():
    rng = np.random.default_rng(0)
    raw = np.exp(rng.normal(size=(400, 1)) + rng.normal(0, 0.5, (400, 6)))
    filled, substituted = fsdam.FSDAM(1, lower=0.6).fit(raw).impute(raw), np.where(raw <= 0.6, 0.6 / 2**0.5, raw)
    assert np.square(np.log(filled / raw)).sum() < 0.7 * np.square(np.log(substituted / raw)).sum()


def test_ordinal_items_have_the_polychoric_correlation_and_keep_to_their_levels():
    rng = np.random.default_rng(0)
    behind = np.sqrt(0.6) * rng.normal(size=(2000, 1)) + np.sqrt(0.4) * rng.normal(size=(2000, 5))
    items = holed(pd.DataFrame(np.array([1.0, 2, 10])[np.digitize(behind, [0, 1])]).add_prefix("Q"), 0.1)
    model = fsdam.FSDAM(1, transformation=dict.fromkeys(items, "ordinal")).fit(items)
    assert model.pca_mse_[0] == pytest.approx(0.8 * 0.4, abs=0.02)
    assert set(np.unique(model.impute(items))) == {1, 2, 10}
    np.testing.assert_allclose(model.inverse_transform([[-99], [99]]), [[1] * 5, [10] * 5])
    ordered = items.astype(pd.CategoricalDtype([1.0, 2, 10], ordered=True))
    np.testing.assert_allclose(fsdam.FSDAM(1).fit_transform(ordered), model.transform(items))
    # A limit that every level is within says as little as a gap.
    vacuous = pd.DataFrame([["<10", None, None, None, None], [">1", "2", "2", "2", "10"]], columns=items.columns)
    assert np.isnan(model.transform(vacuous)[0, 0])
    assert model.diagnose(vacuous).distance[1] == pytest.approx(model.diagnose(vacuous.assign(Q0=np.nan)).distance[1])


@pytest.mark.parametrize("transformation", ["auto", "none"])
def test_an_imputed_indicator_stays_between_0_and_1(transformation):
    rows = holed(RAW.assign(positive=(LATENTS[:, 0] > 0) * 1.0))
    filled = fsdam.FSDAM(3, transformation=transformation).fit(rows).impute(rows).positive
    assert (filled.min(), filled.max()) == (0, 1)


@pytest.mark.parametrize("p", [12, 150])
def test_a_sub_cohort_s_assay_gives_the_full_table_s_components_and_shares(p):
    rows, latents = assays(600, p)
    full = fsdam.FSDAM(3).fit(rows)
    rows.iloc[200:, 1::3] = np.nan
    model = fsdam.FSDAM(3).fit(rows)
    assert least_agreement(latents[:200], model.transform(rows[:200])) > 0.95
    np.testing.assert_allclose([model.mse_[-1], model.pca_mse_[-1]], [full.mse_[-1], full.pca_mse_[-1]], atol=0.015)


def test_new_rows_on_another_scale_are_warned_of_and_keep_their_order():
    with pytest.warns(fsdam.DataWarning, match='Most values of "M0", "M1".*far outside'):
        normal = CLEAN.normal_scores(RAW * 1e5)
    assert len(np.unique(normal[:, 0])) == 300


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lower": 5, "upper": {"M2": 4}}, '`lower` must be below `upper`, but for "M2"'),
        ({"lower": "0.5"}, "`lower` must be a number"),
        ({"upper": {"Z": 1}}, '`upper` has "Z"'),
        ({"transformation": "sqrt"}, '"auto", "none", "log"'),
        ({"transformation": {"M1": "log"}}, 'log of "M1", which has negative values: -1 in row 7'),
        ({"transformation": {"M0": "ordinal"}}, '"M0" is ordinal with 300 levels'),
    ],
)
def test_a_bad_request_is_refused_by_name(options, message):
    with pytest.raises(fsdam.InputError, match=message):
        fsdam.FSDAM(1, **options).fit(RAW.assign(M1=RAW.M1.mask(RAW.index == 7, -1)))


@st.composite
def exports(draw):
    """A raw panel with gaps, a floor, a typo and perhaps a background, and limits for its first marker."""
    n, p, seed = draw(st.integers(40, 120)), draw(st.sampled_from([4, 9, 60])), draw(st.integers(0, 2**16))
    rows = assays(n, p, seed, m=2)[0] - draw(st.sampled_from([0, 6]))
    rows["M1"] = rows.M1.clip(lower=rows.M1.quantile(0.25))
    rows.iloc[0, 2] = 1e7
    return holed(rows, draw(st.sampled_from([0, 0.15])), seed), rows.M0.quantile(0.3), np.random.default_rng(seed)


@settings(max_examples=8)
@given(exports())
def test_units_a_censored_cell_s_value_and_the_other_rows_never_matter(export):
    rows, limit, rng = export
    model = fsdam.FSDAM(2, lower={"M0": limit}).fit(rows)
    scores, units = model.transform(rows), 10.0 ** rng.integers(-6, 7, rows.shape[1])  # a shift is rounded
    other = rows.assign(M0=rows.M0.mask(rows.M0.le(limit), limit - rng.exponential(50, len(rows)))) * units
    np.testing.assert_allclose(fsdam.FSDAM(2, lower={"M0": limit * units[0]}).fit_transform(other), scores, atol=1e-6)
    some = rng.permutation(len(rows))[:2]
    for method in (model.transform, model.standard_errors, model.impute):
        np.testing.assert_allclose(method(rows.iloc[some]), np.asarray(method(rows))[some], rtol=1e-8, atol=1e-9)


def test_a_long_table_with_floors_and_gaps_has_its_rank_correlations():
    values = holed(assays(13_000, 6)[0].clip(lower=5))
    model = fsdam.FSDAM(2, lower=5).fit(values)
    expected = values.assign(score=model.transform(values)[:, 0]).corr("spearman").score[:-1]
    np.testing.assert_allclose(model.correlations_[:, 0], expected, atol=0.002)


@pytest.mark.parametrize("n", [2000, 13_000])
def test_the_scores_from_training_are_those_of_transform(n):
    values = holed(assays(n)[0].clip(lower=5), 0.05)
    values.iloc[7] *= 1e6
    model = fsdam.FSDAM(3).set_output(transform="pandas")
    pd.testing.assert_frame_equal(model.fit_transform(values), model.transform(values), atol=1e-9)
