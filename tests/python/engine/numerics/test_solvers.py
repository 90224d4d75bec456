"""The solvers, on problems with known optima."""

import numpy as np
import pytest
import torch
from helpers import randn
from scipy.optimize import nnls

from fsdam.engine.numerics import solvers
from fsdam.engine.numerics.regression import Equations, signed_ridge
from fsdam.engine.numerics.solvers import adam_, conjugate_gradients, lbfgs_, nonnegative_minimum


def test_nonnegative_minimum_reaches_the_active_set_optimum_on_collinear_columns():
    x = randn(400, 1)
    design = torch.tanh(3 * (x - torch.linspace(-2, 2, 20)))
    design -= design.mean(0)
    targets = torch.cat([x.clamp_min(0), x.sin(), -x], 1)
    found = nonnegative_minimum((design.T @ design)[None], (design.T @ targets)[None])[0]
    assert (found >= 0).all()
    for column, target in zip(found.T, targets.T, strict=True):
        excess = (design @ column - target).square().mean() - nnls(design, target)[1] ** 2 / 400
        assert excess < 1e-4


def test_nonnegative_minimum_goes_on_until_each_member_converges_and_says_if_one_cannot(monkeypatch):
    x = randn(400, 1)
    design, target = torch.tanh(torch.linspace(0.3, 6, 60) * (x - randn(60, seed=1))) / 20, x.clamp(-1, 0.5) / 20
    hessian = torch.stack([design.T @ design, torch.eye(60, dtype=torch.float64)])
    linear = (design.T @ target).expand(2, -1, -1)
    monkeypatch.setattr(solvers, "SPLITTING_STEPS", 2)
    found = nonnegative_minimum(hessian, linear)
    assert (design @ found[0] - target).square().sum() - nnls(design, target[:, 0])[1] ** 2 < 5e-4
    np.testing.assert_allclose(found[1], nonnegative_minimum(hessian[1:], linear[1:])[0], rtol=1e-12)
    monkeypatch.setattr(solvers, "SPLITTING_ROUNDS", 1)
    with pytest.raises(FloatingPointError, match="did not converge"):
        nonnegative_minimum(hessian, linear)


def test_conjugate_gradients_solves_each_column_s_own_equations():
    rows, truth, start = randn(3, 30, 8), randn(1, 8, 3, seed=1), randn(1, 8, 3, seed=2)
    rows[2] = 0  # no equations
    matrices = rows.mT @ rows

    def times(x):
        return torch.einsum("jkl,blj->bkj", matrices, x)

    found = conjugate_gradients(times, times(truth), matrices.mean(0).inverse()[None], start)
    np.testing.assert_allclose(found[..., :2], truth[..., :2], atol=1e-3)
    np.testing.assert_array_equal(found[..., 2], start[..., 2])


def test_signed_ridge_enforces_learns_or_ignores_a_sign():
    cross = torch.tensor([-5.0, 1, -2], dtype=torch.float64)[None, :, None].expand(1, 3, 4)
    signs = torch.tensor([[[1, -1, torch.nan, 0]]], dtype=torch.float64)
    found, taken = signed_ridge(Equations(torch.eye(3, dtype=torch.float64)[None], cross), 1, signs)
    np.testing.assert_allclose(found[0].T, [[-5, 1, 0], [-5, 0, -2], [-5, 0, -2], [-5, 1, -2]], atol=1e-3)
    assert taken.flatten().tolist() == [1, -1, -1, 0]


def rosenbrock(x):
    gradient = torch.zeros_like(x)

    def objective():
        point = x.detach().clone().requires_grad_()
        loss = (1 - point[:, 0]) ** 2 + 100 * (point[:, 1] - point[:, 0] ** 2) ** 2
        gradient.copy_(torch.autograd.grad(loss.sum(), point)[0])
        return loss.detach()

    return objective, x, gradient


def test_lbfgs_solves_rosenbrock_and_a_diverged_member_harms_no_other():
    objective, x, gradient = rosenbrock(torch.tensor([[-1.2, 1], [3, -3], [torch.nan, 0]], dtype=torch.float64))
    solution = lbfgs_(objective, x, gradient, 1000, 1e-12, lambda: None)
    np.testing.assert_allclose(x[:2], 1, atol=1e-6)
    assert solution.converged[:2].all()
    assert solution.loss[2] == torch.inf


def test_lbfgs_says_when_it_ran_out_of_iterations():
    solution = lbfgs_(*rosenbrock(torch.tensor([[-1.2, 1.0]], dtype=torch.float64)), 5, 1e-12, lambda: None)
    assert (solution.converged.item(), solution.iterations.item()) == (False, 5)


def test_adam_follows_pytorch_and_leaves_out_the_last_step():
    objective, x, gradient = rosenbrock(randn(2, 2))
    theirs, reference, their_gradient = rosenbrock(x.clone())
    optimiser, reference.grad = torch.optim.Adam([reference], lr=1e-4), their_gradient
    for _ in range(149):
        theirs()
        optimiser.step()
    solution = adam_(objective, x, gradient, 150, 0, None, lambda: None)
    np.testing.assert_allclose(x, reference, rtol=1e-10)
    np.testing.assert_allclose(solution.loss, theirs(), rtol=1e-8)
    assert solution.history.shape == (2, 2)


@pytest.mark.parametrize(("growth", "tol", "evaluations"), [(1.1, 0, 51), (1 - 1e-10, 1e-8, 2), (1 - 1e-10, 0, 300)])
def test_adam_stops_after_fifty_rises_or_a_tiny_change(growth, tol, evaluations):
    losses = (torch.tensor([growth**i], dtype=torch.float64) for i in range(300))
    solution = adam_(lambda: next(losses), randn(1, 2), randn(1, 2), 300, tol, None, lambda: None)
    assert solution.iterations.item() == evaluations
