"""Studies of many kinds, against the effects that they were simulated with."""

import numpy as np
import pandas as pd
import pytest
from helpers import holed
from scipy import stats
from studies import assays_of, markers_in, markers_of, row_of, straight, trial

import fsdam
from fsdam.engine.machine import blocks
from fsdam.engine.regression import method

ARM = np.arange(400) % 2


def two_arms(seed=0, effect=0.8):
    """A latent, its difference between the arms in these very rows, and the generator."""
    rng = np.random.default_rng(seed)
    latent = effect * ARM + rng.standard_normal(400)
    latent = (latent - latent.mean()) / latent.std()
    return latent, latent[ARM == 1].mean() - latent[ARM == 0].mean(), rng


def test_assays_near_their_floor_show_no_interaction_where_their_logs_do():
    table = trial(200, level=0.4, rate=0.2, interaction=0, readings=lambda z, rng: assays_of(z - 0.7, rng))
    change = np.log(markers_in(table)).mean(axis=1).to_numpy().reshape(200, 4) @ [-3, -1, 1, 3]
    assert stats.ttest_ind(change[::2], change[1::2]).pvalue < 0.01
    result = fsdam.regress(fsdam.FSDAM(1).fit(markers_in(table)), table, "arm * day", subject="id", random="day")
    assert row_of(result, "arm[T.vaccine]:day").p_value > 0.1
    assert result.agreement.C1 > 0.95


@pytest.mark.parametrize("cells", ["limit", "text", "sub-cohort", "ordinal"])
def test_coarse_cells_do_not_shrink_the_effect(cells):
    latent, truth, rng = two_arms()
    x, options = np.exp(markers_of(latent, rng, 5)), {}
    if cells == "limit":
        x, options = x.clip(lower=1.2), {"lower": 1.2}
    elif cells == "text":
        x = x.astype(str).mask(x < 1.2, "<1.2")
    elif cells == "sub-cohort":
        x["M0"] *= np.exp(rng.standard_normal(400))
        x.loc[rng.random(400) < 0.6, "M1":] = np.nan
    else:
        x = x.apply(lambda column: pd.cut(column, [0, 1, 2, 5, np.inf], labels=["none", "mild", "clear", "severe"]))
    found = row_of(fsdam.regress(fsdam.MonotoneFactors(1, **options).fit(x), x.assign(arm=ARM), "arm"), "arm")
    assert found.estimate == pytest.approx(truth, abs=0.06 if cells != "sub-cohort" else 0.15)
    assert 0.075 < found.std_error < 0.14  # the latent itself would give 0.08


def test_weights_undo_sampling_that_goes_by_the_outcome():
    rng, arm = np.random.default_rng(0), np.arange(6000) % 2
    latent = rng.standard_normal(6000)
    chance = np.where((arm == 1) & (latent < 0), 0.6, 0.15)
    table = markers_of(latent, rng).assign(arm=arm, chance=chance)[rng.random(6000) < chance]
    model = straight(table)
    plain, weighted, rescaled = (
        row_of(fsdam.regress(model, table, "arm", sample_weight=weights), "arm")
        for weights in (None, 1 / table.chance, 1000 / table.chance)
    )
    assert plain.upper < -0.3
    assert weighted.lower < 0 < weighted.upper
    pd.testing.assert_series_equal(weighted, rescaled, rtol=1e-4)


def test_a_row_with_no_weight_or_no_marker_takes_no_part():
    table = trial(30)
    model, out = straight(table), (table.index % 7 == 0) | (table.id == "P003")
    expected = fsdam.regress(model, table[~out], "arm + day", subject="id")
    emptied = table.assign(**markers_in(table).mask(out, axis=0))
    for rows, weights in (table, 1.0 * ~out), (emptied, None):
        found = fsdam.regress(model, rows, "arm + day", subject="id", sample_weight=weights)
        pd.testing.assert_frame_equal(found.coefficients, expected.coefficients, rtol=1e-5)
        assert found.scores.notna().all(axis=None)


