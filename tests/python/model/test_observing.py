"""Panels as they come off the instrument: scales, limits, ordinal items, typos and missing assays."""

import numpy as np
import pandas as pd
import pytest
from helpers import assays, holed, least_agreement, markers, panel
from hypothesis import given, settings
from hypothesis import strategies as st

import fsdam

RAW, LATENTS = assays(300)
CLEAN = fsdam.FSDAM(3).fit(RAW)


def test_a_raw_panel_gives_the_components_of_its_logs():
    assert set(CLEAN.transformations_) == {"log"}
    logs = fsdam.FSDAM(3, transformation="none").fit(np.log(RAW))
    np.testing.assert_allclose(CLEAN.transform(RAW), logs.transform(np.log(RAW)), atol=1e-8)
    np.testing.assert_allclose(CLEAN.mse_, logs.mse_)
    assert (CLEAN.inverse_transform(np.full((2, 3), [[-50], [50]])) >= 0).all()


@pytest.mark.parametrize("table", [markers(250), np.log(RAW), panel(500, 12)[0]])
def test_well_behaved_data_are_left_as_given(table):
    assert set(fsdam.FSDAM(1).fit(table).transformations_) == {"none"}


def test_a_skewed_latent_is_no_reason_for_a_log():
    rng = np.random.default_rng(0)
    skewed = 1 + rng.lognormal(0, 0.8, (400, 1)) + rng.normal(0, 0.2, (400, 6))
    assert set(fsdam.FSDAM(1).fit(skewed).transformations_) == {"none"}  # by its histogram each is a log


def test_a_subtracted_background_gets_a_shifted_log_that_is_named_as_it_is_taken():
    model = fsdam.FSDAM(3).fit(RAW - 8)
    shifts = [float(name[8:-1]) for name in model.transformations_ if name.startswith("log(x + ")]
    assert len(shifts) > 8
    assert 4 < np.median(shifts) < 16
    assert least_agreement(CLEAN.transform(RAW), model.transform(RAW - 8)) > 0.99


def test_the_default_is_none_without_standardising_and_for_nonlinear_pca():
    assert set(fsdam.FSDAM(1, standardize=False).fit(RAW).transformations_) == {"none"}
    free = fsdam.NonlinearPCA(1, transformation={"M1": "auto"}, hidden_units=4, tol=1e3).fit(RAW)
    assert free.transformations_[:3].tolist() == ["none", "log", "none"]


@pytest.mark.parametrize("logged", [False, True])
@pytest.mark.parametrize("typo", [9e5, -999])
def test_wild_cells_are_set_aside_and_counted(typo, logged):
    clean = np.log(RAW) if logged else RAW
    spoilt = clean.copy()
    spoilt.iloc[[3, 50, 100], 0] = spoilt.iloc[3, 3] = typo
    before, model = spoilt.copy(), fsdam.FSDAM(3).fit(spoilt)
    assert model.summary().variables.wild.tolist() == [3, 0, 0, 1] + [0] * 8
    assert "4 wild cell(s) set aside" in str(model.summary())
    assert least_agreement(CLEAN.transform(RAW), model.transform(spoilt)) > 0.995
    pd.testing.assert_frame_equal(model.impute(spoilt), before)


def blocks(n, k):
    rng = np.random.default_rng(0)
    return pd.DataFrame(10 + rng.normal(size=(n, k)).repeat(3, 1) + 0.4 * rng.normal(size=(n, 3 * k))).add_prefix("M")


@pytest.mark.parametrize("value", [9999, -999, 12345.6])
@pytest.mark.parametrize(("n", "rows", "columns"), [(200, 1, 2), (200, 3, 3), (200, 2, 6), (30, 2, 1)])
def test_several_codes_or_typos_in_a_row_or_a_short_table_move_no_other_row(value, n, rows, columns):
    clean = blocks(n, 2)
    spoilt = clean.copy()
    spoilt.iloc[:rows, :columns] = value
    model = fsdam.FSDAM(2).fit(spoilt)
    assert least_agreement(fsdam.FSDAM(2).fit_transform(clean[rows:]), model.transform(clean[rows:])) > 0.97
    assert "set aside" in str(model.summary())
    assert np.isfinite(fsdam.bootstrap(model, spoilt, 2).mse).all()


