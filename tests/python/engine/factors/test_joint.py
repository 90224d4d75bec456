"""The joint model's engine, against R's factanal, closed forms and brute force."""

import numpy as np
import pytest
import torch
from helpers import holed, panel, randn, spearman
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm

import fsdam
from fsdam.engine.factors import method, parameters
from fsdam.engine.factors.markers import Markers
from fsdam.engine.factors.method import Joint, identified
from fsdam.engine.factors.objective import Objective
from fsdam.engine.factors.parameters import SHAPES, Parameters
from fsdam.engine.factors.posterior import infer, variances
from fsdam.engine.factors.scoring import FactorScorer
from fsdam.engine.factors.splines import KNOTS, Splines
from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.method import Goal
from fsdam.engine.observation.observer import Cells
from fsdam.engine.observation.preparing import prepare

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


@pytest.fixture
def _unpooled(monkeypatch):
    """Plain maximum likelihood for the noise."""
    for module in (method, parameters):
        monkeypatch.setattr(module, "POOLING", 0.0)


def prepared(*tables, floor=-np.inf):
    """Standardised tables, censored below `floor`."""
    y = tensor(np.stack([(x - np.nanmean(x, 0)) / np.nanstd(x, 0) for x in tables]))
    cells = Intervals(y.nan_to_num(-np.inf).masked_fill(y < floor, -np.inf), y.nan_to_num(np.inf).clamp_min(floor))
    return prepare(Cells(cells), torch.ones_like(y[..., :1]), (), lambda scaling: scaling, lambda: None)


def fit(rows, m, given=True, **options):
    members, _, p = rows.cells.shape
    return Joint((True,) * p, **options).fit(rows, Goal(m, given=given), Starts(1, (0,) * members), lambda _: None)


@pytest.mark.usefixtures("_unpooled")
@pytest.mark.parametrize("rotation", LOADINGS)
def test_straight_curves_and_links_give_factanal(rotation):
    scorer = fit(prepared(two_factors()), 2, rotation=rotation, flexibility=(0, 0), tol=1e-9).scorer
    loadings, uniquenesses, correlations = scorer.structure()
    np.testing.assert_allclose(uniquenesses.flatten(), UNIQUENESSES, atol=3e-3)
    np.testing.assert_allclose(loadings[0].T, LOADINGS[rotation], atol=3e-3)
    assert correlations[0, 0, 1] == pytest.approx(0.5254 * (rotation == "oblimin"), abs=3e-3)


DISTORTIONS = {
    "saturated": lambda x: np.tanh(x / 1.5),
    "exponential": np.exp,
    "heavy tails": np.sinh,
    "kinked": lambda x: np.where(x > 0.3, 3 * x - 0.6, x),
}


@pytest.mark.parametrize("distort", DISTORTIONS.values(), ids=list(DISTORTIONS))
def test_a_gaussian_copula_s_loadings_come_back_under_an_increasing_distortion(distort):
    loadings = fsdam.MonotoneFactors(2, flexibility=(0, 1)).fit(distort(two_factors())).loadings_
    np.testing.assert_allclose(loadings.T, LOADINGS["varimax"], atol=0.03)


def test_with_straight_curves_and_gaps_the_bound_is_the_log_likelihood():
    rows = prepared(holed(two_factors()))
    markers = fit(rows, 2, flexibility=(0, 0)).scorer.markers
    (loadings,), (noise,) = markers.straightened()
    covariance, mean = (loadings @ loadings.T + noise.flatten().diag()).numpy(), markers.means.flatten().numpy()
    exact = [
        multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(y[seen])
        for y, seen in zip(rows.cells.lower[0, :30].numpy(), rows.cells.seen[0].numpy(), strict=False)
    ]
    np.testing.assert_allclose(infer(markers, rows.cells)[1][0, :30, 0], exact, atol=1e-4)


def test_one_factor_s_posterior_is_close_to_quadrature():
    x = panel(300, 6, m=1)[0] + 0.2 * randn(300, 6, seed=99).numpy()
    rows = prepared(holed(x, 0.1), floor=-1.0)
    scorer = fit(rows, 1).scorer
    markers, linked, z = scorer.markers, scorer.link(rows.cells), np.linspace(-6, 6, 1201)
    signal = markers.curves().at(tensor(z[None, :, None]) * markers.directions.mT)[0].numpy()
    lower, upper = linked.lower[0, :, None].numpy(), linked.upper[0, :, None].numpy()
    sd = markers.noise.flatten().sqrt().numpy()
    cells = np.where(lower == upper, norm.logpdf(upper, signal, sd), norm.logcdf(upper, signal, sd))
    joint = cells.sum(2) + norm.logpdf(z)
    mean = softmax(joint, 1) @ z
    spread = np.sqrt(softmax(joint, 1) @ z**2 - mean**2)
    latents, bound = infer(markers, linked)
    assert np.abs((latents.mean.flatten().numpy() - mean) / spread).max() < 0.15
    found = variances(markers, linked, latents, torch.ones(1, 1, 1, dtype=torch.float64))
    np.testing.assert_allclose(found.sqrt().flatten(), spread, rtol=0.03)
    assert 0 < (logsumexp(joint, 1) + np.log(z[1] - z[0]) - bound.flatten().numpy()).mean() < 0.03


def test_the_gradient_is_the_objective_s():
    rows = prepared(holed(panel(40, 5, m=2)[0]), floor=-0.8)
    objective = Objective(Parameters.of(rows.cells, rows.search.weights, 2, (1.0, 1.0), tensor(np.ones((5, 1)))))
    numbers, direction = (randn(1, 1, 5 * (4 + 2 * SHAPES), seed=seed) for seed in (0, 1))
    numbers *= 0.3
    point = objective.at(numbers, objective.first_sites(numbers))
    for _ in range(60):
        point = objective.at(numbers, point.sites)
    up, down = (objective.at(numbers + h * direction, point.sites).value.item() for h in (1e-5, -1e-5))
    assert (up - down) / 2e-5 == pytest.approx((point.gradient * direction).sum().item(), rel=1e-4)


