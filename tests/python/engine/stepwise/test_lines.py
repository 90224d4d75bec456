"""A wide table's components beyond the curved ones keep every guarantee of the others."""

import numpy as np
import pytest
from helpers import error, holed, largest_step_backwards, panel, spearman

import fsdam
from fsdam.engine.stepwise import lines

WIDE = panel(60, 230)[0]


def fit(m, values=WIDE):
    return fsdam.FSDAM(m, transformation="none").fit(values)


@pytest.fixture(scope="module")
def full():
    return fit(None)


def test_they_are_the_principal_components_of_what_is_left(full):
    scores = full.transform(WIDE)
    left = (WIDE - full.inverse_transform(scores[:, :32])) / WIDE.std(0, ddof=1)
    left -= scores[:, :32] @ np.linalg.lstsq(scores[:, :32], left, rcond=None)[0]
    principal = np.linalg.svd(left, full_matrices=False)[0][:, :27]
    np.testing.assert_allclose(np.abs(principal.T @ scores[:, 32:]), 59**0.5 * np.eye(27), atol=1e-6)
    np.testing.assert_allclose(np.cov(scores.T), np.eye(59), atol=1e-8)


def test_they_are_monotone_and_honestly_reported(full):
    assert largest_step_backwards(full) <= 1e-12
    np.testing.assert_allclose(full.mse_, [error(full, WIDE, j) for j in range(1, 60)], atol=1e-10)
    np.testing.assert_allclose(full.correlations_, spearman(WIDE, full.transform(WIDE)), atol=1e-12)
    assert full.mse_[-1] < 1e-4


def test_a_count_or_a_share_takes_the_first_of_them(full):
    share = full.explained_variance_ratio_[:40].sum() - 1e-6
    for model in (fit(40), fit(share)):
        np.testing.assert_allclose(model.transform(WIDE), full.transform(WIDE)[:, :40], atol=1e-9)


def test_each_is_saved_in_two_numbers_a_variable(full, tmp_path):
    full.save(tmp_path / "model")
    np.testing.assert_array_equal(fsdam.load(tmp_path / "model").transform(WIDE), full.transform(WIDE))
    with np.load(tmp_path / "model") as saved:
        assert "stage33.earlier" not in saved
        assert saved["lines.axes"].size + saved["lines.loadings"].size == 2 * 27 * 230


def test_with_gaps_they_do_as_well_as_stages_of_their_own(monkeypatch):
    values = holed(panel(100, 230)[0])
    model = fit(60, values)
    monkeypatch.setattr(lines, "LINES_BEYOND", 230)
    np.testing.assert_allclose(model.mse_, fit(60, values).mse_, rtol=0.05, atol=1e-4)


def test_a_replicate_with_too_few_distinct_rows_is_rebuilt(full):
    result = fsdam.bootstrap(full, WIDE, 2, random_state=0)
    assert np.isfinite(result.scores).all()
    assert result.mse[:, -1].max() < 1e-4
