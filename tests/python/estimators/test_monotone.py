"""What the default method finds, and what it guarantees."""

import numpy as np
import pytest
from helpers import error, holed, hvtn505, largest_step_backwards, markers, panel, spearman

import fsdam
from fsdam.engine.observation import preparing


def fit(data, m, **options):
    return fsdam.FSDAM(m, random_state=0, **options).fit(data)


@pytest.mark.parametrize("direction", ["consistent", "contrast", "increasing", {"Y1": -1, "Y9": 0}])
def test_monotone_uncorrelated_and_honestly_reported(direction, data):
    model = fit(data, 4, direction=direction, transformation="none")
    scores = model.transform(data)
    assert largest_step_backwards(model) <= 1e-12
    np.testing.assert_allclose(np.cov(scores.T), np.eye(4), atol=1e-9)
    np.testing.assert_allclose(model.mse_, [error(model, data, j) for j in range(1, 5)])
    np.testing.assert_allclose(model.correlations_, spearman(data, scores), atol=1e-12)
    assert model.explained_variance_ratio_.sum() == pytest.approx(1 - model.mse_[-1] * 120 / 119)


def test_the_first_components_do_not_depend_on_how_many_follow(data, model):
    np.testing.assert_array_equal(fit(data, 5).transform(data)[:, :3], model.transform(data))


def test_a_fraction_takes_as_few_as_explain_it_and_none_takes_all(data):
    assert fit(data, 0.9).n_components_ == 3
    assert fit(data, None).mse_[-1] < 1e-3
    assert fit(data.assign(twin=2 * data.Y1), None).n_components_ == 9


def test_most_variance_rises_with_each_component(data):
    turned = data * [-1, -1, -1, -1, 1, 1, -1, 1, -1]
    pearson = np.corrcoef(turned.T, fit(turned, 4).transform(turned).T)[:9, 9:]
    assert ((pearson * np.abs(pearson)).sum(0) > 0).all()


def test_units_offsets_and_signs_change_nothing(data, model):
    changed = (data + 50) * [1e-200, -1, 1e200, 3, -1e-3, 1, -7, 1, -1]
    other = fit(changed, 3)
    np.testing.assert_allclose(other.mse_, model.mse_, atol=1e-8)
    np.testing.assert_allclose(np.abs(other.transform(changed)), np.abs(model.transform(data)), atol=1e-6)


@pytest.mark.parametrize(
    ("n", "p", "noise"), [(100, 2, 0.3), (100, 2, 3), (100, 9, 0.3), (80, 300, 0.3), (15_000, 6, 0.3)]
)
def test_the_order_of_rows_and_columns_changes_nothing(n, p, noise):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        values = np.tanh(rng.normal(size=(n, 4)) @ rng.normal(size=(4, p))) + noise * rng.normal(size=(n, p))
        shuffled = 10 * rng.permutation(values)[:, ::-1]
        expected = fit(values, 2).transform(values)
        np.testing.assert_allclose(fit(shuffled, 2).transform(10 * values[:, ::-1]), expected, atol=1e-5)


@pytest.mark.parametrize(("n", "p"), [(120, 9), (60, 50), (13_000, 4)])
def test_one_start_is_the_same_under_any_seed(n, p):
    values = holed(panel(n, p)[0], 0.02)
    first, second = (fsdam.FSDAM(3, random_state=seed).fit_transform(values) for seed in (None, 7))
    np.testing.assert_array_equal(first, second)


def correlated_clusters(seed, n=300):
    """Six clusters of 2 to 5 noisy markers under one general factor, as on real panels."""
    rng = np.random.default_rng(seed)
    latents = 0.6 * rng.standard_normal((n, 1)) + 0.8 * rng.standard_normal((n, 6))
    signal = np.repeat(latents, [5, 4, 3, 3, 2, 2], 1)
    return signal + rng.uniform(0.4, 1, 19) * rng.standard_normal(signal.shape)


