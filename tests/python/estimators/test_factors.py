"""MonotoneFactors as users meet it. The engine's own tests hold it against factanal and quadrature."""

import numpy as np
import pandas as pd
import pytest
from helpers import holed, least_agreement, panel, real_panel, spearman
from sklearn.decomposition import FactorAnalysis

import fsdam
from fsdam import MonotoneFactors
from fsdam.engine.observation import preparing


def assays(n=300, p=9, m=3, seed=0):
    """Raw, log-normal readings of saturating assays, and their latents."""
    logs, latents = panel(n, p, seed, m)
    logs += np.random.default_rng(seed + 99).normal(0, 0.15, logs.shape)
    return pd.DataFrame(np.exp(2 * logs)).add_prefix("M"), latents


def linear(n=500, correlation=0.0):
    rng = np.random.default_rng(0)
    latents = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n)
    return latents[:, np.arange(8) % 2] * [0.9, 0.7, 0.8, 0.7, 0.9, -0.6, 0.8, 0.7] + rng.normal(
        0, 0.5, (n, 8)
    ), latents


def test_raw_assays_give_their_latents_and_a_report_that_is_true():
    x, latents = assays()
    model = MonotoneFactors().fit(x)
    scores, summary = model.transform(x), model.summary()
    assert model.n_components_ == 3
    assert "parallel analysis" in summary.description[0]
    assert least_agreement(latents, scores) > 0.94
    np.testing.assert_allclose(model.correlations_, spearman(x, scores), atol=1e-9)
    np.testing.assert_allclose(np.square(model.loadings_).sum(1) + model.uniquenesses_, 1)
    np.testing.assert_array_equal(summary.loadings, model.loadings_)
    assert (np.diff(np.square(model.loadings_).sum(0)) < 0).all()
    assert (model.inverse_transform(scores) > 0).all()


def test_the_error_is_the_noise_s_share_also_with_gaps():
    x = linear(2000)[0]
    model = MonotoneFactors(2).fit(x)
    assert model.mse_[-1] == pytest.approx(np.mean(0.5**2 / x.var(0)), abs=0.015)
    np.testing.assert_allclose(MonotoneFactors(2).fit(holed(x, 0.5)).mse_, model.mse_, atol=0.025)


def test_a_rotation_changes_no_fitted_value():
    x, _ = linear(correlation=0.5)
    models = [MonotoneFactors(2, rotation=rotation).fit(x) for rotation in ("varimax", "oblimin", "none")]
    for model in models:
        expected = models[0].inverse_transform(models[0].transform(x))
        np.testing.assert_allclose(model.inverse_transform(model.transform(x)), expected, atol=1e-9)
        common = model.loadings_ @ model.factor_correlations_ @ model.loadings_.T
        np.testing.assert_allclose(common, models[0].loadings_ @ models[0].loadings_.T, atol=1e-9)
    assert models[1].factor_correlations_[0, 1] == pytest.approx(0.5, abs=0.08)


def test_strongly_correlated_factors_are_counted_apart():
    assert MonotoneFactors().fit(linear(correlation=0.8)[0]).n_components_ == 2


def test_covariates_are_taken_out_before_the_factors_are_sought():
    x, latents = assays(400)
    plate = np.arange(400) % 4
    x = (x * np.exp(np.random.default_rng(5).normal(size=(4, 9)))[plate]).assign(plate=[f"P{k}" for k in plate])
    model = MonotoneFactors(3, adjust="plate").fit(x)
    assert least_agreement(latents, model.transform(x)) > 0.93
    assert model.score(x) > model.score(x.assign(plate=np.roll(x.plate, 1))) + 5


