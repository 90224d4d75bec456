"""The decoder's regression, against one solve for each variable and one for each row left out."""

import numpy as np
import pytest
import torch
from scipy.optimize import lsq_linear

from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.stepwise import decoder
from fsdam.engine.stepwise.constants import RIDGE, RIDGE_RANGE
from fsdam.engine.stepwise.decoder import Regression
from fsdam.engine.stepwise.earlier import Earlier
from fsdam.engine.stepwise.encoder import linear_encoder
from fsdam.engine.stepwise.method import weight_of_copies
from fsdam.engine.stepwise.units import lay_out


def tensor(values):
    return torch.from_numpy(np.array(values))[None]


def curves(n, noise, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.standard_normal((2, n))
    signal = np.c_[np.tanh(2 * b), np.maximum(b, 0) + 0.3 * a**2, np.exp(b / 2) + a, 0 * b]
    return np.c_[a, b, signal + rng.normal(0, noise, signal.shape)]


def second_stage(y, seen=None, weights=None):
    """The regression on the first two columns as scores, and its whole design and penalty."""
    weights = np.ones(len(y)) if weights is None else weights
    sample = Sample(tensor(y), None if seen is None else tensor(seen), tensor(weights / weights.sum())[..., None])
    earlier, scores = Earlier.none(sample), []
    for j in range(2):
        if scores:
            earlier = earlier.join_(scores[0], sample.weights, torch.ones(1, 1, dtype=torch.float64))
        encoder = linear_encoder(tensor(np.eye(y.shape[1])[:, j : j + 1]), 1)
        scores.append(earlier.decorrelate(encoder, encoder(sample.y), sample.weights).score)
    regression = Regression.of(sample, earlier, lay_out(32, earlier, Starts(0, (0,))), scores[1])
    design = torch.cat([earlier.design, regression.hidden, scores[1]], 2)[0].numpy()
    return regression, design, np.pad(regression.roughness[0], (2, 0))


@pytest.mark.parametrize("gaps", ["none", "at random", "by the score"])
def test_each_curve_is_the_constrained_least_squares_of_its_observed_cells(gaps):
    y, rng, ridge = curves(1500, 0.2), np.random.default_rng(1), 1e-3
    chance = {"none": 1, "at random": 0.2, "by the score": 0.4 / (1 + np.exp(1.5 * y[:, 1:2]))}[gaps]
    seen, weights = (rng.random(y.shape) < chance) | (np.arange(6) < 2), rng.uniform(0.5, 2, 1500)
    regression, design, penalty = second_stage(np.where(seen, y, 0), None if gaps == "none" else seen, weights)
    decoded = regression.solve(tensor([[ridge]]), tensor(np.ones((1, 6))))
    fitted = decoded.decoder(tensor(design[:, [1, -1]]))[0].numpy()
    np.testing.assert_allclose(decoded.residuals[0], (y - fitted) * seen, atol=1e-9)
    values, vectors = np.linalg.eigh(ridge * penalty)
    lowest = np.where(np.arange(design.shape[1]) < 2 + regression.n_free, -np.inf, 0)
    for j in range(2, 6):
        root = np.sqrt(weights * seen[:, j] / (weights @ seen[:, j]))
        rows = np.r_[design * root[:, None], (vectors * values.clip(0) ** 0.5).T]
        exact = lsq_linear(rows, np.r_[y[:, j] * root, 0 * values], (lowest, np.inf), "bvls").x
        assert np.average((fitted[:, j] - design @ exact) ** 2, weights=root**2) < (
            6e-4 if gaps == "by the score" else 2e-4
        )


def test_the_ridge_is_where_the_error_with_all_copies_of_a_row_left_out_is_least():
    rows = np.random.default_rng(2).integers(60, size=60)
    y, unit = curves(60, 0.7)[rows], 1 / 60
    regression, design, penalty = second_stage(y)

    def left_out(ridge):
        errors = np.zeros(6)
        for row in np.unique(rows):
            rest, out = design[rows != row], rows == row
            coefficients = np.linalg.solve(rest.T @ rest / 60 + ridge * penalty, rest.T @ y[~out] / 60)
            errors += np.square(y[out] - design[out] @ coefficients).sum(0) / 60
        return np.log(errors[2:]).sum()  # the first two columns are the scores themselves

    curve = np.polyfit([-1, 0, 1], [left_out(RIDGE * unit * RIDGE_RANGE**step) for step in (-1, 0, 1)], 2)
    lowest = -curve[1] / (2 * curve[0])
    assert -1 < lowest < 1
    chosen = regression.choose_ridge(tensor([[unit]]), weight_of_copies(regression.sample))
    assert chosen.item() == pytest.approx(RIDGE * unit * RIDGE_RANGE**lowest, rel=1e-5)
    assert regression.choose_ridge(tensor([[unit]]), regression.sample.weights) < chosen / 2


def test_with_many_rows_generalised_cross_validation_chooses_much_the_same_ridge(monkeypatch):
    regression, unit = second_stage(curves(3000, 1.5))[0], tensor([[1 / 3000]])
    quick = regression.choose_ridge(unit, regression.sample.weights)
    monkeypatch.setattr(decoder, "MANY_ROWS", 3000)
    assert 1 / RIDGE_RANGE < quick.item() * 3000 / RIDGE < RIDGE_RANGE
    assert quick.item() == pytest.approx(regression.choose_ridge(unit, regression.sample.weights).item(), rel=0.3)


def test_only_equal_rows_are_copies():
    y = np.array([[1.0, -1], [-1, 1], [1, 1], [1, -1], [-1, -1], [1, -1]])
    sample = Sample(tensor(y), None, tensor([1.0, 2, 4, 8, 16, 32])[..., None])
    assert weight_of_copies(sample).flatten().tolist() == [41, 2, 4, 41, 16, 41]
