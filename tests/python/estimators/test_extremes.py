"""Values that are real and unusual are kept, in order, and with bounded influence."""

import numpy as np
import pandas as pd
import pytest
from helpers import assays, data_file
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

import fsdam


@pytest.mark.parametrize("method", [fsdam.FSDAM, fsdam.MonotoneFactors])
@pytest.mark.filterwarnings("ignore:Most values of")
def test_a_longer_prothrombin_time_never_scores_healthier(method):
    labs = pd.read_csv(data_file("visits/pbcseq.csv"))[["bili", "albumin", "ast", "platelet", "protime"]]
    model, path = method(1).fit(labs), labs.iloc[[0] * 6].assign(protime=[11, 13, 17, 25, 36, 500])
    assert (np.diff(model.transform(path)[:, 0]) * np.sign(model.correlations_[4, 0]) > 0).all()
    assert model.diagnose(labs).missing.sum() == labs.isna().sum(axis=None)


@pytest.mark.filterwarnings("ignore:Most values of")
def test_a_fit_to_the_first_days_keeps_the_later_responses():
    table = pd.read_csv(data_file("panels/cholera_mfi.csv"))
    early, later = (table.query(days).loc[:, "IgA_CT_HT":] for days in ("day <= 2", "7 <= day <= 30"))
    model = fsdam.FSDAM(3).fit(early)
    pd.testing.assert_frame_equal(model.impute(later).where(later.notna()), later, check_dtype=False)
    assert model.diagnose(later).missing.sum() == later.isna().sum(axis=None)


@pytest.mark.parametrize("count", [6, 16, 24])
def test_rare_responders_in_two_markers_stand_out_on_a_component(count):
    rng, responds = np.random.default_rng(0), np.arange(400) < count
    rows = assays(400)[0].assign(**{name: np.exp(rng.normal(2, 0.4, 400)) * 30**responds for name in ("R1", "R2")})
    assert max(roc_auc_score(responds, scores) for scores in fsdam.FSDAM(4).fit_transform(rows).T) > 0.99


@pytest.mark.parametrize("count", [2, 4, 5])
def test_far_rows_keep_their_weight_and_the_others_latents_stay_among_the_components(count):
    rows, latents = assays(300)
    rows[:count] /= 3000
    scores = fsdam.FSDAM(3).fit_transform(rows)
    np.testing.assert_allclose(np.cov(scores.T), np.eye(3), atol=1e-9)
    others = scores[count:], latents[count:]
    assert LinearRegression().fit(*others).score(*others) > 0.9
