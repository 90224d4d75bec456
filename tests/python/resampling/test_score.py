"""The estimators' `score`."""

import numpy as np
import pytest
from helpers import holed, panel
from sklearn.model_selection import GridSearchCV

import fsdam


@pytest.mark.parametrize("m", [1, 2, 3])
def test_a_bare_grid_search_finds_the_number_of_latents(m):
    values = holed(np.exp(2 * panel(200, 4 * m + 2, m=m)[0]), 0.05)
    search = GridSearchCV(fsdam.FSDAM(), {"n_components": range(1, m + 3)}, cv=2, refit=False).fit(values)
    assert search.best_params_ == {"n_components": m}


def test_it_is_the_share_of_the_ranks_that_the_other_markers_predict():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 1)) + rng.normal(size=(4000, 5))
    # A marker's correlation with the sum of the other four; and E (U - Phi(r V))^2 for standard normal scores.
    best = 4 / np.sqrt(2 * 20)
    first, second = np.arcsin(best**2 / (1 + best**2)), np.arcsin(best**2 / np.sqrt(2 + 2 * best**2))
    expected = 6 / np.pi * (2 * second - first) - 0.1 / 5
    assert fsdam.FSDAM(1).fit(values[:2000]).score(values[2000:]) == pytest.approx(expected, abs=0.03)
    assert fsdam.FSDAM(1).fit(values).score(rng.permuted(values, axis=0)) < 0


def test_fits_on_different_scales_are_on_one_footing():
    logs = 3 * panel(400, 8, m=2)[0]
    raw = np.exp(logs)
    logged, as_given = (fsdam.FSDAM(2, transformation=each).fit(raw[:200]).score(raw[200:]) for each in ("log", "none"))
    assert logged == pytest.approx(fsdam.FSDAM(2, transformation="none").fit(logs[:200]).score(logs[200:]), abs=0.005)
    assert logged > as_given


def test_one_row_has_no_ranks(model, data):
    with pytest.raises(fsdam.InputError, match="no two that differ"):
        model.score(data[:1])
