"""The joint model's engine, against R's factanal, closed forms and brute force."""

import numpy as np
import pytest
import torch
from fsdam.engine.factors.estimation.method import Evidence, Joint, identified
from fsdam.engine.factors.estimation.objective import Objective
from fsdam.engine.factors.factors import Factors
from helpers import between, ends, holed, panel, randn, spearman
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm

from fsdam.engine.factors.markers import Markers
from fsdam.engine.factors.posterior import infer, variances
from fsdam.engine.factors.splines import KNOTS, Splines
from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.starts import Starts

# factanal(two_factors(), 2) in R 4, then varimax(eps = 1e-12) and GPArotation::oblimin().
UNIQUENESSES = [0.1914, 0.2381, 0.3563, 0.3908, 0.3943, 0.4743, 0.5973]
LOADINGS = {
    "none": [
        [0.8639, 0.8661, 0.7844, 0.7693, 0.4916, 0.5394, -0.4948],
        [-0.2495, -0.1085, -0.1685, 0.1316, 0.6033, 0.4845, -0.3974],
    ],
    "varimax": [
        [0.8793, 0.8147, 0.7710, 0.6159, 0.1484, 0.2466, -0.2484],
        [0.1881, 0.3134, 0.2219, 0.4794, 0.7640, 0.6818, -0.5840],
    ],
    "oblimin": [
        [0.9402, 0.8285, 0.8070, 0.5522, -0.0654, 0.0712, -0.1032],
        [-0.0834, 0.0794, -0.0090, 0.3331, 0.8106, 0.6851, -0.5743],
    ],
}


@pytest.fixture(autouse=True)
def _in_the_engine():
    with computing():
        yield


def two_factors():
    rng = np.random.default_rng(7)
    loadings = np.array([[0.9, 0], [0.8, 0.1], [0.7, 0], [0.5, 0.3], [0, 0.8], [0.1, 0.7], [0, -0.6]])
    z = rng.normal(size=(400, 2)) @ np.array([[1, 0.4], [0, 0.9]])
    return z @ loadings.T + rng.normal(size=(400, 7)) * np.linspace(0.4, 0.7, 7)


def evidence(*tables, floor=-np.inf):
    """Standardised tables, censored below `floor`."""
    y = tensor(np.stack([(x - np.nanmean(x, 0)) / np.nanstd(x, 0) for x in tables]))
    lower, upper = y.nan_to_num(-np.inf), y.nan_to_num(np.inf)
    cells = between(lower.masked_fill(y < floor, -torch.inf), upper.clamp_min(floor))
    return Evidence(
        cells, y.nan_to_num().clamp_min(floor), torch.full_like(y[..., :1], 1 / y.shape[1]), Starts(1, (0,) * len(y))
    )


def fit(rows, m, **options):
    return Joint(**options).fit(rows, m, lambda: None)[0]


def scores(factors, rows):
    return factors.scores(infer(factors.markers, rows.cells)[0]).numpy()


@pytest.mark.parametrize("rotation", LOADINGS)
def test_straight_curves_give_factanal(rotation):
    factors = fit(evidence(two_factors()), 2, rotation=rotation, flexibility=0, pooling=0, tol=1e-8)
    np.testing.assert_allclose(factors.markers.uniquenesses().flatten(), UNIQUENESSES, atol=5e-4)
    np.testing.assert_allclose(factors.loadings()[0].T, LOADINGS[rotation], atol=5e-4)
    assert factors.correlations()[0, 0, 1] == pytest.approx(0.5254 * (rotation == "oblimin"), abs=5e-4)


def test_with_straight_curves_and_gaps_the_bound_is_the_log_likelihood():
    rows = evidence(holed(two_factors()))
    markers = fit(rows, 2, flexibility=0).markers
    (loadings,), (noise,) = markers.straightened()
    covariance, mean = (loadings @ loadings.T + noise.flatten().diag()).numpy(), markers.means.flatten().numpy()
    exact = [
        multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(y[seen])
        for y, seen in zip(rows.filled[0, :30].numpy(), rows.cells.seen()[0].numpy(), strict=False)
    ]
    np.testing.assert_allclose(infer(markers, rows.cells)[1][0, :30, 0], exact, atol=1e-4)