def test_codes_are_no_values_of_a_raw_marker_an_indicator_or_an_item_however_common(tmp_path):
    clean = RAW.assign(rare=(LATENTS[:, 0] > 1.8) * 1.0, item=np.digitize(LATENTS[:, 1], [-1, 0, 1]) + 1.0)
    where = pd.DataFrame(np.random.default_rng(0).random(clean.shape) < 0.08, columns=clean.columns)
    coded, options = clean.mask(where, np.resize([9999, -999.9], clean.shape)), {"transformation": {"item": "ordinal"}}
    fsdam.FSDAM(3, **options).fit(coded).save(tmp_path / "model")
    model = fsdam.load(tmp_path / "model")
    np.testing.assert_array_equal(model.transform(coded), fsdam.FSDAM(3, **options).fit_transform(clean.mask(where)))
    assert model.summary().variables.wild.tolist() == where.sum().tolist()
    assert model.diagnose(coded).wild.tolist() == where.sum(axis=1).tolist()
    pd.testing.assert_frame_equal(model.impute(coded), coded)


def test_titres_get_logs_and_those_under_the_first_dilution_are_drawn_below_it():
    titres = 10 * 2 ** np.floor(np.log2(RAW / 4)).clip(0, 8)
    model = fsdam.FSDAM(3, lower=10).fit(titres)
    assert (set(model.transformations_), model.summary().variables.wild.sum()) == ({"log"}, 0)
    drawn = model.impute(titres, 1, random_state=0)[0].to_numpy()[titres == 10]
    assert len(np.unique(drawn)) == len(drawn)
    assert 0 < drawn.min() < drawn.max() < 10


def test_censored_cells_of_a_short_wide_table_are_imputed_without_bias():
    rng = np.random.default_rng(0)
    raw = np.exp(rng.normal(size=(60, 1)) + rng.normal(0, 0.5, (60, 120)))
    assert abs(np.log(fsdam.FSDAM(1, lower=0.6).fit(raw).impute(raw) / raw)[raw <= 0.6].mean()) < 0.15


def test_new_rows_in_logs_are_warned_of_although_a_limit_hides_them():
    with pytest.warns(fsdam.DataWarning, match="Most values of"):
        fsdam.FSDAM(1, lower=5).fit(RAW).transform(np.log10(RAW))


def test_a_high_responder_stays_and_a_row_that_is_wrong_throughout_takes_no_component():
    rows, latents = assays(80, 30)
    rows.iloc[0, ::3] = 20 * rows.iloc[:, ::3].max()
    rows.iloc[1] *= np.where(np.arange(30) % 4, 1e4, 1e-4)
    model = fsdam.FSDAM(3).fit(rows)
    scores = model.transform(rows)
    assert least_agreement(latents[2:], scores[2:]) > 0.9
    assert 0 in np.delete(scores, 1, 0).argmax(0)
    assert model.diagnose(rows).outlying[1]
    assert "1 row(s) far out in many markers" in str(model.summary())
    assert np.isfinite(fsdam.bootstrap(model, rows, 3).mse).all()


def test_a_replicate_of_factors_scores_a_row_that_it_set_aside_as_the_extreme_one_that_it_is():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(150, 1)) + 0.5 * rng.normal(size=(150, 8))
    rows[7] += 12
    model = fsdam.MonotoneFactors(1).fit(rows)
    assert "1 row(s) far out in many markers" in str(model.summary())
    result = fsdam.bootstrap(model, rows, 10, statistic=lambda _, __, scores: scores.abs().max().item(), random_state=0)
    np.testing.assert_allclose(result.statistic_replicates, result.statistic.estimate.item(), rtol=0.2)


def test_a_limit_counts_the_same_declared_as_text_or_as_a_tie():
    limit = RAW.quantile(0.3)
    below, substituted = RAW.le(limit), RAW.mask(RAW.le(limit), limit / 2, axis=1)
    declared = fsdam.FSDAM(3, lower=limit).fit(substituted)
    text = RAW.astype(str).mask(below, "<" + limit.astype(str), axis=1)
    np.testing.assert_allclose(fsdam.FSDAM(3).fit_transform(text), declared.transform(substituted), atol=1e-8)
    tied = fsdam.FSDAM(3).fit(substituted)
    np.testing.assert_allclose(tied.transform(substituted), declared.transform(substituted), atol=0.05)
    np.testing.assert_allclose(tied.summary().variables.at_floor, 0.3)
    pd.testing.assert_frame_equal(tied.impute(substituted), substituted)
    filled = declared.impute(substituted)
    assert (filled.le(limit) == below).all(axis=None)


def test_a_gap_is_imputed_as_the_floor_or_as_a_value_that_could_be_measured():
    rows = holed(RAW.mask(RAW.lt(15), 1.0))
    filled = fsdam.FSDAM(3).fit(rows).impute(rows).to_numpy()[rows.isna()]
    assert 0.2 < (filled == 1).mean() == (filled < 15).mean()