def test_a_later_plate_is_calibrated_under_the_links():
    x, latents = saturated(600)
    plate, shifts = np.arange(600) // 150, np.exp(np.random.default_rng(5).normal(size=(4, 8)))
    table = pd.DataFrame(x * shifts[plate]).add_prefix("M").assign(plate=[f"P{k}" for k in plate])
    model, later = MonotoneFactors(2, adjust="plate").fit(table[:450]), table[450:]
    assert least_agreement(latents[450:], scores := model.calibrate(later).transform(later)) > 0.88
    assert np.abs(scores.mean(0)).max() < 0.2


def test_standard_errors_grow_with_gaps_up_to_the_prior_s():
    x, _ = linear()
    model = MonotoneFactors(2).fit(x)
    rows = np.where([[False] * 8, np.arange(8) < 4, np.arange(8) % 2 == 0, [True] * 8], np.nan, x[:1])
    whole, half, blind, empty = model.standard_errors(rows)[:, np.abs(model.loadings_[0]).argmax()]
    assert 0.2 < whole < half < 0.5
    assert blind == pytest.approx(1, abs=0.03)
    assert np.isnan(empty)


def test_score_is_the_log_likelihood_in_the_markers_units():
    logs = linear()[0] + 3
    expected = FactorAnalysis(2, tol=1e-6, svd_method="lapack").fit(logs).score(logs)
    assert MonotoneFactors(2, flexibility=0, transformation="none").fit(logs).score(logs) == pytest.approx(
        expected, abs=3e-3
    )
    raw = np.exp(logs)
    found = MonotoneFactors(2, flexibility=0, transformation="log").fit(raw).score(raw)
    assert found == pytest.approx(expected - logs.sum(1).mean(), abs=3e-3)


@pytest.mark.filterwarnings("ignore::fsdam.DataWarning")
def test_the_held_out_score_peaks_at_the_true_number():
    x = assays(900, 8, 2)[0]
    assert np.argmax([MonotoneFactors(m).fit(x[:300]).score(x[300:]) for m in (1, 2, 3, 4)]) == 1


def test_limits_and_ordinal_items_keep_the_loadings_of_the_exact_values():
    x, _ = linear(1500)
    exact = MonotoneFactors(2).fit(x).loadings_
    censored = MonotoneFactors(2, lower=0).fit(x.clip(0))
    items = pd.DataFrame(np.digitize(x, [-0.8, 0.2, 1.2])).astype(pd.CategoricalDtype(range(4), ordered=True))
    np.testing.assert_allclose(censored.loadings_, exact, atol=0.07)
    np.testing.assert_allclose(MonotoneFactors(2).fit(items).loadings_, exact, atol=0.07)
    assert (censored.impute(x.clip(0))[x < 0] <= 0).all()


def test_weights_undo_a_biased_sample():
    x, latents = linear(6000)
    chance = np.where(np.abs(latents[:, 0]) > 1, 0.15, 1)
    drawn = np.random.default_rng(1).random(6000) < chance
    whole, fits = (
        MonotoneFactors(2).fit(x),
        [MonotoneFactors(2).fit(x[drawn], sample_weight=w) for w in (None, 1 / chance[drawn])],
    )
    plain, weighted = (np.abs(fit.uniquenesses_ - whole.uniquenesses_).max() for fit in fits)
    assert weighted < 0.04 < 0.1 < plain


def test_units_and_the_order_of_rows_and_markers_do_not_matter():
    x, rng = holed(assays(200)[0], 0.1), np.random.default_rng(0)
    other = (x * 10.0 ** rng.integers(-5, 5, 9)).iloc[:, rng.permutation(9)]
    found = MonotoneFactors(3).fit(other.iloc[rng.permutation(200)]).transform(other)
    np.testing.assert_allclose(found, MonotoneFactors(3).fit(x).transform(x), atol=1e-6)


