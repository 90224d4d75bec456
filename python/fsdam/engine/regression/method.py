"""A regression from beginning to end."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.factors.ascent import ascend
from fsdam.engine.factors.method import Climbed, Joint
from fsdam.engine.factors.objective import Point
from fsdam.engine.factors.parameters import Parameters
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.regression import solve
from fsdam.engine.numerics.sample import Sampler, effective_size
from fsdam.engine.numerics.solvers import Solution
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.preparing import Prepared

from .objective import PlatePrior, RegressionObjective, Structural, Terms
from .plates import WEAK, Variation, variation
from .reporting import Target, reporting
from .sandwich import Errors, sandwich, solve_information
from .variances import free_variances

ROUGH = 10  # times the tolerance, for a fit that is only a step on the way
CLOSE_ENOUGH = 0.004  # what an iteration may still add to the log-likelihood, in all: a tenth of a standard error
PRECISE_ROWS = 1000  # beyond these, that bound grows with the rows
PRECISE_MARKERS = 20  # and beyond these with their square: of 150, that halves the time and moves no slope visibly
SOME_CELLS = 60_000  # of a longer table find the way, and settle the Hessian to a few per cent


class Regression(NamedTuple):
    climbed: Climbed  # of z, whose mean and covariance over the rows are only near 0 and I
    mean: Tensor  # (1, 1, m): far from 0 if the sickest have the fewest visits
    covariance: Tensor  # (1, m, m)
    axes: Tensor  # (1, m, m): the reported factors are (z - mean) @ axes
    structural: Structural
    estimates: Tensor  # (m k): the coefficients of the formula's own columns, on the reported factors
    errors: Errors
    plates: tuple[Variation, ...]

    def standardised(self) -> tuple[Climbed, Tensor]:
        """The markers and the axes of a joint model, whose z is standard normal."""
        markers = self.climbed.markers.standardised(self.mean, self.covariance)
        return self.climbed._replace(markers=markers), torch.linalg.cholesky(self.covariance).mT @ self.axes


def regress(
    data: Prepared, method: Joint, terms: Terms, target: Target, mixing: Tensor, tick: Callable[[], None]
) -> Regression:
    """For one table, sorted by subject. `mixing` turns coefficients of 1 and x into the formula's."""
    whole, numbers = _start(data, method, terms, target.loadings.shape[2], tick)
    p, stages = whole.parameters.cells.shape[2], _subsamples(whole)

    def climb(objective: RegressionObjective, point: Point, rough: bool = False) -> tuple[Point, Solution]:
        tol = CLOSE_ENOUGH / min(objective.parameters.size.item(), PRECISE_ROWS) * method.tol / Joint.tol
        tol *= max(1, p / PRECISE_MARKERS) ** 2 * (ROUGH if rough else 1)
        return ascend(objective, point, method.max_iter, tol, tick)

    # 1. Some subjects of a long table find the way, and then more of them.
    for stage in stages:
        numbers = climb(stage, stage.first(numbers), rough=True)[0].numbers
    some = stages[0] if stages else whole
    point, plates = whole.first(numbers), []

    # 2. With the plates' effects all but fixed, how much they vary.
    if terms.groupings:
        point = climb(whole, point, rough=True)[0]
        found = free_variances(whole, point)
        effects = found.coefficients[0, whole.of_plates] + whole.plates.removed
        information = whole.information(found, point.sites)[0] * whole.parameters.size[0]
        plates = variation(information[whole.m :, whole.m :], effects, terms.groupings)
        precisions = [torch.linalg.inv(each.between).expand_as(whole.plates.precisions[each.levels]) for each in plates]
        whole.plates = some.plates = whole.plates._replace(precisions=torch.cat(precisions))
        point = whole.at(point.numbers, point.sites)

    # 3. The maximum. A long table's last steps only wiggle the curves: with 20,000 rows they would take three quarters
    # of the time, and move no coefficient by more than about a tenth of its standard error.
    point, solution = climb(whole, point, rough=bool(stages))
    markers, links = whole.markers.fitted(whole.split(point.numbers)[0].contiguous())
    climbed = Climbed(markers, links, solution._replace(history=solution.history / p, loss=solution.loss / p))

    # 4. The estimates as they are reported, and their errors.
    (mean, covariance), found = whole.moments(point), free_variances(whole, point)
    reported = reporting(whole, point, covariance, markers.loadings().norm(dim=2, keepdim=True), target, mixing)
    with torch.enable_grad():
        gradients = torch.autograd.functional.jacobian(lambda numbers: torch.cat(reported(numbers)[:2]), point.numbers)
    (estimates, _, axes), near = reported(point.numbers), point if some is whole else _settled(some, point.numbers)
    constants = torch.kron(axes[0].T.contiguous(), mixing[:, :1].contiguous())
    estimates, solutions = (
        estimates - constants @ mean.flatten(),
        solve_information(some, near, gradients[:, 0, 0], tick),
    )
    errors = sandwich(whole, point, found, estimates, solutions, constants, plates)
    return Regression(climbed, mean, covariance, axes, found, estimates, errors, (*plates,))