def test_censored_cells_are_imputed_better_than_by_substitution():
    rng = np.random.default_rng(0)
    raw = np.exp(rng.normal(size=(400, 1)) + rng.normal(0, 0.5, (400, 6)))
    filled, substituted = fsdam.FSDAM(1, lower=0.6).fit(raw).impute(raw), np.where(raw <= 0.6, 0.6 / 2**0.5, raw)
    assert np.square(np.log(filled / raw)).sum() < 0.7 * np.square(np.log(substituted / raw)).sum()


def test_a_floor_is_found_however_few_cells_are_above_it():
    rows = RAW.assign(M0=RAW.M0.where(RAW.M0.rank() > 297, 0.01))
    model = fsdam.FSDAM(1).fit(rows)
    assert model.summary().variables.loc["M0", ["at_floor", "at_ceiling"]].tolist() == pytest.approx([0.99, 0])
    assert model.diagnose(rows).censored.sum() == 297


def test_ceilings_are_censored_too():
    capped = RAW.clip(upper=RAW.quantile(0.8), axis=1)
    np.testing.assert_allclose(fsdam.FSDAM(3).fit(capped).summary().variables.at_ceiling, 0.2)
    filled = fsdam.FSDAM(3, upper=capped.max()).fit(capped).impute(capped)
    assert ((filled > capped) == (capped < RAW)).all(axis=None)


def test_a_marker_all_but_wholly_below_its_limit_is_constant():
    with pytest.warns(fsdam.DataWarning, match='hardly ever within their limits.*"M0"'):
        model = fsdam.FSDAM(3, lower={"M0": RAW.M0.nlargest(3).min()}).fit(RAW)
    np.testing.assert_allclose(model.mse_, fsdam.FSDAM(3).fit(RAW.drop(columns="M0")).mse_)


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


def test_markers_that_are_never_observed_together_are_named():
    rows = RAW.copy()
    rows.iloc[:150, :2] = rows.iloc[150:, 2:5] = np.nan
    with pytest.warns(fsdam.DataWarning, match='both one of "M0", "M1" and one of "M2", "M3", "M4"'):
        fsdam.FSDAM(1).fit(rows)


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


def test_hidden_rows_have_no_say_in_the_scales():
    weights = np.r_[np.ones(300), np.zeros(300)]
    model = fsdam.FSDAM(3).fit(pd.concat([RAW, -RAW]), sample_weight=weights)
    np.testing.assert_array_equal(model.transform(RAW), CLEAN.transform(RAW))


@st.composite
def exports(draw):
    """A raw panel with gaps, a floor, a typo and perhaps a background, and limits for its first marker."""
    n, p, seed = draw(st.integers(40, 120)), draw(st.sampled_from([4, 9, 140])), draw(st.integers(0, 2**16))
    rows = assays(n, p, seed, m=2)[0] - draw(st.sampled_from([0, 6]))
    rows["M1"] = rows.M1.clip(lower=rows.M1.quantile(0.25))
    rows.iloc[0, 2] = 1e7
    return holed(rows, draw(st.sampled_from([0, 0.15])), seed), rows.M0.quantile(0.3), np.random.default_rng(seed)


@settings(max_examples=15)
@given(exports())
def test_units_a_censored_cell_s_value_and_the_other_rows_never_matter(export):
    rows, limit, rng = export
    model = fsdam.FSDAM(2, lower={"M0": limit}).fit(rows)
    scores, units = model.transform(rows), rng.lognormal(0, 5, rows.shape[1])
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


def test_a_declared_limit_of_all_nines_is_no_code():
    values = RAW.assign(M0=RAW.M0.mask(RAW.M0.rank(ascending=False) <= 3, 999))
    cells = fsdam.FSDAM(3, upper={"M0": 999}).fit(values).diagnose(values)
    assert (cells.censored.sum(), cells.wild.sum()) == (3, 0)


def test_a_code_is_a_gap_to_every_measure():
    where = np.broadcast_to(np.arange(300)[:, None] % 10 == 0, RAW.shape) & (np.arange(12) < 2)
    coded, gappy = RAW.mask(where, -999), RAW.mask(where)
    assert CLEAN.score(coded) == CLEAN.score(gappy)
    pd.testing.assert_frame_equal(fsdam.check_monotone(coded), fsdam.check_monotone(gappy))
    np.testing.assert_array_equal(*(CLEAN._model().adjusted(CLEAN._model().read(each)) for each in (coded, gappy)))


@pytest.mark.parametrize("n", [2000, 13_000])
def test_the_scores_from_training_are_those_of_transform(n):
    values = holed(assays(n)[0].clip(lower=5), 0.05)
    values.iloc[7] *= 1e6  # a row that is set aside
    model = fsdam.FSDAM(3).set_output(transform="pandas")
    pd.testing.assert_frame_equal(model.fit_transform(values), model.transform(values), atol=1e-9)