def two_factors(seed, correlation=0.0, n=200):
    """The arm raises the second latent alone."""
    rng, arm = np.random.default_rng(seed), np.arange(n) % 2
    latents = rng.standard_normal((n, 2)) @ np.linalg.cholesky([[1, correlation], [correlation, 1]]).T
    latents[:, 1] = (latents[:, 1] + 1.2 * (arm - 0.5)) / np.sqrt(1.36)
    return markers_of(latents, rng, 6).assign(arm=arm)


def by_latent(result):
    """The arm's coefficients, in the latents' order."""
    return result.coefficients.query("term == 'arm'").iloc[np.abs(result.model.loadings_[:2]).argmax(1)]


@pytest.mark.parametrize(("rotation", "correlation"), [("varimax", 0), ("oblimin", 0.5)])
def test_standard_errors_of_two_factors_are_the_spread_over_studies(rotation, correlation):
    tables = (two_factors(seed, correlation) for seed in range(20))
    found = [by_latent(fsdam.regress(straight(table, 2, rotation=rotation), table, "arm")) for table in tables]
    errors = np.array([(each.estimate - [0, 1.2 / np.sqrt(1.36)]) / each.std_error for each in found])
    assert np.abs(errors.mean(0)).max() < 0.6
    assert 0.7 < np.sqrt(np.square(errors).mean()) < 1.2


def test_oblique_factors_keep_their_markers_when_their_correlation_has_changed():
    earlier, later = two_factors(0, 0.7, 2000), two_factors(1, -0.2, 2000)
    model = straight(earlier, 2, rotation="oblimin")
    result = fsdam.regress(model, later, "arm")
    assert model.factor_correlations_[0, 1] > 0.5
    assert result.model.factor_correlations_[0, 1] == pytest.approx(-0.2 / np.sqrt(1.36), abs=0.07)
    np.testing.assert_allclose(by_latent(result).estimate, [0, 1.2 / np.sqrt(1.36)], atol=0.1)


def test_the_factors_are_turned_to_an_autoencoder_s_components():
    table = two_factors(0)
    table[["M0", "M2", "M4"]] *= -1
    model = fsdam.FSDAM(2).fit(markers_in(table))
    result = fsdam.regress(model, table, "arm")
    correlations = np.corrcoef(np.asarray(model.transform(markers_in(table))).T, result.scores.T)[:2, 2:]
    np.testing.assert_allclose(correlations, np.eye(2), atol=0.15)
    np.testing.assert_allclose(result.agreement, correlations.diagonal(), atol=0.02)
    assert result.terms.query("component == 'all'").df.item() == 2


def test_a_component_that_follows_one_marker_is_named():
    latent, _, rng = two_arms()
    table = markers_of(latent, rng, 5).assign(M5=rng.standard_normal(400), arm=ARM)
    with pytest.warns(fsdam.DataWarning, match='No factor that the markers share matches "C2",'):
        result = fsdam.regress(fsdam.FSDAM(2).fit(markers_in(table)), table, "arm")
    assert row_of(result, "arm").std_error < 0.15


def on_plates(plate, seed=0):
    """Plates shift all the markers together, and each by itself."""
    latent, truth, rng = two_arms(seed)
    shifts = rng.normal(0, 0.5, (8, 1)) + rng.normal(0, 0.2, (8, 6))
    return (markers_of(latent, rng, 6) + shifts[plate]).assign(arm=ARM, plate=[f"P{k}" for k in plate]), truth