def _start(
    data: Prepared, method: Joint, terms: Terms, m: int, tick: Callable[[], None]
) -> tuple[RegressionObjective, Tensor]:
    """Linear factor analysis, and least squares of its scores, with the rest shared between subjects and rows."""
    plain, start, _ = replace(method, max_iter=0).climb(data, m, Starts(0, (0,)), tick)
    cells = data.observer.read(data.given.rows(slice(None), terms.x.device))
    parameters = Parameters.of(cells, data.sample.weights, m, plain.parameters.flexibility, plain.parameters.linked)
    scores = combine(lambda *parts: torch.cat(parts, 1), *start.marginals).mean
    of_markers = start.numbers
    if cells.shape[2] == 1:  # a lone marker has the least noise
        of_markers = parameters.straight(parameters.split(of_markers)[0].sign(), torch.zeros_like(parameters.size))
    identity, r = torch.eye(m, dtype=scores.dtype, device=scores.device), terms.subjects.slopes.shape[1]

    slopes = (data.searched.take(terms.x[None]) * data.search.weights).mT[0] @ scores[0]
    variances, axes = torch.linalg.eigh(identity - slopes.T @ slopes)
    root = (axes * variances.clamp_min(0.05).sqrt()) @ axes.T
    shares = slopes.new_tensor([0.5, *[0.1 / max(r - 1, 1)] * (r - 1)][:r])
    between, within = torch.kron(torch.diag(shares.sqrt()).view(-1, 1), identity), identity * (1 - shares.sum()).sqrt()
    own = torch.cat([slopes, slopes.new_zeros(terms.trends.shape[1] + terms.n_plates, m), between, within])
    plates = PlatePrior(_removed(data, scores), WEAK * identity.expand(terms.n_plates, m, m))
    return RegressionObjective(parameters, terms, plates, root), torch.cat([of_markers, own.view(1, 1, -1)], 2)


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


def _subsamples(whole: RegressionObjective) -> list[RegressionObjective]:
    """Each has six times the subjects of the one before it, and at most a third of all."""
    size, found = whole.terms.subjects.size, []
    most = max(500, size * SOME_CELLS // whole.parameters.cells.shape.numel(), 10 * whole.sizes[0] // whole.m)
    while 3 * most <= size:
        found.append(_some_subjects(whole, most))
        most *= 6
    return found


def _some_subjects(whole: RegressionObjective, most: int) -> RegressionObjective:
    """The same objective on subjects that stand for a long table's. One with unusual covariates is sure to be drawn."""
    parameters, terms, subjects = whole.parameters, whole.terms, whole.terms.subjects
    leverages = terms.x.square().sum(1) + (len(terms.x) / terms.plates.flatten().bincount())[terms.plates].sum(1)
    own = subjects.sums(parameters.weights.flatten()) / subjects.of_row.bincount()
    drawn = Sampler(subjects.sums(leverages).view(1, -1, 1), own.view(1, -1, 1)).draw(most)
    assert drawn.rows is not None
    weights = subjects.spread(drawn.rows.flatten().bincount(drawn.weights.flatten(), subjects.size)).view(1, -1, 1)
    rows = weights.flatten().nonzero()[:, 0]
    weights = weights[:, rows] / weights.sum()
    fewer = replace(
        parameters,
        cells=parameters.cells.rows(rows),
        weights=weights,
        size=effective_size(weights),
        scale_of=parameters,
    )
    return RegressionObjective(fewer, terms.rows(rows), whole.plates, whole.root)


def _settled(objective: RegressionObjective, numbers: Tensor) -> Point:
    point = objective.first(numbers)
    for _ in range(6):
        point = objective.at(numbers, point.sites)
    return point
