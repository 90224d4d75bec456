"""R and Python give identical numbers."""

import warnings

import embedded_r
import numpy as np
import pandas as pd
import pytest
from helpers import holed, markers

import fsdam

ROWS, WEIGHTS = holed(markers(80), 0.1), np.linspace(1, 3, 80)


@pytest.fixture(scope="module")
def r():
    with embedded_r.session(rows=ROWS, complete=markers(80), w=WEIGHTS) as evaluate:
        yield evaluate


def same(r, code, expected):
    np.testing.assert_array_equal(r(code), np.asarray(expected), strict=True)


@pytest.mark.parametrize(
    ("call", "estimator"),
    [
        ("fsdam(rows, 3, weights = w)", fsdam.FSDAM(3)),
        (
            "fsdam(rows, 2, opt_k = 20, direction = c(Y2 = -1, Y9 = 0), weights = w, scale = FALSE, n_starts = 2, "
            "control = fsdam_control(alpha = 3, tol = 0.01))",
            fsdam.FSDAM(2, hidden_units=20, direction={1: -1, 8: 0}, standardize=False, n_init=2, alpha=3, tol=0.01),
        ),
        ("monotone_factors(rows, 2, 'oblimin', weights = w)", fsdam.MonotoneFactors(2, rotation="oblimin")),
        ("nonlinear_pca(rows, 2, 'hierarchical', weights = w)", fsdam.NonlinearPCA(2, architecture="hierarchical")),
        (
            "fsdam(complete, 2, opt_nEpochs = 50, opt_earlystop = 'yes', weights = w, "
            "control = fsdam_control(tau3 = 2))",
            fsdam.PublishedFSDAM(2, epochs=50, early_stop=True, tau3=2),
        ),
    ],
)
def test_fits_agree_and_their_files_cross_over(r, call, estimator, tmp_path):
    rows = markers(80) if "complete" in call else ROWS
    model = estimator.set_params(random_state=1).fit(rows, sample_weight=WEIGHTS)
    scores = model.transform(rows)
    r(f"fit <- {call}")
    same(r, "fit$code", scores)
    same(r, "fit$mse", model.mse_)
    same(r, "fit$prediction[[1]]", model.inverse_transform(scores[:, :1]))
    same(r, "predict(fit, type = 'normal')", model.normal_scores(rows))
    same(r, "as.matrix(predict(fit, type = 'imputed'))", model.impute(rows))
    same(r, "as.matrix(summary(fit)$components)", model.summary().components)
    model.save(tmp_path / "python")
    r(f"fsdam_save(fit, '{tmp_path / 'r'}')")
    same(r, f"predict(fsdam_load('{tmp_path / 'python'}'), fit$data)", scores)
    np.testing.assert_array_equal(fsdam.load(tmp_path / "r").transform(rows), scores)


def test_resampling_agrees(r):
    model, shared = fsdam.FSDAM(3, random_state=1).fit(ROWS, sample_weight=WEIGHTS), {"sample_weight": WEIGHTS}
    r("fit <- fsdam(rows, 3, weights = w)")
    replicates = fsdam.bootstrap(model, ROWS, 6, strata=np.arange(80) % 2, random_state=2, **shared)
    same(r, "fsdam_bootstrap(fit, 6, strata = rep(c('b', 'a'), 40), seed = 2)$scores", replicates.scores)
    same(
        r,
        "fsdam_cv(fit, seed = 2)$errors$error",
        fsdam.cross_validate(model, ROWS, random_state=2, **shared).errors.error,
    )
    same(r, "fsdam_stability(fit, 3, seed = 2)$mse", fsdam.stability(model, ROWS, 3, random_state=2, **shared).mse)


def test_simulations_and_the_assumption_check_agree(r):
    same(
        r,
        "as.matrix(fsdam_simulate('mixed', 9, 4)$data)",
        fsdam.datasets.simulation(9, mixed=True, random_state=4).data,
    )
    same(r, "check_monotone(rows)$gap", fsdam.check_monotone(ROWS).gap)


def test_a_raw_study_agrees(r):
    study = np.exp(3 * ROWS).assign(plate=np.arange(80) % 4.0, w=WEIGHTS)
    r("study <- cbind(exp(3 * rows), plate = 0:3, w = w)")
    r("fit <- fsdam(study[study$plate < 3, ], 2, lower = c(Y1 = 2), adjust = 'plate', preserve = 'w')")
    r("fit <- fsdam_calibrate(fit, study)")
    model = fsdam.FSDAM(2, lower={"Y1": 2}, adjust="plate", preserve="w").fit(study[study.plate < 3]).calibrate(study)
    # The two languages' exp() can differ in the last bit.
    for code, expected in {
        "predict(fit, study)": model.transform(study),
        "predict(fit, study, 'se')": model.standard_errors(study),
        "fsdam_diagnose(fit, study)$distance": model.diagnose(study).distance,
        "as.matrix(predict(fit, study, 'imputed'))": model.impute(study),
    }.items():
        np.testing.assert_allclose(r(code), expected, atol=1e-8, err_msg=code)
    draws = fsdam.FSDAM(2).fit(ROWS).impute(ROWS, 2, random_state=3)
    same(r, "as.matrix(fsdam_impute(fsdam(rows, 2), n_draws = 2, seed = 3)[[2]])", draws[1])


