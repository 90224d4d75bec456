"""Cross-validation on masked cells, and its advice."""

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, holed, hvtn505, markers, panel, real_panel

import fsdam
from fsdam.resampling.masking import folds


def said(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("m", [1, 2, 4])
def test_the_number_of_latents_is_found_and_nonlinearity_pays(m):
    result = fsdam.cross_validate(fsdam.FSDAM(), holed(panel(250, 5 * m, m=m)[0], 0.05), n_repeats=1, random_state=0)
    assert (result.n_components, result.unpredicted, result.n_advised) == (m, [], m)
    chosen = result.errors.iloc[m - 1]
    assert chosen.over_pca == pytest.approx(chosen.pca_error - chosen.error)
    assert "The curves help" in said(result)
    assert not result.still_falling


@pytest.fixture
def runs(monkeypatch):
    """The most components and the number of folds of each round of fits."""
    made, run = [], folds.Folds.run

    def watched(self, counts, n_fits, n_jobs):
        made.append((counts[-1], n_fits))
        return run(self, counts, n_fits, n_jobs)

    monkeypatch.setattr(folds.Folds, "run", watched)
    return made


def test_with_no_number_given_it_goes_on_until_the_error_turns(runs):
    result = fsdam.cross_validate(fsdam.FSDAM(), panel(300, 44, m=11)[0], n_repeats=1, random_state=0)
    assert (result.n_components, result.still_falling, len(result.errors)) == (11, False, 15)
    assert [n_fits for _, n_fits in runs].count(5) == 1


def test_a_cap_is_not_reported_as_a_choice():
    values = panel(150, 12)[0]
    capped, ample = (fsdam.cross_validate(fsdam.FSDAM(m), values, n_repeats=1, random_state=0) for m in (2, 4))
    assert (capped.still_falling, ample.still_falling) == (True, False)
    assert "still falling at 2" in said(capped)
    assert "chooses" not in said(capped)
    pd.testing.assert_frame_equal(capped.errors, ample.errors[:2], atol=1e-6)


def test_noise_has_no_component_and_its_markers_get_none():
    rng = np.random.default_rng(0)
    noise = fsdam.cross_validate(fsdam.FSDAM(), rng.normal(size=(200, 8)), n_repeats=1, random_state=0)
    assert (noise.n_components, noise.n_leading, noise.n_advised, len(noise.unpredicted)) == (0, 0, 0, 8)
    assert noise.null_error == pytest.approx(1, abs=0.03)
    values = np.c_[panel(200, 8, m=2)[0], rng.normal(size=(200, 14))]
    padded = fsdam.cross_validate(fsdam.FSDAM(4), values, n_repeats=1, random_state=0)
    assert (padded.n_components, padded.n_advised) == (2, 2)
    assert padded.unpredicted == [f"x{j}" for j in range(8, 22)]


def test_the_few_components_that_hold_most_of_the_gain_are_reported():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 4))[:, [0] * 34 + [1, 2, 3] * 2] + 0.3 * rng.normal(size=(300, 40))
    result = fsdam.cross_validate(fsdam.FSDAM(5), values, n_repeats=1, random_state=0)
    assert (result.n_components, result.n_leading) == (4, 1)
    assert "The first holds 8" in said(result)


def test_the_curves_are_judged_at_the_leading_components():
    result = fsdam.cross_validate(fsdam.FSDAM(10), real_panel("cholera_mfi", "IgA_CT_HT"), n_repeats=1, random_state=0)
    leading = result.errors.iloc[result.n_leading - 1]
    assert result.n_leading < result.n_components
    assert f"the model predicts {1 - leading.error / result.null_error:.1%}" in said(result)
    assert "The curves help." in said(result)


def test_standard_errors_are_those_of_a_mean_over_rows_and_pairing_lowers_them():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 6))
    first = fsdam.cross_validate(fsdam.FSDAM(1), values, n_repeats=1, random_state=0).errors.iloc[0]
    assert first.se == pytest.approx(first.error * np.sqrt(2 / values.size), rel=0.25)  # of a mean of normal squares
    assert first.over_pca_se < first.se / 5


def test_repeated_visits_neither_give_their_twins_away_nor_count_as_new_rows():
    rng, people = np.random.default_rng(0), np.arange(160) // 4
    visits = rng.normal(size=(40, 20))[people] + 0.1 * rng.normal(size=(160, 20))
    as_rows, as_people = (
        fsdam.cross_validate(fsdam.FSDAM(4), visits, clusters=clusters, n_repeats=1, random_state=0)
        for clusters in (None, [f"P{each}" for each in people])
    )
    assert as_rows.n_components > 0 == as_people.n_components
    assert as_people.errors.se[0] > 1.5 * as_rows.errors.se[0]
    with pytest.raises(fsdam.InputError, match="three or more `clusters`"):
        fsdam.cross_validate(fsdam.FSDAM(1), visits, clusters=people % 2)


