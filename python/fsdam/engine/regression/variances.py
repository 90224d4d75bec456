"""The mixed model's variances, given the fitted markers.

The fit holds their sum fixed, and the markers' prior gains when z is stretched. With many markers and few rows, z then
varies up to twice as widely as those variances say. The coefficients are stretched alike, and lose nothing by it.
So the variances are estimated once more, free of that constraint and with the sites held, by EM:

    S S' <- S E[e e'] S',    E[e e'] = I + S' (the bound's gradient in S)

and likewise for the subjects' effects.
"""

import torch
from torch import Tensor

from fsdam.engine.factors.objective import Point

from .objective import RegressionObjective, Structural

SETTLED, MOST_ROUNDS = 0.002, 50  # a relative change of a variance


def free_variances(objective: RegressionObjective, point: Point) -> Structural:
    found, subjects = objective.structural(point.numbers), objective.terms.subjects
    # A subject's bound has the weight of one of their rows.
    of_subjects = (subjects.sums(objective.parameters.weights.flatten()) / subjects.of_row.bincount()).sum()
    last = found
    for _ in range(MOST_ROUNDS):
        _, by_between, by_within = objective.gradient(found, point.sites)
        changes = found.between.flatten(1, 2).mT @ by_between.flatten(1, 2) / of_subjects, found.within.mT @ by_within
        between, within = map(_root_of_one_plus, changes)
        if between is None or within is None:  # a site that is not concave allows no wider prior
            return last
        if max(change.abs().max().item() for change in changes if change.numel()) < SETTLED:
            break
        last, found = found, found._replace(between=found.between @ between, within=found.within @ within)
    return found


def _root_of_one_plus(change: Tensor) -> Tensor | None:
    root, failed = torch.linalg.cholesky_ex(
        change + torch.eye(change.shape[2], dtype=change.dtype, device=change.device)
    )
    return None if failed.any() else root
