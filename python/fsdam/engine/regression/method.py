"""A regression from beginning to end."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.factors.ascent import ascend
from fsdam.engine.factors.method import Climbed, Joint
from fsdam.engine.factors.objective import Point
from fsdam.engine.factors.parameters import Parameters
from fsdam.engine.factors.posterior import Sites
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.regression import solve
from fsdam.engine.numerics.sample import Sampler
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.preparing import Prepared

from .objective import PlatePrior, RegressionObjective, Structural, Terms
from .plates import WEAK, Variation, variation
from .sandwich import Errors, sandwich, solve_information

ROUGH = 10  # times the tolerance, to which the start is fitted
CLOSE_ENOUGH = 0.004  # what an iteration may still add to the log-likelihood, in all: a tenth of a standard error
SOME_CELLS = 60_000  # of a longer table find the way, and settle the Hessian to a few per cent


class Target(NamedTuple):
    """The orientation that the factors are turned to."""

    loadings: Tensor  # (1, p, m), on uncorrelated factors
    axes: Tensor  # (1, m, m), from those to the factors that are reported


class Regression(NamedTuple):
    climbed: Climbed
    axes: Tensor  # (1, m, m): the reported factors are z @ axes
    structural: Structural  # of z
    estimates: Tensor  # (m k): the coefficients of the formula's own columns, on the reported factors
    errors: Errors
    plates: list[Variation]


def regress(
    data: Prepared,
    method: Joint,
    terms: Terms,
    groupings: Sequence[slice],
    target: Target,
    mixing: Tensor,
    tick: Callable[[], None],
) -> Regression:
    """One table's, whose rows are in order of their subjects. `mixing` turns coefficients of 1 and x into the formula's."""
    m, cells, weights = (
        target.axes.shape[2],
        data.observer.read(data.given.rows(slice(None), terms.x.device)),
        data.sample.weights,
    )
    plain, start, _ = replace(method, tol=ROUGH * method.tol).climb(data, m, Starts(0, (0,)), tick)
    parameters = Parameters.of(cells, weights, m, plain.parameters.flexibility, plain.parameters.linked)
    scores = combine(lambda *parts: torch.cat(parts, 1), *start.marginals).mean
    weak = WEAK * torch.eye(m, dtype=scores.dtype, device=scores.device).expand(terms.n_plates, m, m)
    whole = RegressionObjective(parameters, terms, PlatePrior(_removed(data, scores), weak))
    numbers = torch.cat([start.numbers, _first_numbers(data, terms, scores, whole.sizes[0] // m)], 2)
    tol = min(CLOSE_ENOUGH / parameters.size.item(), method.tol * cells.shape[2])

    def climbed(
        objective: RegressionObjective, numbers: Tensor, tol: float, sites: Sequence[Sites] = ()
    ) -> tuple[Point, Climbed]:
        point = objective.at(numbers, sites or objective.markers.first_sites(objective.split(numbers)[0].contiguous()))
        point, solution = ascend(objective, point, method.max_iter, tol, tick)
        markers, links = objective.markers.fitted(objective.split(point.numbers)[0].contiguous())
        return point, Climbed(
            markers,
            links,
            solution._replace(history=solution.history / cells.shape[2], loss=solution.loss / cells.shape[2]),
        )

    some, plates, sites = _some_subjects(whole), list[Variation](), tuple[Sites, ...]()
    if some is not whole:
        numbers = climbed(some, numbers, CLOSE_ENOUGH * cells.shape[2] / SOME_CELLS)[0].numbers
    if groupings:
        point = climbed(whole, numbers, ROUGH * tol)[0]
        left = whole.structural(point.numbers).coefficients[0, -terms.n_plates :]
        plates = variation(whole.information(point)[0] * parameters.size[0], left + whole.plates.removed, groupings)
        precisions = torch.cat([torch.linalg.inv(each.between).expand_as(weak[each.levels]) for each in plates])
        whole.plates = some.plates = whole.plates._replace(precisions=precisions)
        numbers, sites = point.numbers, point.sites
    point, found = climbed(whole, numbers, tol, sites)

    def reported(numbers: Tensor) -> tuple[Tensor, Tensor]:
        """The turn to the target is estimated too, so its error is in that of the coefficients."""
        directions = torch.nn.functional.normalize(
            whole.split(numbers)[0].unflatten(2, (cells.shape[2], -1))[:, 0, :, :m], dim=2
        )
        axes = nearest_rotation((directions * lengths).mT @ target.loadings) @ target.axes
        return (mixing[:, 1:] @ whole.structural(numbers).coefficients[:, : whole.k] @ axes).mT.flatten(), axes

    lengths, target = combine(torch.clone, (found.markers.loadings().norm(dim=2, keepdim=True), target))
    with torch.enable_grad():
        gradients = torch.autograd.functional.jacobian(lambda numbers: reported(numbers)[0], point.numbers)[:, 0, 0]
    near = point if some is whole else _settled(some, point.numbers)
    estimates, axes = reported(point.numbers)
    constants = torch.kron(axes[0].T.contiguous(), mixing[:, :1].contiguous())
    errors = sandwich(whole, point, solve_information(some, near, gradients, tick), constants, plates)
    return Regression(found, axes, whole.structural(point.numbers), estimates, errors, plates)


def nearest_rotation(matrix: Tensor) -> Tensor:
    """The orthogonal factor of a matrix's polar decomposition. Its derivative is that of one further Newton step.

    With M = R P and R' dM = E, dR = R W, where W is skew and P W + W P = E - E'.
    """
    u, values, vh = torch.linalg.svd(matrix.detach())
    change = u.mT @ (matrix - matrix.detach()) @ vh.mT
    return u @ vh + u @ ((change - change.mT) / (values[..., None] + values[:, None]).clamp_min(1e-3)) @ vh


def _removed(data: Prepared, scores: Tensor) -> Tensor:
    """The part of each plate's effects on the markers that is a shift of the factors, by generalised least squares."""
    search, effects = data.search, data.observer.effects
    tables = [
        table[0]
        for table, role in zip(effects.coefficients, effects.roles, strict=True)
        if role.levels and not role.preserved
    ]
    if not tables:
        return scores[0, :0]
    loadings = (search.y * search.weights).mT @ scores
    weighted = loadings / (data.variances.mT - loadings.square().sum(2, keepdim=True)).clamp_min(0.02)
    return torch.cat(tables) @ solve(weighted.mT @ loadings, weighted.mT)[0].T


