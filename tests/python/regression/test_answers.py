"""With straight curves the regression is a linear model, whose answers can be had in other ways."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import holed
from scipy import stats
from studies import markers_in, markers_of, row_of, straight, trial

import fsdam


class Dense(NamedTuple):
    coefficients: np.ndarray
    errors: np.ndarray
    between: np.ndarray
    within: float
    scores: np.ndarray  # (subjects, visits)
    score_errors: np.ndarray


def dense_likelihood(y, x, r, weights):
    """Maximum likelihood with each subject's whole covariance matrix, and a sandwich from autograd's Hessian.

    For markers y (subjects, visits, p) with NaN in the gaps, terms x (subjects, visits, k), and random terms r.
    """
    y, x, r, weights = (torch.tensor(np.array(part, float)) for part in (y, x, r, weights))
    (_count, visits, p), k, q, weights = y.shape, x.shape[2], r.shape[2], weights / weights.mean()
    seen, identity = ~y.isnan().flatten(1), torch.eye(visits, dtype=y.dtype)
    rows = weights[:, None] * seen.view(y.shape).any(2)
    rows, lower = rows / rows.sum(), torch.tril_indices(q, q)

    def model(numbers):
        """The variance within subjects is 1, which fixes the latent's scale."""
        loadings, means, noise, slopes, root = numbers.split([p, p, p, k, len(lower[0])])
        root = numbers.new_zeros(q, q).index_put(tuple(lower), root)
        latent = r @ root @ root.T @ r.mT + identity
        cross = (latent[..., None] * loadings).flatten(2) * seen[:, None]
        whole = (cross[:, :, None] * loadings[:, None]).flatten(1, 2) * seen[..., None]
        whole = whole + torch.diag_embed(noise.exp().repeat(visits).where(seen, 1))
        residuals = (y.nan_to_num() - means - (x @ slopes)[..., None] * loadings).flatten(1) * seen
        solved = torch.linalg.solve(whole, torch.cat([residuals[..., None], cross.mT], 2))
        terms = ((residuals * solved[..., 0]).sum(1) + torch.linalg.slogdet(whole)[1]) * weights / -2
        scores, spreads = x @ slopes + (cross @ solved[..., :1])[..., 0], latent - cross @ solved[..., 1:]
        return terms, slopes, root @ root.T, scores, spreads.diagonal(dim1=1, dim2=2), latent.diagonal(dim1=1, dim2=2)

    numbers = torch.cat([torch.ones(p), torch.zeros(2 * p + k), torch.eye(q)[tuple(lower)]]).double().requires_grad_()
    optimiser = torch.optim.LBFGS([numbers], max_iter=200, tolerance_grad=1e-5, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        (value := -model(numbers)[0].mean()).backward()
        return value

    def in_sds(numbers):
        _, slopes, *_, variances = model(numbers)
        means = x @ slopes
        return slopes / (rows * ((means - (rows * means).sum()).square() + variances)).sum().sqrt()

    optimiser.step(loss)
    numbers = numbers.detach()
    hessian = torch.autograd.functional.hessian(lambda at: model(at)[0].sum(), numbers)
    influences = torch.linalg.solve(hessian, torch.func.jacrev(lambda at: model(at)[0])(numbers).T)
    _, slopes, between, scores, spreads, _ = model(numbers)
    unit = in_sds(numbers)[0] / slopes[0]

    def with_sd_known(at):
        return model(at)[1] * unit * at[:p].norm() / numbers[:p].norm()

    errors = torch.maximum(
        *((torch.func.jacrev(way)(numbers) @ influences).norm(dim=1) for way in (in_sds, with_sd_known))
    )
    found = in_sds(numbers), errors, between * unit**2, unit**2, (scores - (rows * scores).sum()) * unit
    return Dense(*(part.numpy() for part in (*found, spreads.sqrt() * unit)))


@pytest.mark.parametrize("weighted", [False, True])
def test_without_subjects_it_is_the_mimic_model(weighted):
    rng = np.random.default_rng(0)
    arm, age = np.arange(500) % 2, rng.uniform(20, 80, 500)
    table = markers_of(0.8 * arm - 0.02 * age + rng.standard_normal(500), rng, noise=np.array([0.5, 0.6, 0.8, 1]))
    table, weights = table.assign(arm=arm, age=age), rng.uniform(0.3, 3, 500) ** weighted
    result = fsdam.regress(straight(table), table, "arm + age", sample_weight=weights if weighted else None)
    x = np.c_[arm - 0.5, (age - 50) / 20][:, None]
    expected = dense_likelihood(markers_in(table).to_numpy()[:, None], x, x[..., :0], weights)
    found = result.coefficients[1:]
    np.testing.assert_allclose(found.estimate * [1, 20], expected.coefficients, rtol=0.01)
    np.testing.assert_allclose(found.std_error * [1, 20], expected.errors, rtol=0.03)
    assert result.variances.variance.item() == pytest.approx(expected.within, rel=0.01)


@pytest.fixture(scope="module")
def growth():
    """Random slopes, visits that some miss, and gaps, in shuffled rows."""
    table, rng = trial(150), np.random.default_rng(1)
    missed = (rng.random(600) < 0.25) & (table.day > 0)
    y = holed(markers_in(table), 0.1).mask(missed, axis=0)
    treated, ones = (table.arm == "vaccine").to_numpy(), np.ones(600)
    x, r = np.c_[treated, table.day, treated * table.day], np.c_[ones, table.day]
    expected = dense_likelihood(*(part.reshape(150, 4, -1) for part in (y.to_numpy(), x, r)), ones[:150])
    table = table.assign(**y).dropna(subset=list(y), how="all").sample(frac=1, random_state=0)
    return fsdam.regress(straight(table), table, "arm * day", subject="id", random="day"), expected


def test_with_subjects_it_is_the_latent_growth_model(growth):
    result, expected = growth
    np.testing.assert_allclose(result.coefficients.estimate[1:], expected.coefficients, atol=0.01)
    np.testing.assert_allclose(result.coefficients.std_error[1:], expected.errors, rtol=0.05)
    np.testing.assert_allclose(result.variances.variance, [*expected.between.diagonal(), expected.within], atol=0.01)
    correlation = expected.between[0, 1] / np.sqrt(expected.between.diagonal().prod())
    assert result.variances.correlation[1] == pytest.approx(correlation, abs=0.03)


def test_its_scores_are_the_best_linear_predictions(growth):
    result, expected = growth
    rows = result.scores.index
    np.testing.assert_allclose(result.scores.C1, expected.scores.ravel()[rows], atol=0.04)
    np.testing.assert_allclose(result.standard_errors.C1, expected.score_errors.ravel()[rows], rtol=0.03)


def test_a_subject_s_line_passes_through_the_visits_that_they_missed(growth):
    result, expected = growth
    missed = trial(150).drop(result.scores.index)
    np.testing.assert_allclose(result.predict(missed).estimate, expected.scores.ravel()[missed.index], atol=0.04)


@pytest.mark.parametrize("flexibility", [0, 1])
def test_one_marker_gives_least_squares_and_welch_s_test(flexibility):
    rng, arm = np.random.default_rng(0), (np.arange(120) % 4 == 0) * 1
    table = pd.DataFrame({"M0": arm + (1 + 0.5 * arm) * rng.standard_normal(120), "arm": arm})
    with pytest.warns(fsdam.DataWarning, match="1 marker"):
        model = straight(table, flexibility=flexibility)
    found = row_of(fsdam.regress(model, table, "arm"), "arm")
    welch = stats.ttest_ind(table.M0[arm == 1], table.M0[arm == 0], equal_var=False)
    difference = table.M0[arm == 1].mean() - table.M0[arm == 0].mean()
    assert found.estimate == pytest.approx(difference / table.M0.std(ddof=0), rel=0.02 + 0.08 * flexibility)
    assert found.estimate / found.std_error == pytest.approx(welch.statistic, rel=0.03 + 0.09 * flexibility)
    assert found.df == pytest.approx(welch.df, rel=0.5)


def test_few_subjects_get_the_t_test_of_their_means():
    table = trial(8, 10, rate=0, interaction=0)
    table = table.assign(**markers_of(table.latent - table["mean"], np.random.default_rng(1)))
    found = row_of(fsdam.regress(straight(table), table, "arm", subject="id"), "arm[T.vaccine]")
    means = markers_in(table).mean(axis=1).groupby([table.arm, table.id]).mean()
    expected = stats.ttest_ind(means["vaccine"], means["placebo"])
    assert found.df == pytest.approx(6, abs=0.5)
    assert found.p_value == pytest.approx(expected.pvalue, abs=0.02)


def test_with_many_markers_the_variances_are_those_of_the_latent_itself():
    table = trial(30, rate=0, readings=lambda latent, rng: markers_of(latent, rng, 150, 1))
    result = fsdam.regress(straight(table), table, "arm * day", subject="id")
    x = np.c_[np.ones(120), table.arm == "vaccine", table.day, table.day * (table.arm == "vaccine")]
    left = (table.latent - x @ np.linalg.lstsq(x, table.latent, rcond=None)[0]).to_numpy().reshape(30, 4)
    within = left.var(1, ddof=1).mean()
    np.testing.assert_allclose(result.variances.variance, [left.mean(1).var() - within / 4, within], rtol=0.1)


def test_the_tables_agree_with_one_another(growth):
    result, _ = growth
    table = result.coefficients
    np.testing.assert_allclose(np.diag(result.covariance), table.std_error**2)
    np.testing.assert_allclose(result.terms.p_value, table.p_value[1:])
    np.testing.assert_allclose(
        [table.lower, table.upper], stats.t.interval(0.95, table.df, table.estimate, table.std_error)
    )
    contrast, new = np.array([1, 1, 2, 2]), pd.DataFrame({"arm": ["vaccine"], "day": [2]})
    found = result.predict(new).iloc[0]
    assert found.estimate == pytest.approx(contrast @ table.estimate)
    assert found.std_error**2 == pytest.approx(contrast @ result.covariance.to_numpy() @ contrast)
