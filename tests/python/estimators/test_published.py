"""The published recipe, against CRAN FSDAM's numbers."""

import numpy as np
import pandas as pd
import pytest
from helpers import CRAN_CASES, QUICK, data_file, error, holed

import fsdam

CONSTRAINTS = {
    "newpenalization": "grid",
    "penalization": "observed",
    "deltapenalization": "differences",
    "constrained": "clamp",
    "none": "none",
}
quick = QUICK["PublishedFSDAM"]


@pytest.mark.parametrize("case", CRAN_CASES)
def test_cran_s_numbers(case):
    r, values = case["r_args"], pd.read_csv(data_file(case["data"])).select_dtypes("number")[: case["rows"]]
    model = fsdam.PublishedFSDAM(
        r["opt_numCode"],
        architecture={"n": "stepwise", "o": "sequential"}[r["opt_model"]],
        constraint=CONSTRAINTS[r["opt_constr"]],
        hidden_units=r["opt_k"],
        epochs=r["opt_nEpochs"],
        tau1=r["opt_tuneParam"],
        tau2=r["opt_ortho"],
        reduction=r["opt_penfun"],
        standardize=False,
        random_state=r["opt_seed"],
    ).fit(values)
    scores = model.transform(values)[:4].T
    for stages, tolerance in ((slice(1), 2e-4), (slice(1, None), 1e-2)):
        np.testing.assert_allclose(model.history_[stages], case["history"][stages], rtol=tolerance)
        np.testing.assert_allclose(model.mse_[stages], case["mse"][stages], rtol=tolerance)
        np.testing.assert_allclose(model.loss_[stages], case["pen_loss"][stages], rtol=tolerance)
        np.testing.assert_allclose(scores[stages], case["first_codes"][stages], atol=3 * tolerance)


def test_a_sequential_reconstruction_is_cumulative(data):
    model = quick(3, architecture="sequential").fit(data)
    np.testing.assert_allclose(model.mse_, [error(model, data, j) for j in (1, 2, 3)])


def test_the_summary_counts_falling_slopes(data):
    model = quick(1, constraint="none").fit(data)
    scores = model.transform(data)
    falling = np.mean(model.inverse_transform(scores + 1e-6) < model.inverse_transform(scores))
    assert 0 < model.summary().components.falling_slopes.item() == pytest.approx(falling)
    assert not quick(constraint="clamp").fit(data).summary().components.falling_slopes.any()


def test_tau3_penalises_the_later_stages_only(data):
    plain, more = quick().fit(data), quick(tau3=10).fit(data)
    assert more.loss_[0] == plain.loss_[0]
    assert more.loss_[1] > plain.loss_[1]
    with pytest.raises(fsdam.InputError, match=r"needs `constraint=.grid.`"):
        quick(tau3=1, constraint="none").fit(data)


def test_missing_values_are_refused_with_the_method_that_takes_them(data):
    with pytest.raises(fsdam.InputError, match="Use `FSDAM`"):
        quick().fit(holed(data))


@pytest.mark.parametrize("unit", [1e30, 1e200])
def test_a_diverging_fit_raises(unit, data):
    with pytest.raises((FloatingPointError, fsdam.InputError), match="Standardise"):
        quick(standardize=False).fit(data * unit)
