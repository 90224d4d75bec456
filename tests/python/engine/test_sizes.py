"""A table's size may change the route of a fit, but makes no answer jump."""

import numpy as np
import pytest
from helpers import assays, holed, largest_step_backwards

import fsdam
from fsdam.engine.observation.preparing import REPORTED_ROWS, SEARCH_ROWS
from fsdam.engine.stepwise.constants import MANY_ROWS


def triplicates(n, p):
    rng = np.random.default_rng(0)
    return rng.standard_normal((n, 50))[:, np.arange(p) // 3] + 0.3 * rng.standard_normal((n, p))


@pytest.mark.parametrize("shapes", [((300, 128), (300, 129)), ((200, 99), (201, 99)), ((99, 99), (100, 99))])
def test_one_more_row_or_marker_leaves_the_error_of_imputation(shapes):
    whole, errors = triplicates(300, 129), []
    for n, p in shapes:
        rows = holed(whole, 0.1)[:n, :p]
        errors.append(np.square(fsdam.FSDAM(3).fit(rows).impute(rows) - whole[:n, :p])[np.isnan(rows)].mean())
    assert errors[0] == pytest.approx(errors[1], rel=0.05)
    assert max(errors) < 0.35


@pytest.mark.parametrize("n", [MANY_ROWS, SEARCH_ROWS, REPORTED_ROWS])
def test_one_more_row_than_a_threshold_leaves_the_fit(n):
    rows = holed(assays(n + 1, 5, m=2)[0].clip(lower=5).to_numpy(), 0.05)
    below, above = (fsdam.FSDAM(2).fit(rows[:count]) for count in (n, n + 1))
    np.testing.assert_allclose(above.mse_, below.mse_, rtol=0.01)
    np.testing.assert_allclose(above.correlations_, below.correlations_, atol=0.01)
    assert np.abs(above.transform(rows[:2000]) - below.transform(rows[:2000])).mean() < 0.01


def test_a_table_beyond_the_reported_rows_keeps_every_guarantee():
    rows = holed(assays(150_000, 5, m=2)[0].clip(lower=5), 0.05)
    model = fsdam.FSDAM(2).fit(rows)
    scores = model.transform(rows)
    np.testing.assert_allclose(np.cov(scores.T), np.eye(2), atol=1e-8)
    assert largest_step_backwards(model) <= 1e-12
    np.testing.assert_allclose(
        model.correlations_[:, 0], rows.assign(C1=scores[:, 0]).corr("spearman")["C1"][:-1], atol=0.005
    )