def test_components_come_in_order_and_hold_still_when_a_few_rows_are_left_out():
    changed = []
    for seed in range(8):
        values = correlated_clusters(seed)
        model = fit(values, 6, transformation="none")
        gains = model.explained_variance_ratio_
        assert (gains[1:] < 1.3 * np.minimum.accumulate(gains)[:-1]).all()
        for part in range(3):
            refit = fit(values[np.arange(300) % 20 != part], 3, transformation="none")
            changed.append(np.abs(spearman(model.transform(values)[:, :3], refit.transform(values))).max(1).min() < 0.9)
    assert np.mean(changed) < 0.15


def test_precise_markers_count_for_more():
    rng, noise = np.random.default_rng(0), np.array([0.15, 0.15, 0.9, 0.9, 0.9, 0.9])
    latent = rng.standard_normal(1000)
    values = latent[:, None] + noise * rng.standard_normal((1000, 6))

    def lost(scores):
        return 1 - np.corrcoef(latent, scores.ravel())[0, 1] ** 2

    best = lost(values @ noise**-2)
    assert lost(fit(values, 1).transform(values)) < 1.5 * best
    assert lost(fit(values, 1, direction="contrast").transform(values)) > 3 * best


def test_a_latent_assayed_in_a_third_of_the_rows_keeps_its_place():
    rng = np.random.default_rng(0)
    latents = rng.standard_normal((900, 3))
    values = np.repeat(latents, [5, 3, 2], 1) + 0.3 * rng.standard_normal((900, 10))
    values[300:, 5:8] = np.nan
    assert abs(spearman(latents[:300], fit(values, 2).transform(values)[:300])[1, 1]) > 0.95


def test_the_curve_of_a_marker_that_is_mostly_missing_is_as_good_as_its_cells_allow():
    rng = np.random.default_rng(0)
    latent = rng.standard_normal((2000, 1))
    truth = np.c_[np.tile(latent, 4), np.maximum(latent, 0)]
    values = truth + 0.1 * rng.standard_normal(truth.shape)
    values[400:, 4] = np.nan
    model = fit(values, 1, transformation="none")
    misses = (model.inverse_transform(model.transform(values)) - truth)[400:, 4]
    assert np.mean(misses**2) < 0.006  # a straight line misses by 0.09


def test_repeating_every_row_does_not_make_the_curves_overfit():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.standard_normal((2060, 3)), 3, 1) + 0.7 * rng.standard_normal((2060, 9))
    once, often = (fit(np.repeat(values[:60], times, 0), 3, transformation="none") for times in (1, 4))
    assert error(often, values[60:]) < 1.1 * error(once, values[60:])


def test_a_very_wide_table_of_few_rows_gets_few_units():
    values = panel(24, 30_000)[0]
    stages = fit(values, 2, transformation="none")._model().scorer.network.stages
    assert sum(part.numel() for stage in stages for part in (*stage.encoder, *stage.decoder)) < values.size


def test_many_components_end_in_an_exact_fit():
    model = fit(panel(80, 36)[0], None, transformation="none")
    assert (np.diff(model.mse_) <= 0).all()
    assert model.mse_[-1] < 1e-4
    assert largest_step_backwards(model) <= 1e-12


def test_a_falling_marker_is_learnt_unless_increasing_is_enforced(data):
    turned = data.assign(Y3=-data.Y3)
    assert fit(turned, 1).directions_[0, :5].tolist() == [1, 1, -1, 1, 1]
    enforced = fit(turned, 2, direction="increasing")
    assert (enforced.directions_ == 1).all()
    assert enforced.mse_[0] > fit(turned, 1).mse_[0] + 0.05


def test_a_free_variable_may_bend_back():
    values, latent = panel(300, 4, m=1)
    values = np.c_[values, np.cos(1.5 * latent)]
    free = fit(values, 1, direction={4: 0})
    assert free.directions_.tolist() == [[1, 1, 1, 1, 0]]
    assert free.mse_[0] < 0.5 * fit(values, 1).mse_[0]


