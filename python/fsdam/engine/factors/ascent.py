"""EM, accelerated: L-BFGS whose first guess at the inverse Hessian is the one that gives EM's own step.

EM alone crawls when the markers are precise, because stretching a factor and bending its curves to match changes
little but the prior's term. L-BFGS learns those few slow directions.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import torch
from torch import Tensor
from torch.linalg import vecdot

from fsdam.engine.numerics.nested import choose
from fsdam.engine.numerics.solvers import Solution, newton_step

from .objective import Point
from .priors import Sites

MEMORY = 12
WINDOW = 4  # iterations over which the gain is averaged
RENEWAL = 6  # iterations, after which EM's metric is renewed
LONGEST = 1.5  # no number moves further in one step


class Climbable(Protocol):
    def at(self, numbers: Tensor, sites: Sequence[Sites]) -> Point: ...

    def metric(self, point: Point) -> Callable[[Tensor], Tensor]: ...


def ascend(
    objective: Climbable, point: Point, max_iter: int, tol: float, tick: Callable[[], None]
) -> tuple[Point, Solution]:
    """Climb until an iteration gains less than `tol` for each row, on average over the last few.

    The solution's loss is minus the objective. A member whose trial fails stays put and shortens its next step.
    """
    members, _, d = point.numbers.shape
    moves, changes = point.numbers.new_zeros(2, members, MEMORY, d)
    length, values = torch.ones_like(point.value), [point.value]
    running, iterations = torch.ones_like(length, dtype=torch.bool), torch.zeros_like(length)
    for iteration in range(max_iter):
        if iteration % RENEWAL == 0:
            metric = objective.metric(point)
        initial = partial(_scaled_step, metric, moves[:, -1:], changes[:, -1:])
        move = newton_step(moves, changes, initial, point.gradient[:, 0])[:, None]
        move = move * (length / (move.abs().amax(2, keepdim=True) / LONGEST).clamp_min_(1))
        trial = objective.at(point.numbers + move, point.sites)
        better, change = running & (trial.value > point.value), point.gradient - trial.gradient
        remembered = torch.cat([moves[:, 1:], move], 1), torch.cat([changes[:, 1:], change], 1)
        moves, changes = choose(better & (vecdot(move, change)[..., None] > 0), remembered, (moves, changes))
        point, length = choose(better, trial, point), (0.3 * length).masked_fill_(better, 1)
        iterations += running
        values.append(point.value.where(running, torch.nan))
        tick()
        if len(values) > WINDOW:
            running = running & (point.value - values[-1 - WINDOW] > WINDOW * tol)
            if not running.any():
                break
    return point, Solution(
        -torch.cat(values, 1)[..., 0], -point.value.flatten(), iterations.flatten(), ~running.flatten()
    )


def _scaled_step(metric: Callable[[Tensor], Tensor], move: Tensor, change: Tensor, gradient: Tensor) -> Tensor:
    """EM's step for a gradient (B, 1, d), lengthened to suit the curvature along the last move, if there is one."""
    step, for_change = metric(torch.cat([gradient, change], 1)).split(1, 1)
    return step * (vecdot(move, change) / vecdot(for_change, change)).nan_to_num_(1)[..., None]