def test_bridged_plates_and_conditional_draws_agree(r):
    study = ROWS.assign(plate=np.arange(80) % 4.0, sample=np.arange(80.0), w=WEIGHTS)
    again = study[:12].assign(plate=9.0, Y1=study.Y1[:12] + 1)
    model = fsdam.FSDAM(2, adjust="plate").fit(study.iloc[:, :10]).calibrate(again, reference=study, by="sample")
    r("study <- cbind(rows, plate = 0:3, sample = 0:79, w = w)")
    r("again <- transform(study[1:12, ], plate = 9, Y1 = Y1 + 1)")
    r("fit <- fsdam_calibrate(fsdam(study[1:10], 2, adjust = 'plate'), again, reference = study, by = 'sample')")
    same(r, "as.matrix(fit$effects[-(1:2)])", model.effects_)
    draws = model.impute(study, 2, random_state=3, given=["w"])
    same(r, "as.matrix(fsdam_impute(fit, study, 2, seed = 3, given = 'w')[[2]])", draws[1])


def test_plans_agree_and_cross_over_as_csv_files(r, tmp_path):
    panel = np.exp(3 * ROWS).round(3)
    panel["Y1"], panel.loc[:2, "Y2"], panel.loc[5, "Y3"] = panel.Y1.clip(2), -999, 123456
    panel.to_csv(tmp_path / "panel", index=False)
    with pytest.warns(fsdam.DataWarning, match="-999"):
        model = fsdam.FSDAM(2).fit(panel)
    model.plan_.to_csv(tmp_path / "python")
    r(f"panel <- read.csv('{tmp_path / 'panel'}'); fit <- suppressWarnings(fsdam(panel, 2))")
    r(f"write.csv(fit$plan, '{tmp_path / 'r'}')")
    theirs, ours = (pd.read_csv(tmp_path / name, index_col=0).rename_axis(None) for name in ("r", "python"))
    pd.testing.assert_frame_equal(theirs, ours, check_dtype=False, rtol=1e-12)
    assert ours.floor.Y1 == 2
    assert ours.n_codes.Y2 == 3

    with warnings.catch_warnings(action="ignore", category=fsdam.DataWarning):
        scores, cells = model.transform(panel), model.diagnose(panel, cells=True)
        again = fsdam.FSDAM(2, transformation=theirs).fit_transform(panel)
    np.testing.assert_allclose(again, scores, atol=1e-8)
    refit = f"suppressWarnings(fsdam(panel, 2, transformation = read.csv('{tmp_path / 'python'}')))$code"
    np.testing.assert_allclose(r(refit), scores, atol=1e-8)
    np.testing.assert_allclose(r("suppressWarnings(fsdam_diagnose(fit, cells = TRUE))$expected"), cells.expected)


def test_regressions_agree(r):
    study = ROWS.assign(id=np.arange(80) // 4, day=np.arange(80) % 4, arm=np.where(np.arange(80) % 8 < 4, "a", "b"))
    study["plate"] = np.arange(80) % 5
    columns, weights = ["Y1", "Y2", "Y3", "Y4", "Y5", "plate"], 1.0 + study.id % 3
    model = fsdam.FSDAM(1, adjust="plate").fit(study[columns])
    result = fsdam.regress(model, study, "arm * day", "id", "day", weights, level=0.9)
    r("study <- cbind(rows, id = 0:79 %/% 4, day = 0:3, arm = rep(c('a', 'b'), each = 4), plate = 0:4)")
    r("fit <- fsdam(study[c(1:5, 13)], 1, adjust = 'plate')")
    r("result <- fsdam_regress(fit, ~ arm * day, study, 'id', ~day, 1 + study$id %% 3, level = 0.9)")
    for code, expected in {
        "as.matrix(result$coefficients[-(1:2)])": result.coefficients.iloc[:, 2:],
        "vcov(result)": result.covariance,
        "anova(result)$p_value": result.terms.p_value,
        "result$variances$variance": result.variances.variance,
        "result$scores": result.scores,
        "summary(result)$scales$straight_p_value": result.summary().scales.tests.straight_p_value,
        "predict(result, study[7:9, ])$upper": result.predict(study[6:9]).upper,
        "as.matrix(predict(result, type = 'imputed')[1:5])": result.impute().iloc[:, :5],
        "predict(result$model, study)": result.model.transform(study),
    }.items():
        np.testing.assert_allclose(r(code), expected, atol=1e-10, err_msg=code)