@pytest.mark.parametrize(("n", "p"), [(250, 12), (200, 300)])
def test_latents_of_equal_strength_come_out_unmixed(n, p):
    for seed in range(6):
        values, latents = panel(n, p, seed)
        assert np.abs(spearman(latents, fit(values, 3).transform(values))).max(1).min() > 0.95


def test_unseen_rows_have_far_less_error_than_under_pca():
    train, test = markers(250), markers(2000, seed=1)
    axes = np.linalg.svd((train - train.mean()) / train.std(), full_matrices=False)[2][:3]
    scaled = ((test - train.mean()) / train.std()).to_numpy()
    assert error(fit(train, 3), test, scale=train.std().to_numpy()) < 0.6 * np.mean(
        (scaled - scaled @ axes.T @ axes) ** 2
    )


def test_the_encoder_bends_where_the_data_call_for_it():
    rng = np.random.default_rng(0)
    values = np.tanh(2.5 * (rng.uniform(0, 6, (800, 1)) - np.arange(6) - 0.5)) + rng.normal(0, 0.2, (800, 6))
    _, straight, *bent = fit(values, 1).history_[0]
    assert bent[-1] < 0.8 * straight
    with pytest.warns(fsdam.UnfinishedWarning, match="C1 was still improving at `max_iter`"):
        assert "still improving" in str(fit(values, 1, max_iter=1).summary())


@pytest.mark.filterwarnings("ignore::fsdam.DataWarning")
def test_scores_keep_rising_far_along_each_curve(data):
    model = fit(data, 3, transformation="none")
    far = np.geomspace(0.1, 1e6, 60)
    for j in range(3):
        rows = model.inverse_transform(np.c_[np.zeros((120, j)), np.r_[-far[::-1], far]])
        assert (np.diff(model.transform(rows)[:, j]) > 0).all()
    assert np.isfinite(model.transform(np.full((1, 9), 1e308))).all()


def test_unexplained_markers_do_not_flatten_the_first_curves():
    explained = [fit(markers(250, seed), 1).summary().variables.explained["Y2"] for seed in range(5)]
    assert np.mean(explained) > 0.87  # a straight line explains 0.76, and the true curve 0.89


def test_further_starts_can_only_help_the_first_component(data):
    assert fit(data, 1, n_init=6).mse_[0] < fit(data, 1).mse_[0]


def test_a_stronger_ridge_fits_less_closely(data):
    assert fit(data, 3, alpha=1).mse_[-1] < fit(data, 3, alpha=1000).mse_[-1]


def test_unstandardised_errors_are_in_the_data_s_units(data):
    scaled = data * [100, 1, 1, 1, 1, 1, 1, 1, 1000]
    model = fit(scaled, 2, standardize=False)
    assert model.mse_[-1] == pytest.approx(error(model, scaled, scale=1))
    assert np.abs(model.correlations_[:, 0]).argmax() == 8


@pytest.mark.filterwarnings("ignore::fsdam.DataWarning")
def test_long_data_is_exact_on_all_rows_and_keeps_a_small_subgroup(monkeypatch):
    values = panel(60_000, 9)[0]
    values[:300] = np.random.default_rng(1).normal([2, -2, 2, -2, 0, 2, -2, 0, 2], 0.1, (300, 9))
    model, scale = fit(values, 3, transformation="none"), values.std(0, ddof=1)
    assert model.mse_[-1] == pytest.approx(error(model, values))
    np.testing.assert_allclose(np.cov(model.transform(values).T), np.eye(3), atol=1e-9)
    assert largest_step_backwards(model) <= 1e-12
    monkeypatch.setattr(preparing, "SEARCH_ROWS", len(values))
    unthinned = fit(values, 3, transformation="none")
    assert model.mse_[-1] < 1.02 * unthinned.mse_[-1]
    assert error(model, values[:300], scale=scale) < 1.25 * error(unthinned, values[:300], scale=scale)


def test_hvtn505_falls_into_the_paper_s_clusters():
    clusters = fit(hvtn505(), 3).summary().variables.cluster.tolist()
    assert clusters[1:6] == ["C1"] * 5
    assert clusters[0] in ("C2", "C3")  # CD8
