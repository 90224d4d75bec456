"""From the free numbers to what is reported: coefficients on factors of unit variance, turned to a target."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fsdam.engine.factors.objective import Point
from fsdam.engine.numerics.regression import solve

from .objective import RegressionObjective


class Target(NamedTuple):
    """The orientation that the factors are turned to."""

    loadings: Tensor  # (1, p, m)
    oblique: bool  # whether the factors may be correlated

    def axes(self, loadings: Tensor) -> Tensor:
        """The factors of unit variance, z @ axes, with about the target's loadings, where z is standard and has these.

        If the factors have the loadings T, then z has T axes'. That is solved by least squares; for uncorrelated
        factors, among rotations. So the correlations of oblique ones are this table's, and are estimated.
        """
        if not self.oblique:
            return nearest_rotation(loadings.mT @ self.loadings)
        return normalize(solve(self.loadings.mT @ self.loadings, self.loadings.mT @ loadings).mT, dim=1)


class Reported(NamedTuple):
    coefficients: Tensor  # (m k): of the formula's own columns, with z's mean still in them
    log_units: Tensor  # (m): of each factor's standard deviation in the markers' units, up to a constant
    axes: Tensor  # (1, m, m)


def reporting(
    objective: RegressionObjective, point: Point, covariance: Tensor, lengths: Tensor, target: Target, mixing: Tensor
) -> Callable[[Tensor], Reported]:
    """From free numbers near the point's to what is reported. Autograd can follow it.

    The factors' scale and their turn to the target are estimated too, so their errors are in the coefficients'.
    The covariance of z is B'B + rest. Turning z and the loadings together changes nothing that is reported, and the
    objective is all but flat along such a turn. So `rest` must turn too, or its errors would be without bound.
    """
    m, k, p, held = objective.m, objective.k, lengths.shape[1], objective.root

    def parts(numbers: Tensor) -> tuple[Tensor, Tensor]:
        loadings = objective.split(numbers)[0].unflatten(2, (p, -1))[:, 0, :, :m]
        return objective.structural(numbers).coefficients[:, :k], loadings

    fitted, fitted_loadings = parts(point.numbers)
    rest = covariance - fitted.mT @ fitted

    def reported(numbers: Tensor) -> Reported:
        slopes, loadings = parts(numbers)
        moved = torch.linalg.solve(held, nearest_rotation((fitted_loadings @ held).mT @ loadings @ held) @ held)
        root = torch.linalg.cholesky(slopes.mT @ slopes + moved.mT @ rest @ moved)
        turn = target.axes(normalize(loadings @ root, dim=2) * lengths)
        axes = torch.linalg.solve_triangular(root.mT, turn, upper=True)
        log_units = torch.linalg.solve(axes, loadings.mT).norm(dim=2).log()
        return Reported((mixing[:, 1:] @ slopes @ axes).mT.flatten(), log_units.flatten(), axes)

    return reported


def nearest_rotation(matrix: Tensor) -> Tensor:
    """The orthogonal factor of a matrix's polar decomposition. Its derivative is that of one further Newton step.

    With M = R P and R' dM = E, dR = R W, where W is skew and P W + W P = E - E'.
    """
    u, values, vh = torch.linalg.svd(matrix.detach())
    change = u.mT @ (matrix - matrix.detach()) @ vh.mT
    return u @ vh + u @ ((change - change.mT) / (values[..., None] + values[:, None]).clamp_min(1e-3)) @ vh
