"""Which markers are logged."""

import numpy as np
import pandas as pd
import pytest
from helpers import assays, least_agreement, panel

import fsdam

RAW, LATENTS = assays(300)
CLEAN = fsdam.FSDAM(3).fit(RAW)


def test_a_raw_panel_gives_the_components_of_its_logs():
    assert set(CLEAN.transformations_) == {"log"}
    logs = fsdam.FSDAM(3, transformation="none").fit(np.log(RAW))
    np.testing.assert_allclose(CLEAN.transform(RAW), logs.transform(np.log(RAW)), atol=1e-8)
    np.testing.assert_allclose(CLEAN.mse_, logs.mse_)
    assert (CLEAN.inverse_transform(np.full((2, 3), [[-50], [50]])) >= 0).all()


@pytest.mark.parametrize("table", [np.log(assays(1000)[0]), panel(500, 12)[0], 50 + 5 * panel(500, 12)[0]])
def test_markers_with_additive_noise_are_left_as_given(table):
    assert set(fsdam.FSDAM(1).fit(table).transformations_) == {"none"}


@pytest.mark.parametrize("seed", range(5))
def test_a_marker_in_log10_among_raw_ones_is_not_logged_again(seed):
    rng = np.random.default_rng(seed)
    logs = rng.normal(size=(300, 1)) + rng.normal(0, 0.5, (300, 10))
    model = fsdam.FSDAM(1).fit(np.c_[1.5 + logs[:, 0] / np.log(10), np.exp(logs[:, 1:])])
    assert model.transformations_.tolist() == ["none"] + ["log"] * 9


@pytest.mark.parametrize("lower", [None, 0])
@pytest.mark.parametrize("cut", [-1, 0, 1])
def test_normal_markers_that_are_cut_off_at_0_are_not_logged_and_lognormal_ones_with_0_for_a_non_detect_are(cut, lower):
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(800, 1)) + rng.normal(0, 0.6, (800, 5))
    for rows, scale in (((normal - cut).clip(0), "none"), (np.exp(normal) * (normal > cut), "log")):
        assert set(fsdam.FSDAM(1, lower=lower).fit(rows).transformations_) == {scale}


def test_a_marker_that_few_rows_of_a_long_table_have_keeps_its_log():
    rows = assays(50_000, 4, m=1)[0]
    rows.iloc[150:, 0] = rows.iloc[20:, 1] = np.nan
    model = fsdam.FSDAM(1, transformation={"M1": "log"}).fit(rows)
    assert set(model.transformations_) == {"log"}


@pytest.mark.parametrize(
    "marker",
    [100 + LATENTS[:, 0], np.arange(300) % 3 + 1.0, np.arange(300) % 3, pd.Series([2.0, 3, 5]), RAW.M0 * 1e-200],
    ids=["narrow", "three values", "with zeros", "three cells", "tiny"],
)
def test_a_log_that_is_asked_for_is_taken(marker):
    rows = RAW.assign(M0=marker)
    assert fsdam.FSDAM(1, transformation={"M0": "log"}).fit(rows).transformations_[0] == "log"


def test_a_shifted_log_that_is_asked_for_is_the_log_of_the_shifted_values():
    model = fsdam.FSDAM(3, transformation="log(x + 8)").fit(RAW - 8)
    np.testing.assert_allclose(model.transform(RAW - 8), CLEAN.transform(RAW), atol=1e-8)
    assert set(model.transformations_) == {"log(x + 8)"}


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


def test_the_rows_with_the_weight_decide_the_scale():
    rng = np.random.default_rng(0)
    latent, first = rng.normal(size=600), np.arange(600) < 300
    marker = np.where(first, np.exp(1 + latent + rng.normal(0, 0.5, 600)), 5 + latent + rng.normal(0, 0.3, 600))
    rows = np.c_[marker, np.exp(latent[:, None] + rng.normal(0, 0.4, (600, 5)))]
    weights = np.where(first, 1000, 1), np.where(first, 1, 1000)
    assert [fsdam.FSDAM(1).fit(rows, sample_weight=each).transformations_[0] for each in weights] == ["log", "none"]


def test_hidden_rows_have_no_say_in_the_scales():
    weights = np.r_[np.ones(300), np.zeros(300)]
    model = fsdam.FSDAM(3).fit(pd.concat([RAW, -RAW]), sample_weight=weights)
    np.testing.assert_array_equal(model.transform(RAW), CLEAN.transform(RAW))