def test_a_spline_has_its_mean_and_slopes():
    slopes, u = randn(1, 1, KNOTS).exp(), np.linspace(-9, 9, 7201)
    values, found = (
        part.flatten().numpy() for part in Splines.of(tensor([[[2.0]]]), slopes).at(tensor(u[None, :, None]))
    )
    np.testing.assert_allclose(found, np.interp(u, np.linspace(-3, 3, KNOTS), slopes.flatten()))
    np.testing.assert_allclose(np.diff(values) / np.diff(u), (found[1:] + found[:-1]) / 2, atol=1e-8)
    spline = Splines.of(tensor([[[2.0]]]), slopes)
    np.testing.assert_allclose(spline.inverse(tensor(values[None, :, None])).flatten(), u, atol=1e-9)
    assert np.average(values, weights=norm.pdf(u)) == pytest.approx(2, abs=1e-5)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10_000), factor=st.integers(0, 2))
def test_every_marker_is_monotone_in_every_factor_whatever_the_parameters(seed, factor):
    directions, axes = (torch.nn.functional.normalize(randn(1, k, 3, seed=seed + k), dim=2) for k in (5, 3))
    markers = Markers(directions, randn(1, 5, 1), (2 * randn(1, 5, KNOTS, seed=seed)).exp(), randn(1, 5, 1).exp())
    factors = FactorScorer(None, markers, None, axes.mT, None, None)
    path = 3 * randn(1, 1, 3, seed=seed).repeat(1, 400, 1)
    path[0, :, factor] = torch.linspace(-12, 12, 400)
    assert (factors.signal(path).diff(dim=1) * factors.structure().loadings[0, :, factor] > 0).all()


def test_curves_recover_the_latents_and_their_intervals_cover():
    tables, truths = zip(*(panel(300, 8, seed, m=2) for seed in range(8)), strict=True)
    rows = prepared(*(x + 0.1 * randn(300, 8, seed=99).numpy() for x in tables))

    def errors(fitted):
        found, spreads = fitted.scores.numpy(), fitted.scorer.standard_errors(rows.cells).numpy()
        in_order = np.stack([truth[:, spearman(s, truth).argmax(1)] for s, truth in zip(found, truths, strict=True)])
        return np.abs(found - in_order), spreads

    (curved, spreads), (straight, _) = errors(fit(rows, 2)), errors(fit(rows, 2, flexibility=(0, 0)))
    assert 0.85 < (curved < 1.96 * spreads).mean() < 0.97
    assert np.square(curved).mean() < 0.7 * np.square(straight).mean()


def test_members_do_not_affect_one_another():
    tables = [holed(panel(100, 6, seed, m=2)[0], share) for seed, share in ((0, 0), (1, 0.2))]
    both = prepared(*tables, floor=-1.2)
    together = fit(both, 2, rotation="oblimin").scores
    for found, x in zip(together, tables, strict=True):
        alone = prepared(x, floor=-1.2)
        np.testing.assert_allclose(found, fit(alone, 2, rotation="oblimin").scores[0], atol=1e-5)


def test_a_row_is_scored_by_itself():
    rows = prepared(holed(panel(100, 6, m=2)[0]), floor=-1.0)
    markers = fit(rows, 2).scorer.markers
    together = infer(markers, rows.cells)[0].mean
    for i in range(8):
        alone = infer(markers, rows.cells.rows(slice(i, i + 1)))[0].mean
        torch.testing.assert_close(alone[0, 0], together[0, i], atol=1e-9, rtol=0)


@pytest.mark.parametrize(("n", "p", "m"), [(200, 4, 1), (200, 16, 4), (200, 40, 1), (40, 120, 2)])
def test_the_number_of_factors_is_found_and_their_scores_are_standard(n, p, m):
    rows = prepared(panel(n, p, m=m)[0])
    found = fit(rows, n - 1, given=False).scores[0].numpy()
    assert found.shape[1] == m
    np.testing.assert_allclose(found.std(0), 1, atol=0.05)


def test_spare_factors_come_last_and_are_not_shared():
    x, truth = panel(300, 9)
    fitted = fit(prepared(x), 5)
    assert [remark.components for remark in fitted.remarks if remark.kind == "unshared"] in ([(3, 4)], [(4, 3)])
    assert spearman(truth, fitted.scores[0, :, :3]).max(1).min() > 0.97


@pytest.mark.usefixtures("_unpooled")
def test_a_duplicated_marker_rests_on_the_floor_of_the_noise():
    x = two_factors()
    fitted = fit(prepared(np.c_[x, x[:, 0]]), 2)
    assert fitted.solutions[0].converged.all()
    np.testing.assert_allclose(fitted.scorer.markers.noise[0, [0, 7], 0], 0.005, atol=5e-4)


def test_ledermann_s_bound():
    for p in range(1, 200):
        assert identified(p) == max(m for m in range(p + 1) if (p - m) ** 2 >= p + m)


def test_the_likelier_of_two_maxima_is_found():
    """The first principal component is a broad, weak group. A small, close one is far likelier as the one factor."""
    z, noise = randn(500, 2).numpy(), randn(500, 15, seed=1).numpy()
    x = np.c_[0.55 * z[:, :1] + 0.83 * noise[:, :12], z[:, 1:] + 0.2 * noise[:, 12:]]
    assert (fit(prepared(x), 1).scorer.structure().loadings[0, 12:] > 0.95).all()