def _first_numbers(data: Prepared, terms: Terms, scores: Tensor, count: int) -> Tensor:
    """Least squares of the scores, with what that leaves shared out between subjects and rows."""
    (k, m), r = (terms.x.shape[1], scores.shape[2]), terms.subjects.slopes.shape[1]
    slopes = (data.searched.take(terms.x[None]) * data.search.weights).mT[0] @ scores[0]
    variances, axes = torch.linalg.eigh(torch.eye(m, dtype=slopes.dtype, device=slopes.device) - slopes.T @ slopes)
    root = (axes * variances.clamp_min(0.05).sqrt()) @ axes.T
    shares = slopes.new_tensor([0.5, *[0.1 / max(r - 1, 1)] * (r - 1)][:r])
    between = torch.kron(torch.diag(shares.sqrt()).view(-1, 1), root)
    parts = slopes, slopes.new_zeros(count - k, m), between, root * (1 - shares.sum()).sqrt()
    return torch.cat(parts).view(1, 1, -1)


def _some_subjects(whole: RegressionObjective) -> RegressionObjective:
    """The same objective on subjects that stand for a long table's. One with unusual covariates is sure to be drawn."""
    parameters, terms, subjects = whole.parameters, whole.terms, whole.terms.subjects
    most = max(500, subjects.size * SOME_CELLS // parameters.cells.shape.numel(), 10 * whole.sizes[0] // whole.m)
    if most >= subjects.size:
        return whole
    visits = subjects.of_row.bincount()[:, None]
    leverages = terms.x.square().sum(1) + (len(terms.x) / terms.plates.flatten().bincount())[terms.plates].sum(1)
    drawn = Sampler(subjects.sums(leverages[None, :, None]), subjects.sums(parameters.weights) / visits).draw(most)
    assert drawn.rows is not None
    weights = subjects.spread(
        torch.zeros_like(visits[None], dtype=terms.x.dtype).scatter_add_(1, drawn.rows, drawn.weights)
    )
    rows = weights.flatten().nonzero()[:, 0]
    fewer = replace(
        parameters, cells=parameters.cells.rows(rows), weights=weights[:, rows] / weights.sum(), scale_of=parameters
    )
    return RegressionObjective(fewer, terms.rows(rows), whole.plates)


def _settled(objective: RegressionObjective, numbers: Tensor) -> Point:
    point = objective.at(numbers, objective.markers.first_sites(objective.split(numbers)[0].contiguous()))
    for _ in range(6):
        point = objective.at(numbers, point.sites)
    return point
