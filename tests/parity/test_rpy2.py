"""R and Python give identical numbers."""

import embedded_r
import numpy as np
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