def test_a_long_table_is_fitted_on_some_rows_and_described_whole(monkeypatch):
    x = holed(assays(3000)[0], 0.1)
    whole = MonotoneFactors(3).fit(x)
    monkeypatch.setattr(preparing, "SEARCH_ROWS", 1000)
    thinned = MonotoneFactors(3).fit(x)
    assert least_agreement(whole.transform(x), thinned.transform(x)) > 0.995
    assert thinned.mse_[-1] == pytest.approx(whole.mse_[-1], rel=0.1)
    np.testing.assert_allclose(thinned.correlations_, spearman(assays(3000)[0], thinned.transform(x)), atol=0.12)


def test_bootstrap_replicates_are_matched_to_the_factors():
    x = assays(200, 6, 2)[0]
    model = MonotoneFactors(2).fit(x)
    replicates = fsdam.bootstrap(model, x, 6, random_state=0).scores
    agreement = np.array([spearman(model.transform(x), scores).diagonal() for scores in replicates])
    assert 0.95 < agreement.min() < 0.9999


def test_imputation_beats_straight_lines():
    x = panel(400, 12)[0]
    errors = [np.square(MonotoneFactors(3, flexibility=f).fit(holed(x)).impute(holed(x)) - x).sum() for f in (0, 1)]
    assert errors[1] < 0.75 * errors[0]


def test_a_constant_marker_has_no_loading_and_a_model_is_saved_whole(tmp_path):
    x = assays(150)[0].assign(M4=2.0)
    with pytest.warns(fsdam.DataWarning, match="M4"):
        model = MonotoneFactors(3, rotation="oblimin").fit(x)
    model.save(tmp_path / "model")
    loaded = fsdam.load(tmp_path / "model")
    assert not loaded.loadings_[4].any()
    assert (loaded.rotation, loaded.score(x)) == ("oblimin", model.score(x))
    np.testing.assert_array_equal(loaded.factor_correlations_, model.factor_correlations_)
    np.testing.assert_array_equal(loaded.transform(x), model.transform(x))


@pytest.mark.parametrize(
    ("change", "m", "message"),
    [
        (lambda x: x, 5, "share only 3 factor"),
        (lambda x: x, 6, "determine at most 5"),
        (lambda x: x.assign(twin=1000 * x.M2), 3, 'share their noise: "M2", "twin"'),
    ],
)
def test_an_ill_determined_model_is_fitted_and_says_so(change, m, message):
    x, latents = assays()
    with pytest.warns(fsdam.DataWarning, match=message):
        model = MonotoneFactors(m).fit(change(x))
    assert least_agreement(latents, model.transform(change(x))) > 0.85


def test_a_total_and_two_assays_that_share_their_noise_are_named():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(linear()[0] + 10).add_prefix("M")
    with pytest.warns(fsdam.DataWarning, match='"M0", "M2", "total"'):
        MonotoneFactors(2).fit(x.assign(total=x.M0 + x.M2 + rng.normal(0, 0.05, 500)))
    noise = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 500)
    with pytest.warns(fsdam.DataWarning, match='"a", "b"'):
        MonotoneFactors(2).fit(x.join(pd.DataFrame(linear()[1][:, :1] + 0.6 * noise + 10, columns=["a", "b"])))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("error::fsdam.DataWarning")
def test_assays_that_only_bend_alike_are_not_named(seed):
    values, latents = panel(400, 12, seed)
    assert least_agreement(latents, MonotoneFactors(3).fit_transform(values)) > 0.98


def test_a_small_assay_beside_a_large_one_gets_its_factor():
    rng = np.random.default_rng(0)
    latents = rng.normal(size=(150, 2))
    x = latents[:, [0] * 300 + [1] * 6] + rng.normal(0, 0.7, (150, 306))
    model = MonotoneFactors().fit(x)
    assert model.n_components_ == 2
    assert least_agreement(latents, model.transform(x)) > 0.93


def saturated(n=400, seed=0):
    """Assays that saturate their markers' own noise too, and their latents."""
    logs, latents = linear(n)
    return np.exp(3 * np.tanh(1.2 * logs + np.random.default_rng(seed).uniform(-1, 1, 8))), latents