def test_one_factor_s_posterior_is_close_to_quadrature():
    x = panel(300, 6, m=1)[0] + 0.2 * randn(300, 6, seed=99).numpy()
    rows = evidence(holed(x, 0.1), floor=-1.0)
    markers, z = fit(rows, 1).markers, np.linspace(-6, 6, 1201)
    signal = markers.curves().at(tensor(z[None, :, None]) * markers.directions.mT)[0].numpy()
    (lower, upper), sd = (end[0, :, None].numpy() for end in ends(rows.cells)), markers.noise.flatten().sqrt().numpy()
    cells = np.where(lower == upper, norm.logpdf(upper, signal, sd), norm.logcdf(upper, signal, sd))
    joint = cells.sum(2) + norm.logpdf(z)
    mean = softmax(joint, 1) @ z
    spread = np.sqrt(softmax(joint, 1) @ z**2 - mean**2)
    latents, bound = infer(markers, rows.cells)
    assert np.abs((latents.mean.flatten().numpy() - mean) / spread).max() < 0.15
    found = variances(markers, rows.cells, latents, torch.ones(1, 1, 1, dtype=torch.float64))
    np.testing.assert_allclose(found.sqrt().flatten(), spread, rtol=0.03)
    assert 0 < (logsumexp(joint, 1) + np.log(z[1] - z[0]) - bound.flatten().numpy()).mean() < 0.03


def test_the_gradient_is_the_objective_s():
    rows = evidence(holed(panel(40, 5, m=2)[0]), floor=-0.8)
    objective = Objective(rows.cells, rows.weights, 2, 1.0, 10 / rows.size)
    parameters, direction = 0.4 * randn(1, 5, 2 + KNOTS + 1), randn(1, 5, 2 + KNOTS + 1, seed=1)
    point = objective.start(parameters)
    for _ in range(40):
        point = objective.at(parameters, point.posteriors)
    up, down = (objective.at(parameters + h * direction, point.posteriors).value.item() for h in (1e-5, -1e-5))
    assert (up - down) / 2e-5 == pytest.approx((point.gradient * direction).sum().item(), rel=1e-4)


def test_a_spline_has_its_mean_and_slopes():
    slopes, u = randn(1, 1, KNOTS).exp(), np.linspace(-9, 9, 7201)
    values, found = (
        part.flatten().numpy() for part in Splines.of(tensor([[[2.0]]]), slopes).at(tensor(u[None, :, None]))
    )
    np.testing.assert_allclose(found, np.interp(u, np.linspace(-3, 3, KNOTS), slopes.flatten()))
    np.testing.assert_allclose(np.diff(values) / np.diff(u), (found[1:] + found[:-1]) / 2, atol=1e-8)
    assert np.average(values, weights=norm.pdf(u)) == pytest.approx(2, abs=1e-5)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10_000), factor=st.integers(0, 2))
def test_every_marker_is_monotone_in_every_factor_whatever_the_parameters(seed, factor):
    directions, axes = (torch.nn.functional.normalize(randn(1, k, 3, seed=seed + k), dim=2) for k in (5, 3))
    markers = Markers(directions, randn(1, 5, 1), (2 * randn(1, 5, KNOTS, seed=seed)).exp(), randn(1, 5, 1).exp())
    factors, path = Factors(markers, axes.mT, tensor([[[100.0]]])), 3 * randn(1, 1, 3, seed=seed).repeat(1, 400, 1)
    path[0, :, factor] = torch.linspace(-12, 12, 400)
    assert (factors.signal(path).diff(dim=1) * factors.loadings()[0, :, factor] > 0).all()


