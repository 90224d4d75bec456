"""What all estimators share: scikit-learn's contract, weights, gaps, and leaving the process alone."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUICK, error, every_estimator, gap_takers, holed, markers, panel, spearman
from scipy.stats import norm, rankdata
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import fsdam
from fsdam.support import resources

RELATIVE = {
    "check_sample_weight_equivalence_on_dense_data": "Weights are relative: repeating rows raises the sample size."
}


@parametrize_with_checks([make(1) for make in QUICK.values()], expected_failed_checks=lambda _: RELATIVE)
@pytest.mark.filterwarnings("ignore::fsdam.DataWarning")
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_a_pipeline_with_pandas_output(data):
    rows = data.set_axis([f"p{i}" for i in range(len(data))])
    pipeline = make_pipeline(QUICK["FSDAM"](3), LinearRegression()).set_output(transform="pandas").fit(rows, rows.Y1)
    for scores in (pipeline[0].transform(rows), pipeline[0].normal_scores(rows)):
        assert list(scores) == ["C1", "C2", "C3"]
        assert scores.index.equals(rows.index)
    assert pipeline.score(rows, rows.Y1) > 0.9


def test_normal_scores_are_van_der_waerden_s_also_with_ties(data):
    tied = pd.concat([data, data[:30]])
    model = QUICK["FSDAM"]().fit(tied)
    ranks = rankdata(model.transform(tied).round(10), axis=0)
    np.testing.assert_allclose(model.normal_scores(tied), norm.ppf(ranks / 151), atol=1e-6)
    beyond = [model.normal_scores(data[:1] + shift)[0, 0] for shift in (2, 3, 100)]
    assert norm.ppf(150 / 151) < beyond[0] < beyond[1] < beyond[2]


@every_estimator
def test_weights_are_relative_and_a_row_of_weight_zero_is_only_scored(make, data):
    weights = np.random.default_rng(0).integers(1, 5, len(data))
    model = make().fit(data, sample_weight=weights)
    padded = pd.concat([data, 1e6 + data[:5]])
    other = make().fit(padded, sample_weight=np.r_[weights * 2.0**-40, np.zeros(5)])
    np.testing.assert_array_equal(other.transform(data), model.transform(data))
    assert np.isfinite(other.transform(padded)).all()
    assert not np.allclose(model.mse_, make().fit(data).mse_)


def test_every_reported_figure_is_weighted(data):
    weights = np.random.default_rng(0).integers(1, 5, len(data))
    model, repeated = QUICK["FSDAM"](3).fit(data, sample_weight=weights), data.loc[data.index.repeat(weights)]
    covariance = np.cov(data.T, aweights=weights)
    scale = np.diag(covariance) ** 0.5
    np.testing.assert_allclose(np.cov(model.transform(data).T, aweights=weights), np.eye(3), atol=1e-9)
    np.testing.assert_allclose(model.correlations_, spearman(repeated, model.transform(repeated).round(10)), atol=1e-12)
    assert model.mse_[-1] == pytest.approx(error(model, repeated, scale=scale), rel=1e-3)
    left = np.linalg.eigvalsh(np.cov((repeated / scale).T, ddof=0))[:-3].sum() / 9
    assert model.pca_mse_[-1] == pytest.approx(left)


@gap_takers
@pytest.mark.filterwarnings("ignore:The markers share only")
def test_gaps_keep_every_row_in_place(make, data):
    rows = holed(data).set_axis(range(1000, 1120))
    rows.iloc[7] = np.nan
    model = make(3).fit(rows)
    scores, filled = model.transform(rows), model.impute(rows.assign(site="A"))
    assert np.flatnonzero(np.isnan(scores).any(1)).tolist() == [7]
    np.testing.assert_allclose(model.transform(rows[3:4]), scores[3:4], atol=1e-12)
    np.testing.assert_allclose(model.impute(rows[3:4]), filled[list(rows)][3:4], atol=1e-10)
    assert filled.notna().all(axis=None)
    assert (filled.site == "A").all()
    pd.testing.assert_frame_equal(filled[list(rows)].where(rows.notna()), rows, check_exact=True)
    assert model.summary().variables.missing.tolist() == rows.isna().sum().tolist()


def best_linear(values, rows):
    """Each gap's regression on the rest of its row, with the complete table's covariance."""
    covariance, mean, filled = np.cov(values.T), values.mean(0), values.copy()
    for row, seen in zip(filled, ~np.isnan(rows), strict=True):
        row[:] = mean + covariance[:, seen] @ np.linalg.solve(covariance[seen][:, seen], (row - mean)[seen])
    return filled


@pytest.mark.parametrize("m", [3, None])
def test_imputation_beats_the_best_linear_prediction(m):
    values = panel(400, 12)[0]
    rows = holed(values)
    ours, linear = QUICK["FSDAM"](m).fit(rows).impute(rows), best_linear(values, rows)
    assert np.square(ours - values).sum() < 0.85 * np.square(linear - values).sum()


@pytest.mark.parametrize("share", [0.3, 0.5])
def test_many_gaps_in_a_linear_table_are_imputed_as_well_as_is_possible(share):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(2000, 2))[:, np.arange(8) % 2] + rng.normal(0, 0.6, (2000, 8))
    rows = holed(values, share)
    ours, best = QUICK["FSDAM"]().fit(rows).impute(rows), best_linear(values, rows)
    assert np.square(ours - values).sum() < 1.04 * np.square(best - values).sum()


@every_estimator
def test_global_state_is_left_alone(make, data):
    def state():
        numpy_state = np.random.get_state()[1].tobytes()  # noqa: NPY002
        return numpy_state, torch.get_rng_state().tolist(), torch.get_num_threads(), torch.is_grad_enabled()

    before = state()
    fsdam.bootstrap(make().set_params(random_state=None).fit(data), data, 60)
    assert state() == before
    assert torch.get_default_dtype() == torch.float32


@every_estimator
def test_the_default_dtype_does_not_matter(make, data):
    expected = make().fit(data).mse_
    torch.set_default_dtype(torch.float64)
    try:
        np.testing.assert_array_equal(make().fit(data).mse_, expected)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit_after_its_parent():
    def fit():
        return QUICK["FSDAM"]().fit(markers(20_000)).mse_[-1]

    expected, context = fit(), multiprocessing.get_context("fork")
    queue = context.Queue()
    context.Process(target=lambda: queue.put(fit()), daemon=True).start()
    assert queue.get(timeout=60) == pytest.approx(expected)


def test_an_interrupt_returns_control_and_the_next_call_works(data, model):
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fsdam.PublishedFSDAM(1, epochs=10**6, verbose=False).fit(data)
    assert not torch.is_inference_mode_enabled()
    np.testing.assert_array_equal(QUICK["FSDAM"](3).fit(data).mse_, model.mse_)


@pytest.mark.parametrize(
    ("verbose", "patience", "shown"), [(None, 60, False), (None, 0, True), (False, 0, False), (True, 60, True)]
)
def test_a_progress_bar_shows_on_long_fits_only(verbose, patience, shown, data, capsys, monkeypatch):
    monkeypatch.setattr(resources, "PATIENCE", patience)
    QUICK["FSDAM"](verbose=verbose).fit(data)
    assert ("component" in capsys.readouterr().err) == shown


def test_a_fit_from_r_imports_no_slow_package():
    script = (
        "import sys, numpy; from fsdam import bridge; from fsdam.model import fitting, options;"
        "fitting.fit_and_score(options.MonotoneOptions(), numpy.random.default_rng(0).random((9, 3)));"
        "print(sorted({'matplotlib', 'pandas', 'scipy', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