def test_held_out_cells_do_not_leak_and_linear_data_gains_nothing():
    rng = np.random.default_rng(0)
    assert fsdam.cross_validate(fsdam.FSDAM(3), rng.normal(size=(200, 6)), random_state=0).errors.error.min() > 0.99
    linear = rng.normal(size=(300, 1)) + 0.5 * rng.normal(size=(300, 6))
    first = fsdam.cross_validate(fsdam.FSDAM(2), linear, random_state=0).errors.iloc[0]
    assert first.error == pytest.approx(first.pca_error, abs=first.se)


@pytest.mark.parametrize("seed", range(2))
def test_the_simulation_s_lone_marker_gets_its_own_component(seed):
    result = fsdam.cross_validate(fsdam.FSDAM(5), markers(250, seed), random_state=seed)
    assert (result.n_components, result.unpredicted, result.n_advised) == (2, ["Y9"], 3)
    assert 'do not predict "Y9"' in said(result)
    assert result.lone.component.to_dict() == {"Y9": "C3"}


@pytest.mark.parametrize("seed", range(2))
def test_hvtn505_s_cd8_gets_its_own_component(seed):
    data = hvtn505()
    result = fsdam.cross_validate(fsdam.FSDAM(5), data, random_state=seed)
    assert data.columns[0] in result.unpredicted
    assert not set(data.columns[1:6]) & set(result.unpredicted)
    advised, fewer = (fsdam.FSDAM(result.n_advised - less).fit(data).summary().variables for less in (0, 1))
    assert advised.explained[result.unpredicted].min() >= 0.5 > fewer.explained[result.unpredicted].min()


@pytest.mark.parametrize("seed", range(2))
def test_equally_noisy_markers_of_one_latent_need_no_components_of_their_own(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(200, 1)) + 1.3 * rng.normal(size=(200, 8))
    assert fsdam.cross_validate(fsdam.FSDAM(3), values, random_state=seed).n_advised == 1


def test_a_crushing_ridge_is_not_chosen(data):
    result = fsdam.cross_validate(fsdam.FSDAM(3), data, alphas=[1e6, 1], random_state=0)
    assert result.alpha == 1
    assert result.errors.alpha.tolist() == [1e6] * 3 + [1] * 3


def test_weights_decide_which_rows_count():
    rng = np.random.default_rng(0)
    values = np.r_[panel(150, 6, m=1)[0], rng.normal(0, 0.6, (150, 6))]
    errors = [
        fsdam.cross_validate(fsdam.FSDAM(1), values, sample_weight=np.repeat(pair, 150), random_state=0).errors.error[0]
        for pair in ([1, 1e-3], [1e-3, 1])
    ]
    assert errors[0] < 0.2 < 0.9 < errors[1]


def test_plates_that_are_adjusted_for_are_neither_a_component_nor_part_of_the_variance():
    rng, plate = np.random.default_rng(0), np.arange(200) % 4
    values = panel(200, 8, m=1)[0]
    shifted = pd.DataFrame(values + 2 * rng.normal(size=(4, 8))[plate]).add_prefix("M").assign(plate=plate.astype(str))
    clean = fsdam.cross_validate(fsdam.FSDAM(3), values, n_repeats=1, random_state=0)
    result = fsdam.cross_validate(
        fsdam.FSDAM(3, transformation="none", adjust=["plate"]), shifted, n_repeats=1, random_state=0
    )
    assert result.n_components == 1
    assert result.errors.error[0] == pytest.approx(clean.errors.error[0], abs=0.06)
    assert fsdam.FSDAM(1, adjust=["plate"]).fit(shifted[:100]).score(shifted[100:]) > 0.9


def test_the_joint_model_is_validated_and_gives_a_lone_marker_no_factor():
    result = fsdam.cross_validate(fsdam.MonotoneFactors(), markers(150), n_repeats=1, random_state=0)
    assert (result.n_components, result.unpredicted, result.n_advised) == (2, ["Y9"], 2)
    with pytest.raises(fsdam.InputError, match="no ridge"):
        fsdam.cross_validate(fsdam.MonotoneFactors(), markers(), alphas=[1])


def test_nonlinear_pca_is_validated_and_the_published_recipe_is_not():
    values = panel(100, 8, m=2)[0]
    assert fsdam.cross_validate(QUICK["NonlinearPCA"](3), values, n_repeats=1, random_state=0).n_components == 2
    with pytest.raises(fsdam.InputError, match="Use `FSDAM`"):
        fsdam.cross_validate(QUICK["PublishedFSDAM"](), values)
