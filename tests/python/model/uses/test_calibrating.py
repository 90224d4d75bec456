"""Covariates: adjusting for them, preserving them, and learning new plates."""

import numpy as np
import pandas as pd
import pytest
from helpers import assays, least_agreement

import fsdam

RAW, LATENTS = assays(480)
RNG = np.random.default_rng(1)
PLATE, AGE, SHIFTS = np.arange(480) % 8, RNG.uniform(20, 80, 480), RNG.normal(0, 0.8, (8, 12))
STUDY = (RAW * np.exp(SHIFTS[PLATE] + np.outer(AGE - 50, RNG.normal(0, 0.02, 12)))).assign(plate=PLATE, age=AGE)
METHODS = [fsdam.FSDAM(3), fsdam.MonotoneFactors(3), fsdam.NonlinearPCA(3, transformation="auto", alpha=1e3, tol=1e3)]


def between(scores, groups):
    frame = pd.DataFrame(scores)
    return (frame.groupby(groups).transform("mean").var() / frame.var()).max()


@pytest.mark.parametrize("method", METHODS)
def test_plates_and_age_leave_the_scores_also_on_a_plate_that_came_later(method, tmp_path):
    old = PLATE < 7
    first = method.set_params(adjust=["plate", "age"]).fit(STUDY[old])
    with pytest.raises(fsdam.InputError, match=r'"plate" has levels that the model has not seen: "7".*`calibrate`'):
        first.transform(STUDY)
    first.calibrate(STUDY).save(tmp_path / "model")
    scores = fsdam.load(tmp_path / "model").transform(STUDY)
    np.testing.assert_allclose(scores[old], first.transform(STUDY[old]), atol=1e-12)
    assert between(scores, PLATE) < 0.005
    design = np.c_[np.ones(480), scores]
    assert least_agreement(LATENTS, design @ np.linalg.lstsq(design, LATENTS, rcond=None)[0]) > 0.94


def test_the_summary_gives_each_covariate_s_share():
    model, logs = fsdam.FSDAM(3, adjust=["plate", "age"]).fit(STUDY), np.log(STUDY[list(RAW)])
    share = model._fitted.report.covariate_shares[0].mean()
    assert share == pytest.approx((SHIFTS.var(0) / logs.var()).mean(), abs=0.02)
    assert f"plate (8 groups), {share:.0%} of the variance; age (as a trend)" in str(model.summary())


def test_limits_stay_limits():
    limit = STUDY[list(RAW)].quantile(0.4)
    model = fsdam.FSDAM(3, adjust=["plate", "age"], lower=limit).fit(STUDY)
    observer = model._fitted.scorer.observer
    found = (observer.effects.coefficients[0] * observer.scaling.scale)[0].numpy()
    assert np.polyfit((SHIFTS - SHIFTS.mean(0)).ravel(), found.ravel(), 1)[0] == pytest.approx(1, abs=0.1)
    assert (model.impute(STUDY)[list(RAW)].le(limit) == STUDY[list(RAW)].le(limit)).all(axis=None)


def test_small_plates_that_do_not_differ_take_little_from_the_scores():
    rows = RAW.assign(plate=[f"P{k // 3}" for k in range(480)])
    assert least_agreement(LATENTS, fsdam.FSDAM(3, adjust="plate").fit_transform(rows)) > 0.94  # centring gives 0.8


def test_a_cohort_keeps_its_difference_with_its_plates_nested_in_it_and_on_a_new_plate():
    cohort = LATENTS[:, 0] + RNG.normal(0, 0.5, 480) > 0
    plate, shifts = 4 * cohort + np.arange(480) % 4, RNG.normal(0, 0.25, (8, 12))
    rows = (RAW * np.exp(shifts[plate])).assign(plate=plate, cohort=cohort)
    model = fsdam.FSDAM(3, adjust="plate", preserve="cohort").fit(rows[plate < 7]).calibrate(rows[plate == 7])
    scores = model.transform(rows.drop(columns="cohort"))
    score = scores[:, np.abs(np.corrcoef(LATENTS[:, 0], scores.T)[0, 1:]).argmax()]
    assert np.corrcoef(cohort, score)[0, 1] == pytest.approx(np.corrcoef(cohort, LATENTS[:, 0])[0, 1], abs=0.07)
    assert score[plate == 7].mean() == pytest.approx(score[cohort].mean(), abs=0.15)


def test_every_row_of_a_long_table_counts_for_its_plate():
    rng, plate = np.random.default_rng(0), np.arange(40_000) % 400
    rows = (assays(40_000, 6)[0] * rng.lognormal(0, 0.5, (400, 6))[plate]).assign(plate=plate.astype(str))
    assert between(fsdam.FSDAM(1, adjust="plate").fit_transform(rows), plate) < 0.002


def test_a_saved_model_forgets_preserved_levels_that_could_be_participants(tmp_path):
    rows = STUDY.assign(who=[f"person{k // 2}" for k in range(480)])
    fsdam.FSDAM(2, adjust=["plate", "age"], preserve="who").fit(rows).save(tmp_path / "model")
    assert "person" not in str(np.load(tmp_path / "model")["header"])
    assert np.isfinite(fsdam.bootstrap(fsdam.load(tmp_path / "model"), rows, 2).scores).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": STUDY.age.mask(STUDY.index == 9)}, '"age" is missing in 1 row.*row 9'),
        ({"plate": STUDY.index.astype(str)}, '"plate" has a level for every row'),
    ],
)
def test_an_unusable_covariate_is_refused_by_name(change, message):
    with pytest.raises(fsdam.InputError, match=message):
        fsdam.FSDAM(1, adjust=["plate", "age"]).fit(STUDY.assign(**change))


def test_many_numbered_plates_are_warned_of_and_whole_years_of_age_are_not():
    plate = np.arange(480) % 16
    rows = (RAW * np.random.default_rng(2).lognormal(0, 0.8, (16, 12))[plate]).assign(plate=plate)
    with pytest.warns(fsdam.DataWarning, match='"plate" is taken as a trend, but its 16 values differ as groups'):
        fsdam.FSDAM(1, adjust="plate").fit(rows)
    assert "age (as a trend)" in str(fsdam.FSDAM(1, adjust=["plate", "age"]).fit(STUDY.round({"age": 0})).summary())


def test_calibrating_warns_of_a_preserved_level_that_it_does_not_know():
    model = fsdam.FSDAM(1, adjust=["plate", "age"], preserve="arm").fit(STUDY.assign(arm=np.where(AGE > 50, "v", "p")))
    with pytest.warns(fsdam.DataWarning, match='none with "V" in "arm"'):
        model.calibrate(STUDY.assign(plate=9, arm="V"))
