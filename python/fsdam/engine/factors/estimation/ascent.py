"""EM, accelerated: L-BFGS whose first guess at the inverse Hessian is the one that gives EM's own step.

EM alone crawls when the markers are precise, because stretching a factor and bending its curves to match changes
little but the prior's term. L-BFGS learns those few slow directions.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.linalg import vecdot

from fsdam.engine.numerics.nested import choose
from fsdam.engine.numerics.regression import factor
from fsdam.engine.numerics.solvers import Solution, newton_step

from .objective import Objective, Point

MEMORY = 12
WINDOW = 4  # iterations over which the gain is averaged, and after which EM's metric is renewed
LONGEST = 1.5  # no parameter moves further in one step


def ascend(
    objective: Objective, parameters: Tensor, max_iter: int, tol: float, tick: Callable[[], None]
) -> tuple[Point, Solution]:
    """Climb until an iteration gains less than `tol` for each cell, on average over the last few.

    The solution's loss is minus the objective for each cell. A member whose trial fails stays put and shortens its
    next step.
    """
    point, (members, p, d) = objective.start(parameters), parameters.shape
    moves, changes = parameters.new_zeros(2, members, MEMORY, p * d)
    length, values = torch.ones_like(point.value), [point.value]
    running, iterations = torch.ones_like(length, dtype=torch.bool), torch.zeros_like(length)
    for iteration in range(max_iter):
        if iteration % WINDOW == 0:
            metric = torch.cholesky_inverse(factor(objective.information(point.parameters)))
        initial = partial(_scaled_step, metric, moves[:, -1:], changes[:, -1:])
        move = newton_step(moves, changes, initial, point.gradient.flatten(1)).view_as(parameters)
        move = move * (length / (move.abs().amax((1, 2), keepdim=True) / LONGEST).clamp_min_(1))
        trial = objective.at(point.parameters + move, point.posteriors)
        better = running & (trial.value > point.value)
        pair = move.view(members, 1, -1), (point.gradient - trial.gradient).view(members, 1, -1)
        remembered = torch.cat([moves[:, 1:], pair[0]], 1), torch.cat([changes[:, 1:], pair[1]], 1)
        moves, changes = choose(better & (vecdot(*pair)[..., None] > 0), remembered, (moves, changes))
        point, length = choose(better, trial, point), (0.3 * length).masked_fill_(better, 1)
        iterations += running
        values.append(point.value.where(running, torch.nan))
        tick()
        if len(values) > WINDOW:
            running = running & (point.value - values[-1 - WINDOW] > WINDOW * tol * p)
            if not running.any():
                break
    history, loss = torch.cat(values, 1)[..., 0] / -p, point.value.flatten() / -p
    return point, Solution(history, loss, iterations.flatten(), ~running.flatten())


def _scaled_step(metric: Tensor, move: Tensor, change: Tensor, gradient: Tensor) -> Tensor:
    """EM's step for a gradient (B, 1, p d), lengthened to suit the curvature along the last move, if there is one."""
    both = torch.cat([gradient, change], 1).unflatten(2, metric.shape[1:3]).movedim(1, 3)
    step, for_change = (metric @ both).flatten(1, 2).mT.split(1, 1)
    return step * (vecdot(move, change) / vecdot(for_change, change)).nan_to_num_(1)[..., None]
