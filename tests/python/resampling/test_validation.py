"""Cross-validation on masked cells, and its advice."""

import numpy as np
import pytest
from helpers import QUICK, holed, hvtn505, markers, panel

import fsdam


@pytest.mark.parametrize("m", [1, 2, 4])
def test_the_number_of_latents_is_found_and_nonlinearity_pays(m):
    result = fsdam.cross_validate(fsdam.FSDAM(5), holed(panel(250, 5 * m, m=m)[0], 0.05), random_state=0)
    assert (result.n_components, result.unpredicted, result.n_advised) == (m, [], m)
    chosen = result.errors.iloc[m - 1]
    assert chosen.error + 2 * chosen.se < chosen.pca_error


def test_held_out_cells_do_not_leak_and_linear_data_gains_nothing():
    rng = np.random.default_rng(0)
    assert fsdam.cross_validate(fsdam.FSDAM(3), rng.normal(size=(200, 6)), random_state=0).errors.error.min() > 0.99
    linear = rng.normal(size=(300, 1)) + 0.5 * rng.normal(size=(300, 6))
    first = fsdam.cross_validate(fsdam.FSDAM(2), linear, random_state=0).errors.iloc[0]
    assert first.error == pytest.approx(first.pca_error, abs=first.se)


@pytest.mark.parametrize("seed", range(4))
def test_the_simulation_s_lone_marker_gets_its_own_component(seed):
    result = fsdam.cross_validate(fsdam.FSDAM(5), markers(250, seed), random_state=seed)
    assert (result.n_components, result.unpredicted, result.n_advised) == (2, ["Y9"], 3)
    assert 'do not predict "Y9"' in str(result)


@pytest.mark.parametrize("seed", range(4))
def test_hvtn505_s_cd8_gets_its_own_component(seed):
    data = hvtn505()
    result = fsdam.cross_validate(fsdam.FSDAM(5), data, random_state=seed)
    assert data.columns[0] in result.unpredicted
    assert not set(data.columns[1:6]) & set(result.unpredicted)


@pytest.mark.parametrize("seed", range(4))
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


def test_nonlinear_pca_is_validated_and_the_published_recipe_is_not():
    values = panel(100, 8, m=2)[0]
    assert fsdam.cross_validate(QUICK["NonlinearPCA"](3), values, n_repeats=1, random_state=0).n_components == 2
    with pytest.raises(fsdam.InputError, match="Use `FSDAM`"):
        fsdam.cross_validate(QUICK["PublishedFSDAM"](), values)