def test_curves_recover_the_latents_and_their_intervals_cover():
    tables, truths = zip(*(panel(300, 8, seed, m=2) for seed in range(8)), strict=True)
    rows = evidence(*(x + 0.1 * randn(300, 8, seed=99).numpy() for x in tables))

    def errors(factors):
        latents = infer(factors.markers, rows.cells)[0]
        found, spreads = factors.scores(latents).numpy(), factors.standard_errors(rows.cells, latents).numpy()
        in_order = np.stack([truth[:, spearman(s, truth).argmax(1)] for s, truth in zip(found, truths, strict=True)])
        return np.abs(found - in_order), spreads

    (curved, spreads), (straight, _) = errors(fit(rows, 2)), errors(fit(rows, 2, flexibility=0))
    assert 0.9 < (curved < 1.96 * spreads).mean() < 0.97
    assert np.square(curved).mean() < 0.7 * np.square(straight).mean()


def test_the_order_of_rows_and_markers_does_not_matter():
    x, rng = holed(panel(150, 9)[0], 0.1), np.random.default_rng(0)
    i, j = rng.permutation(150), rng.permutation(9)
    plain, shuffled = evidence(x, floor=-1.0), evidence(x[i][:, j], floor=-1.0)
    np.testing.assert_allclose(scores(fit(shuffled, 3), shuffled), scores(fit(plain, 3), plain)[:, i], atol=1e-5)


def test_members_do_not_affect_one_another():
    tables = [holed(panel(100, 6, seed, m=2)[0], share) for seed, share in ((0, 0), (1, 0.2))]
    both = evidence(*tables, floor=-1.2)
    together = scores(fit(both, 2, rotation="oblimin"), both)
    for found, x in zip(together, tables, strict=True):
        alone = evidence(x, floor=-1.2)
        np.testing.assert_allclose(found, scores(fit(alone, 2, rotation="oblimin"), alone)[0], atol=1e-5)


def test_a_row_is_scored_by_itself():
    rows = evidence(holed(panel(100, 6, m=2)[0]), floor=-1.0)
    markers = fit(rows, 2).markers
    together = infer(markers, rows.cells)[0].mean
    for i in range(8):
        alone = infer(markers, rows.cells.rows(slice(i, i + 1)))[0].mean
        torch.testing.assert_close(alone[0, 0], together[0, i], atol=1e-9, rtol=0)


@pytest.mark.parametrize(("n", "p", "m"), [(200, 4, 1), (200, 16, 4), (200, 40, 1), (40, 120, 2)])
def test_the_number_of_factors_is_found_and_their_scores_are_standard(n, p, m):
    rows = evidence(panel(n, p, m=m)[0])
    found = scores(Joint().find(rows, n - 1, lambda: None)[0], rows)[0]
    assert found.shape[1] == m
    np.testing.assert_allclose(found.std(0), 1, atol=0.05)


def test_spare_factors_come_last_and_are_not_shared():
    x, truth = panel(300, 9)
    factors = fit(evidence(x), 5)
    assert factors.shared().item() == 3
    assert spearman(truth, scores(factors, evidence(x))[0, :, :3]).max(1).min() > 0.97


def test_a_duplicated_marker_rests_on_the_floor_of_the_noise():
    x = two_factors()
    factors, solution = Joint(pooling=0).fit(evidence(np.c_[x, x[:, 0]]), 2, lambda: None)
    assert solution.converged.all()
    np.testing.assert_allclose(factors.markers.noise[0, [0, 7], 0], 0.005, atol=5e-4)


def test_ledermann_s_bound():
    for p in range(1, 200):
        assert identified(p) == max(m for m in range(p + 1) if (p - m) ** 2 >= p + m)


def test_the_likelier_of_two_maxima_is_found():
    """The first principal component is a broad, weak group. A small, close one is far likelier as the one factor."""
    z, noise = randn(500, 2).numpy(), randn(500, 15, seed=1).numpy()
    x = np.c_[0.55 * z[:, :1] + 0.83 * noise[:, :12], z[:, 1:] + 0.2 * noise[:, 12:]]
    assert (fit(evidence(x), 1).loadings()[0, 12:] > 0.95).all()
