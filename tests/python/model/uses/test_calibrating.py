"""Covariates: adjusting for them, preserving them, and learning new plates."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import assays, data_file, least_agreement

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


def test_the_effects_are_the_plates_shifts_in_logs_and_the_summary_gives_their_share():
    model, logs = fsdam.FSDAM(3, adjust=["plate", "age"]).fit(STUDY), np.log(STUDY[list(RAW)])
    assert model.effects_.index.tolist() == [*(("plate", str(k)) for k in range(8)), ("age", "")]
    assert (model.effects_.loc["plate"] - (SHIFTS - SHIFTS.mean(0))).std(axis=None) < 0.2  # 60 rows' means vary by 0.15
    assert fsdam.FSDAM(1).fit(RAW).effects_ is None
    share = model._fitted.report.covariate_shares[0].mean()
    assert share == pytest.approx((SHIFTS.var(0) / logs.var()).mean(), abs=0.02)
    assert f"plate (8 groups), {share:.0%} of the variance; age (as a trend)" in str(model.summary())


def test_limits_stay_limits():
    limit = STUDY[list(RAW)].quantile(0.4)
    model = fsdam.FSDAM(3, adjust=["plate", "age"], lower=limit).fit(STUDY)
    found = model.effects_.loc["plate"].to_numpy()
    assert np.polyfit((SHIFTS - SHIFTS.mean(0)).ravel(), found.ravel(), 1)[0] == pytest.approx(1, abs=0.1)
    assert (model.impute(STUDY)[list(RAW)].le(limit) == STUDY[list(RAW)].le(limit)).all(axis=None)


def test_small_plates_that_do_not_differ_take_little_from_the_scores():
    rows = RAW.assign(plate=[f"P{k // 3}" for k in range(480)])
    assert least_agreement(LATENTS, fsdam.FSDAM(3, adjust="plate").fit_transform(rows)) > 0.94  # centring gives 0.8


def test_a_cohort_keeps_its_difference_with_its_plates_nested_in_it_and_on_a_new_plate():
    rng = np.random.default_rng(1)
    cohort = LATENTS[:, 0] + rng.normal(0, 0.5, 480) > 0
    plate, shifts = 4 * cohort + np.arange(480) % 4, rng.normal(0, 0.25, (8, 12))
    rows = (RAW * np.exp(shifts[plate])).assign(plate=plate, cohort=cohort)
    with pytest.warns(fsdam.DataWarning, match="Test it with `regress`"):
        model = fsdam.FSDAM(3, adjust="plate", preserve="cohort").fit(rows[plate < 7])
    model = model.calibrate(rows[plate == 7])
    scores = model.transform(rows.drop(columns="cohort"))
    score = scores[:, np.abs(np.corrcoef(LATENTS[:, 0], scores.T)[0, 1:]).argmax()]
    assert np.corrcoef(cohort, score)[0, 1] == pytest.approx(np.corrcoef(cohort, LATENTS[:, 0])[0, 1], abs=0.1)
    assert score[plate == 7].mean() == pytest.approx(score[cohort].mean(), abs=0.25)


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


def test_calibrating_warns_of_a_preserved_column_that_is_absent_or_has_a_level_that_it_does_not_know():
    rows = RAW.assign(plate=PLATE, arm=np.where(AGE > 50, "v", "p"))
    model = fsdam.FSDAM(1, adjust="plate", preserve="arm").fit(rows)
    with pytest.warns(fsdam.DataWarning, match='none with "boosted" in "arm"'):
        model.calibrate(rows.assign(plate=9, arm="boosted"))
    with pytest.warns(fsdam.DataWarning, match='lacks "arm", which the fit preserved.*loses the difference'):
        model.calibrate(rows.drop(columns="arm").assign(plate=9))


def laboratory(seed=0, plates=6, shared=0.1, method=fsdam.FSDAM):
    """Eight assays of one latent, on plates that shift them together and each by itself; and a fit to 40 rows a plate.

    `run` measures some samples' true logs on one more plate, and `unshifted` scores those rows as an average plate's.
    """
    rng = np.random.default_rng(seed)

    def samples(n, mean=0.0, spread=1.0):
        return rng.normal(mean, spread, (n, 1)) + rng.normal(0, 0.35, (n, 8))

    def run(logs, plate, first_id, lot=0.0):
        shifts[plate] = lot + rng.normal(0, shared) + rng.normal(0, 0.2, 8)
        readings = pd.DataFrame(np.exp(logs + shifts[plate] + rng.normal(0, 0.35, logs.shape))).add_prefix("M")
        return readings.assign(plate=plate, id=[f"S{first_id + k}" for k in range(len(logs))])

    def unshifted(rows):
        average = np.mean([shifts[f"P{k}"] for k in range(plates)], 0) + model.effects_.loc["plate"].loc["P0"]
        moved = rows.filter(like="M") * np.exp(average.to_numpy() - [shifts[plate] for plate in rows.plate])
        return model.transform(moved.assign(plate="P0"))[:, 0]

    shifts, truth = {}, samples(40 * plates)
    old = pd.concat([run(truth[40 * k : 40 * k + 40], f"P{k}", 40 * k) for k in range(plates)], ignore_index=True)
    model = method(1, adjust="plate").fit(old.drop(columns="id"))
    return SimpleNamespace(model=model, old=old, truth=truth, samples=samples, run=run, unshifted=unshifted)


def later_plate(lab, lot=0.0, plate="new"):
    """Eight of the first samples again, and then 40 participants who are 1.2 standard deviations sicker."""
    rows = lab.run(np.r_[lab.truth[:8], lab.samples(40, 1.2)], plate, 0, lot)
    return rows.assign(id=rows.id.where(rows.index < 8, plate + rows.id))


@pytest.mark.parametrize("method", [fsdam.FSDAM, fsdam.MonotoneFactors])
@pytest.mark.parametrize("lot", [0, 3, -3])
def test_bridging_samples_keep_a_sicker_cohort_s_difference_however_large_the_shift(lot, method, tmp_path):
    lab = laboratory(method=method)
    new = later_plate(lab, lot)
    lab.model.calibrate(new, reference=lab.old, by="id").save(tmp_path / "model")
    model = fsdam.load(tmp_path / "model")
    scores, errors = model.transform(new)[:, 0], model.transform(new)[:, 0] - lab.unshifted(new)
    assert scores[8:].mean() > 0.9
    assert abs(errors.mean()) < 0.15
    assert errors.std() < 0.06
    assert model.diagnose(new).outlying.mean() < 0.3
    assert abs(np.log(model.impute(new.assign(M0=np.nan)).M0 / new.M0).mean()) < 0.8
    np.testing.assert_allclose(model.transform(lab.old), lab.model.transform(lab.old), atol=1e-12)


def test_without_them_such_a_cohort_keeps_most_of_it_and_is_warned_of():
    lab = laboratory()
    new = later_plate(lab)[8:]
    with pytest.warns(fsdam.DataWarning, match='"plate" "new" differ .* far more than.*`reference` and `by`'):
        assert lab.model.calibrate(new).transform(new).mean() > 0.5 * lab.unshifted(new).mean()


def test_a_fit_to_one_plate_says_that_it_cannot_judge_another():
    lab = laboratory(plates=1)
    new = lab.run(lab.samples(40), "new", 1000)
    with pytest.warns(fsdam.DataWarning, match="the fit had only one"):
        assert lab.model.calibrate(new).standard_errors(new).min() > 0.05


@pytest.mark.parametrize("n", [1, 3])
@pytest.mark.filterwarnings("ignore:The rows of")
def test_a_plate_of_a_few_rows_is_not_pulled_to_the_average(n):
    lab = laboratory()
    new = lab.run(lab.samples(n, 2, 0), "new", 1000)
    model = lab.model.calibrate(new)
    np.testing.assert_allclose(model.transform(new)[:, 0], lab.unshifted(new), atol=0.4)
    assert 0.05 < model.standard_errors(new).min() < 0.4


@pytest.mark.parametrize(("n", "bridged"), [(1, False), (40, False), (4, True)])
@pytest.mark.filterwarnings("ignore:The rows of")
def test_standard_errors_are_the_size_of_a_new_plate_s_error(n, bridged):
    lab = laboratory(plates=20, shared=0.3)
    again = np.random.default_rng(1).permutation(800)[: 40 * n].reshape(40, n) if bridged else None
    plates = [lab.run(lab.truth[again[k]] if bridged else lab.samples(n), f"N{k}", 0) for k in range(40)]
    new = pd.concat(plates, ignore_index=True).assign(id=lab.old.id.to_numpy()[again.ravel()] if bridged else "")
    model = lab.model.calibrate(new, **({"reference": lab.old, "by": "id"} if bridged else {}))
    errors = (model.transform(new)[:, 0] - lab.unshifted(new)) / model.standard_errors(new)[:, 0]
    assert 0.6 < np.sqrt(np.square(errors).mean()) < 1.6


def test_one_table_can_hold_both_runs_and_a_plate_without_bridging_samples_follows_those_with_them():
    lab = laboratory()
    first, second = later_plate(lab, 2), later_plate(lab, 2, "other")[8:]
    first.loc[:7, "id"] = first.id[:8].str.lower() + " "
    whole = pd.concat([lab.old, first, second])
    with pytest.warns(fsdam.Notice, match='No sample was run again on "other"'):
        model = lab.model.calibrate(whole, reference=whole, by="id")
    np.testing.assert_allclose(
        model.transform(first), lab.model.calibrate(first, reference=lab.old, by="id").transform(first), atol=1e-9
    )
    assert model.transform(second).mean() == pytest.approx(lab.unshifted(second).mean(), abs=0.35)


def test_a_marker_that_no_bridging_sample_has_twice_is_named():
    lab = laboratory()
    new = later_plate(lab)
    with pytest.warns(fsdam.DataWarning, match='no sample that was run again has "M2" measured both times'):
        model = lab.model.calibrate(new.assign(M2=new.M2.mask(new.index < 8)), reference=lab.old, by="id")
    assert model.transform(new).mean() == pytest.approx(lab.unshifted(new).mean(), abs=0.2)


def test_a_mistyped_bridging_sample_moves_the_shift_little():
    lab = laboratory()
    new = later_plate(lab)
    spoilt = new.assign(M0=new.M0.mask(new.index == 0, 1000 * new.M0))
    clean, found = (lab.model.calibrate(each, reference=lab.old, by="id").effects_ for each in (new, spoilt))
    assert (found - clean).abs().max(axis=None) < 0.35  # the mean would move by 0.86


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda old: {"by": "id"}, "both `reference`.*and `by`"),
        (lambda old: {"reference": old, "by": "tube"}, '`X` lacks columns named in `by`: "tube"'),
        (lambda old: {"reference": old.drop(columns="id"), "by": "id"}, '`reference` lacks .*"id"'),
        (lambda old: {"reference": old.drop(columns="M3"), "by": "id"}, '`reference` lacks .*"M3"'),
        (lambda old: {"reference": old[8:], "by": "id"}, 'No value of "id" is both in `X` and in a row of `reference`'),
    ],
)
def test_bridging_that_cannot_be_done_is_refused(arguments, message):
    lab = laboratory(plates=2)
    with pytest.raises(fsdam.InputError, match=message):
        lab.model.calibrate(later_plate(lab), **arguments(lab.old))


def test_a_real_batch_s_shift_is_the_mean_change_in_its_repeated_genotypes():
    rows = pd.read_csv(data_file("panels/metabolites.csv")).dropna(axis=1)
    old, new = rows[rows.batch != 5], rows[rows.batch == 5]
    model = fsdam.FSDAM(2, adjust="batch", transformation="none").fit(old.drop(columns="genotype"))
    effects = model.calibrate(new, reference=old, by="genotype").effects_.loc["batch"]
    earlier = (old[effects.columns] - effects.loc[old.batch.astype(str)].to_numpy()).groupby(old.genotype).mean()
    change = (new[effects.columns] - earlier.reindex(new.genotype).to_numpy()).mean()
    assert (effects.loc["5"] - change).std() < 0.1 * change.std()
