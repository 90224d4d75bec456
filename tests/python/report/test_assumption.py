import numpy as np
import pytest
from helpers import holed, markers, randn
from sklearn.isotonic import isotonic_regression

import fsdam
from fsdam.engine.numerics.isotonic import isotonic


def test_isotonic_steps_match_scikit_learn():
    means, mass = randn(8), randn(8, seed=1).exp()
    expected = isotonic_regression(means.numpy(), sample_weight=mass.numpy())
    np.testing.assert_allclose(isotonic(means * mass, mass), expected)


def test_a_folded_marker_is_flagged_against_its_own_latent_s_markers():
    data, latents = fsdam.datasets.simulation(300, random_state=0)
    pairs = fsdam.check_monotone(holed(data.assign(folded=(latents.chi1 - 0.5) ** 2), 0.1))
    flagged = pairs[pairs.flagged]
    assert len(pairs) == 45
    assert {"Y1", "Y3"} <= set(flagged.x) <= {"Y1", "Y2", "Y3", "Y4", "Y5"}
    assert set(flagged.y) == {"folded"}


@pytest.mark.parametrize("n", [20, 250, 5000])
def test_monotone_floored_and_unrelated_markers_are_not_flagged(n):
    for seed in range(5):
        data = markers(n, seed)
        assert not fsdam.check_monotone(data.assign(Y1=-data.Y1, Y2=data.Y2.clip(lower=0.4))).flagged.any()


def test_weights_decide_which_rows_count():
    x = np.linspace(-1, 1, 400)
    assert fsdam.check_monotone(np.c_[x, x**2]).flagged.item()
    assert not fsdam.check_monotone(np.c_[x, x**2], sample_weight=x > 0).flagged.item()
