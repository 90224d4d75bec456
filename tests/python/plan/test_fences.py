"""Far values keep their place in the order, and have little influence."""

import numpy as np
import pandas as pd
import pytest
from helpers import assays, first_visits, least_agreement
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import fsdam

RAW, LATENTS = assays(300)


def test_a_normal_marker_s_fences_are_at_3_3_standard_deviations_also_by_weight():
    x = np.random.default_rng(0).normal(size=(20_000, 1)) + np.array([0, 1e-3]) * np.arange(20_000)[:, None] % 1
    plain = fsdam.FSDAM(1).fit(x).plan_.iloc[0]
    np.testing.assert_allclose([plain.low_fence, plain.high_fence], [-3.29, 3.29], atol=0.08)
    assert plain.n_far == ((x[:, 0] < plain.low_fence) | (x[:, 0] > plain.high_fence)).sum()
    weighted = fsdam.FSDAM(1).fit(x, sample_weight=norm.pdf(x[:, 0], 0.5, 0.5) / norm.pdf(x[:, 0])).plan_.iloc[0]
    np.testing.assert_allclose([weighted.low_fence, weighted.high_fence], 0.5 + np.array([-3.29, 3.29]) / 2, atol=0.08)


def test_beyond_a_fence_the_scale_is_an_asinh():
    rows = np.log(RAW[["M0"]])
    plan = {"M0": {"scale": "none", "low_fence": 2, "high_fence": 4}}
    inside = rows.clip(2, 4)
    expected = fsdam.FSDAM(1, transformation="none").fit_transform(inside + 0.1 * np.arcsinh((rows - inside) / 0.1))
    np.testing.assert_allclose(fsdam.FSDAM(1, transformation=plan).fit_transform(rows), expected, atol=1e-8)


@pytest.mark.parametrize(("n", "rows", "columns"), [(200, 1, 2), (200, 3, 3), (200, 2, 6), (30, 2, 1)])
def test_typos_move_the_other_rows_little(n, rows, columns):
    rng = np.random.default_rng(0)
    clean = pd.DataFrame(10 + rng.normal(size=(n, 1)) + 0.4 * rng.normal(size=(n, 6)))
    spoilt = clean.copy()
    spoilt.iloc[:rows, :columns] = 12345.6
    model = fsdam.FSDAM(1).fit(spoilt)
    assert least_agreement(fsdam.FSDAM(1).fit_transform(clean[rows:]), model.transform(clean[rows:])) > 0.99
    assert model.plan_.n_far.sum() >= rows * columns
    pd.testing.assert_frame_equal(model.impute(spoilt), spoilt)


@pytest.mark.parametrize("count", [4, 12, 24])
def test_rare_responders_in_two_markers_get_a_component(count):
    rng, responds = np.random.default_rng(0), np.arange(300) < count
    rows = RAW.assign(**{name: np.exp(rng.normal(2, 0.4, 300) + 3.4 * responds) for name in ("R1", "R2")})
    assert max(roc_auc_score(responds, score) for score in fsdam.FSDAM(4).fit_transform(rows).T) > 0.99


def test_a_longer_prothrombin_time_scores_as_sicker():
    labs = first_visits()[["bili", "albumin", "ast", "protime"]]
    model = fsdam.FSDAM(1).fit(labs)
    scores = [model.transform(labs[:1].assign(protime=seconds)).item() for seconds in (11, 14, 17, 25, 250)]
    assert (np.diff(scores) * np.sign(model.correlations_[3, 0]) > 0).all()


@pytest.mark.parametrize("count", [3, 6])
def test_blanks_are_flagged_and_leave_the_other_rows_their_latents(count):
    rows = RAW.div(np.where(np.arange(300) < count, 3000, 1), axis=0)
    model = fsdam.FSDAM(3).fit(rows)
    assert model.diagnose(rows).outlying[:count].all()
    scores = model.transform(rows)[count:]  # the latents are equally strong, so their axes may turn
    assert least_agreement(LATENTS[count:], scores @ np.linalg.lstsq(scores, LATENTS[count:], rcond=None)[0]) > 0.93


def test_a_high_responder_stays_and_a_row_that_is_wrong_throughout_takes_no_component():
    rows, latents = assays(80, 30)
    rows.iloc[0, ::3] = 20 * rows.iloc[:, ::3].max()
    rows.iloc[1] *= np.where(np.arange(30) % 4, 1e4, 1e-4)
    model = fsdam.FSDAM(3).fit(rows)
    scores = model.transform(rows)
    assert least_agreement(latents[2:], scores[2:]) > 0.85
    assert 0 in np.delete(scores, 1, 0).argmax(0)
    assert model.diagnose(rows).outlying[1]
