"""Batched minimisers that know nothing of the model. Members never affect one another."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import solve_triangular, vecdot

TINY = 1e-300  # keeps 0 / 0 at 0
RECORD_EVERY = 100
SPLITTING_SHIFT = 0.3  # near the middle of the spectrum of a Hessian with unit diagonal
SPLITTING_STEPS = 20  # between two checks of convergence
SPLITTING_ROUNDS = 300
SPLITTING_TOLERANCE = 1e-4  # on what moving single coefficients would gain, in the variance of a standardised variable
GRADIENT_TOLERANCE = 1e-6  # on what one more step of conjugate gradients would gain, likewise

# Reads the parameters that the solver was given, writes the gradient, and returns the loss, (B,).
Objective = Callable[[], Tensor]


class Solution(NamedTuple):
    history: Tensor  # (B, records); NaN once a member has stopped
    loss: Tensor  # (B,)
    iterations: Tensor  # (B,)
    converged: Tensor  # (B,) bool; False if the limit on iterations stopped it


def nonnegative_minimum(hessian: Tensor, linear: Tensor) -> Tensor:
    """The x >= 0 that minimises x' hessian x / 2 - linear' x, for each column of `linear`.

    Douglas-Rachford splitting: reflecting in the constraint is |.| and reflecting in the quadratic
    is affine, so a step is three operations however many columns there are. The problem is taken to be
    the least squares of standardised variables, which sets the scale of the tolerance.
    """
    scale = hessian.diagonal(dim1=1, dim2=2).rsqrt()[..., None]
    hessian, linear = hessian * scale * scale.mT, linear * scale
    identity = torch.eye(hessian.shape[1], dtype=hessian.dtype, device=hessian.device)
    inverse = torch.linalg.inv(hessian + SPLITTING_SHIFT * identity)
    reflection, offset = 2 * SPLITTING_SHIFT * inverse - identity, 2 * inverse @ linear

    def rounds(point: Tensor, offset: Tensor, linear: Tensor, left: int) -> Tensor:
        for _ in range(SPLITTING_STEPS):
            point.lerp_(torch.baddbmm(offset, reflection, point.abs()), 0.9)
        # What error is left lies mostly along the solution itself, where an exact line search removes it.
        x = point.clamp_min(0)
        image = hessian @ x
        length = ((x * linear).sum(1, keepdim=True) / (x * image).sum(1, keepdim=True).clamp_min(TINY)).clamp_min(0)
        x *= length
        # At the minimum, each element of x or of the gradient is 0, and neither is negative.
        done = torch.minimum(x, image * length - linear).square().sum(1, keepdim=True) <= SPLITTING_TOLERANCE
        if not done.all():
            if left == 1:
                raise FloatingPointError(
                    "The monotone regression did not converge. "
                    "Standardise the variables, or take logs of those that span many orders of magnitude."
                )
            again = (~done).any(0)[0].nonzero()[:, 0]
            later = rounds(point[..., again], offset[..., again], linear[..., again], left - 1)
            x[..., again] = x[..., again].where(done[..., again], later)
        return x

    return rounds(0.9 * offset, offset, linear, SPLITTING_ROUNDS) * scale


def conjugate_gradients(times: Callable[[Tensor], Tensor], target: Tensor, inverse: Tensor, x: Tensor) -> Tensor:
    """Solve times(x) = target from the start x, where each column has a positive semidefinite matrix of its own.

    The preconditioner `inverse` (B, K, K) is shared. What a column's equations leave open stays at the start.
    """
    residual = target - times(x)
    direction = inverse @ residual
    size = vecdot(residual, direction, dim=1)[:, None]
    for _ in range(2 * x.shape[1]):  # K steps would be exact, but for rounding
        running = size > GRADIENT_TOLERANCE
        if not running.any():
            break
        image = times(direction)
        length = (size / vecdot(direction, image, dim=1)[:, None].clamp_min(TINY)).where(running, 0)
        x, residual = x + length * direction, residual - length * image
        downhill, last = inverse @ residual, size
        size = vecdot(residual, downhill, dim=1)[:, None]
        direction = downhill + (size / last).where(running, 0) * direction
    return x


def lbfgs_(
    objective: Objective, x: Tensor, gradient: Tensor, max_iter: int, tol: float, tick: Callable[[], None]
) -> Solution:
    """Minimise in place by L-BFGS, until the loss falls by less than `tol` in 100 iterations.

    Each iteration is one evaluation. A member whose trial fails stays put and shortens its next
    step, which is a backtracking line search that needs no branch.
    """
    loss = objective().nan_to_num(torch.inf)
    best, slope = x.clone(), gradient.clone()
    moves, changes = x.new_zeros(2, len(x), 12, x.shape[1])
    step, gamma = torch.ones_like(loss), 0.1 / slope.norm(dim=1).clamp_min(1e-12)
    running, iterations = torch.ones_like(loss, dtype=torch.bool), torch.zeros_like(loss)
    history = [loss]
    for iteration in range(1, max_iter + 1):
        move = newton_step(moves, changes, gamma[:, None, None].mul, slope).mul_(-step[:, None])
        torch.add(best, move, out=x)
        trial, change = objective(), gradient - slope
        better = running & (trial <= loss + 1e-4 * vecdot(move, slope).clamp_max_(0))
        curvature, size = vecdot(move, change), vecdot(change, change)
        usable = better & (curvature > 1e-10 * size)
        keep = usable[:, None, None]
        moves = torch.cat([moves[:, 1:], move[:, None]], 1).where(keep, moves)
        changes = torch.cat([changes[:, 1:], change[:, None]], 1).where(keep, changes)
        gamma = (curvature / size).where(usable, gamma)
        # No curvature to learn from means a concave stretch, which a longer step crosses sooner.
        step = (2 * step).where(better, 0.3 * step).masked_fill_(usable, 1)
        best, slope = x.where(better[:, None], best), gradient.where(better[:, None], slope)
        loss, iterations = trial.where(better, loss), iterations + running
        tick()
        if iteration % RECORD_EVERY == 0:
            stalled = ~(history[-1] - loss > tol)
            history.append(loss.where(running, torch.nan))
            running = running & ~stalled
            if not running.any():
                break
    x.copy_(best)
    return Solution(torch.stack(history, 1), loss, iterations, ~running)


def newton_step(moves: Tensor, changes: Tensor, initial: Callable[[Tensor], Tensor], gradient: Tensor) -> Tensor:
    """The inverse Hessian times the gradient: the two-loop recursion as two triangular solves.

    `initial` multiplies a vector (B, 1, d) by the guess at the inverse Hessian that the recursion starts from.
    """
    products = moves @ changes.mT
    diagonal = products.diagonal(dim1=1, dim2=2)
    diagonal.masked_fill_(diagonal == 0, 1)  # slots not yet used
    first = solve_triangular(products, moves @ gradient[..., None], upper=True).mT
    scaled = initial(torch.baddbmm(gradient[:, None], first, changes, alpha=-1))
    second = solve_triangular(products.mT, (first * diagonal[:, None]).mT - changes @ scaled.mT, upper=False)
    return scaled.baddbmm_(second.mT, moves)[:, 0]


def adam_(
    objective: Objective,
    x: Tensor,
    gradient: Tensor,
    epochs: int,
    tol: float,
    floor: Tensor | None,
    tick: Callable[[], None],
) -> Solution:
    """Adam in place at rate 1e-4, clamped at `floor`; x ends where the last loss was evaluated.

    A member stops after 50 rises of the loss in a row, or at a relative change below `tol`.
    """
    mean, square = torch.zeros_like(x), torch.zeros_like(x)
    loss = objective()
    running, rises, iterations = torch.ones_like(loss), torch.zeros_like(loss), torch.ones_like(loss)
    history = [loss]
    for epoch in range(1, epochs):
        mean.lerp_(gradient, 0.1)
        square.lerp_(gradient.square(), 0.001)
        spread = (square / (1 - 0.999**epoch)).sqrt_().add_(1e-8)
        x.addcdiv_(mean * running[:, None], spread, value=-1e-4 / (1 - 0.9**epoch))
        if floor is not None:
            x.clamp_min_(floor)
        last, loss = loss, objective()
        iterations += running
        running.mul_(rises.add_(1).mul_(loss > last) < 50)
        if tol:
            running.mul_((loss - last).abs_() >= tol * last)
        tick()
        if epoch % RECORD_EVERY == 0:
            history.append(loss.where(iterations > epoch, torch.nan))
            if not (running * loss.isfinite()).any():
                break
    return Solution(torch.stack(history, 1), loss, iterations, torch.ones_like(loss, dtype=torch.bool))