def test_flexibility_is_one_number_or_one_for_the_curves_and_one_for_the_links():
    x, latents = saturated(800)
    fits = {f: MonotoneFactors(2, flexibility=f).fit(x[:400]) for f in (0, (0, 0), (1, 0), (0, 1), (1, 1), 1)}
    score = {f: model.score(x[400:]) for f, model in fits.items()}
    assert (score[0], score[1]) == (score[0, 0], score[1, 1])
    assert score[0] < score[1, 0] < min(score[0, 1], score[1]) - 1
    lost = {f: 1 - least_agreement(latents, fits[f].transform(x)) ** 2 for f in ((1, 0), 1)}
    assert lost[1] < 0.85 * lost[1, 0]


def test_errors_draws_and_curves_follow_the_links():
    x, latents = saturated(600)
    rows = holed(x, 0.2)
    model = MonotoneFactors(2).fit(rows)
    scores, order = model.transform(rows), np.abs(spearman(model.transform(x), latents)).argmax(1)
    covered = np.abs(scores - latents[:, order]) < 1.96 * model.standard_errors(rows)
    assert covered.mean() == pytest.approx(0.95, abs=0.03)
    low, high = np.sort(model.impute(rows, 19, random_state=0), axis=0)[[0, -1]]
    assert ((low <= x) & (x <= high))[np.isnan(rows)].mean() == pytest.approx(0.9, abs=0.03)
    above = x > model.inverse_transform(latents[:, order])  # a curve is its marker's median, in the marker's units
    np.testing.assert_allclose(above.mean(0), 0.5, atol=0.08)
    assert model.diagnose(rows).outlying.mean() < 0.02
    assert "on the scale of the markers' links" in " ".join(str(model.summary()).split())


@pytest.mark.filterwarnings("ignore:These markers are copies")
def test_a_tighter_tolerance_never_fits_a_heavily_censored_marker_worse():
    x = assays(600, 8, 2)[0]
    limits = {"M0": x.M0.quantile(0.93), "M1": x.M1.quantile(0.85)}
    loose, tight = (MonotoneFactors(2, lower=limits, tol=tol, max_iter=5000).fit(x[:300]) for tol in (1e-4, 1e-6))
    assert tight.score(x[300:]) > loose.score(x[300:]) - 0.05
    assert least_agreement(loose.transform(x), tight.transform(x)) > 0.998


@pytest.mark.parametrize("rotation", ["varimax", "oblimin"])
@pytest.mark.filterwarnings("ignore::fsdam.DataWarning")
def test_a_heavily_censored_panel_s_shares_are_those_of_its_loadings(rotation):
    model = MonotoneFactors(4, rotation=rotation).fit(real_panel("cytokines", "IL.17F"))
    shares = (model.loadings_ * (model.loadings_ @ model.factor_correlations_)).mean(0)
    assert model.explained_variance_ratio_.min() > 0
    np.testing.assert_allclose(model.explained_variance_ratio_, shares, atol=0.005)


def test_pure_noise_has_no_factor_and_an_unfinished_fit_says_so():
    with pytest.warns(fsdam.DataWarning, match="share only 0"):
        assert MonotoneFactors().fit(np.random.default_rng(0).normal(size=(1000, 8))).n_components_ == 1
    with pytest.warns(fsdam.UnfinishedWarning):
        MonotoneFactors(3, max_iter=3).fit(assays()[0])


@pytest.mark.parametrize("options", [{"rotation": "promax"}, {"flexibility": -1}, {"flexibility": 99}, {"tol": "a"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(fsdam.InputError, match=next(iter(options))):
        MonotoneFactors(2, **options).fit(linear()[0])


def test_other_starts_reach_the_same_factors_by_other_ways():
    x, _ = linear()
    result = fsdam.stability(MonotoneFactors(2), x, 3, random_state=0)
    assert len(np.unique(result.mse, axis=0)) == 3
    assert result.agreement.min() > 0.999