@pytest.mark.parametrize("seed", range(3))
def test_plates_within_arms_give_the_t_test_of_their_means(seed):
    table, _ = on_plates(4 * ARM + np.arange(400) // 2 % 4, seed)
    result = fsdam.regress(straight(table, adjust=["plate"]), table, "arm")
    means = markers_in(table).mean(axis=1).groupby([table.arm, table.plate]).mean()
    found, expected = row_of(result, "arm"), stats.ttest_ind(means[1], means[0])
    assert found.df == pytest.approx(6, abs=1)
    assert found.estimate / found.std_error == pytest.approx(expected.statistic, rel=0.1)
    assert "between levels of plate" in set(result.variances.source)


def test_plates_across_arms_cost_nothing():
    table, truth = on_plates(np.arange(400) // 50)
    found = row_of(fsdam.regress(straight(table, adjust=["plate"]), table, "arm"), "arm")
    assert found.estimate == pytest.approx(truth, abs=0.05)
    assert found.std_error < 0.1
    assert found.df > 200


def test_one_plate_for_each_arm_is_refused():
    table, _ = on_plates(ARM)
    with pytest.raises(ValueError, match='every difference between the levels of "plate"'):
        fsdam.regress(straight(table, adjust=["plate"]), table, "arm")


def test_an_adjusted_trend_that_goes_with_the_arm_takes_nothing_from_it():
    latent, _truth, rng = two_arms()
    storage = 2 * ARM + rng.standard_normal(400)
    table = (markers_of(latent, rng) - np.outer(storage, [0.5, 0.2, 0.8, 0])).assign(arm=ARM, storage=storage)
    model = straight(table, adjust=["storage"])
    found = row_of(fsdam.regress(model, table, "arm"), "arm")
    slopes = np.linalg.lstsq(np.c_[ARM, storage, np.ones(400)], latent, rcond=None)[0]
    assert found.estimate == pytest.approx(slopes[0], abs=0.08)
    assert found.std_error == pytest.approx(0.08 * np.sqrt(2), rel=0.3)  # the covariates' correlation is 0.7
    assert "not adjusted for it first" in repr(fsdam.regress(model, table, "arm + storage"))


@pytest.mark.parametrize("random", [None, "day"])
def test_a_variance_of_zero_is_no_error(random):
    table = trial(100, level=0, rate=0)
    model = straight(table)
    result, plain = (fsdam.regress(model, table, "arm * day", *part) for part in (("id", random), ()))
    assert result.converged
    assert result.variances.query("source == 'between subjects'").variance.max() < 0.04
    np.testing.assert_allclose(result.coefficients.estimate, plain.coefficients.estimate, atol=0.02)
    np.testing.assert_allclose(result.coefficients.std_error, plain.coefficients.std_error, rtol=0.25)


def test_one_visit_each_is_a_study_without_subjects():
    table = trial(80, 1)
    model = straight(table)
    found = fsdam.regress(model, table, "arm", subject="id")
    pd.testing.assert_frame_equal(found.coefficients, fsdam.regress(model, table, "arm").coefficients)
    assert "Nobody has two rows" in repr(found)
    np.testing.assert_allclose(found.predict(table[:2]).estimate, found.coefficients.estimate.cumsum())


def test_a_fit_that_did_not_converge_says_so():
    table = trial(30, readings=assays_of)
    with pytest.warns(fsdam.UnfinishedWarning):
        model = fsdam.MonotoneFactors(1, max_iter=3).fit(markers_in(table))
    with pytest.warns(fsdam.UnfinishedWarning, match="max_iter"):
        result = fsdam.regress(model, table, "day", subject="id")
    assert not result.converged
    assert repr(result).startswith("The fit did not converge.")


def test_blocks_of_rows_change_nothing(monkeypatch):
    table = trial(50).sample(frac=0.8, random_state=0)
    table = table.assign(**holed(markers_in(table)), plate=list("abcd") * 40)
    model = straight(table, adjust=["plate"])
    whole = fsdam.regress(model, table, "arm + day", subject="id", random="day")
    monkeypatch.setattr(blocks, "CPU_CELLS", 1000)
    found = fsdam.regress(model, table, "arm + day", subject="id", random="day")
    pd.testing.assert_frame_equal(found.coefficients, whole.coefficients, rtol=1e-3)
    np.testing.assert_allclose(found.scores, whole.scores, atol=1e-4)


def test_a_long_table_s_route_through_some_subjects_gives_the_same_answer(monkeypatch):
    table = trial(1600, 2, rate=0, readings=lambda z, rng: assays_of(z, rng, 4))
    table["rare"] = table.index < 8
    model = fsdam.MonotoneFactors(1).fit(markers_in(table))
    whole = fsdam.regress(model, table, "arm * day + rare", subject="id").coefficients
    monkeypatch.setattr(method, "SOME_CELLS", 4000)
    found = fsdam.regress(model, table, "arm * day + rare", subject="id").coefficients
    assert not found.equals(whole)
    assert (abs(found.estimate - whole.estimate) < 0.25 * whole.std_error).all()
    np.testing.assert_allclose(found.std_error, whole.std_error, rtol=0.1)
