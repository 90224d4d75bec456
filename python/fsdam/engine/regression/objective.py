"""The joint model's objective, with the mixed model as the factors' prior.

The terms x and the random slopes r are uncorrelated and of unit variance over the rows. So the factors' covariance is
B'B + A A', where A = [the subjects' loadings, S] is m by many. Holding A A' at a given matrix fixes the scale of z: the
free numbers are any such matrix, and A = root chol(free free')^-1 free. B takes no part in that, because the markers'
prior would then shrink it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.factors.objective import Advance, Objective, Point, one_step
from fsdam.engine.factors.parameters import Parameters
from fsdam.engine.factors.priors import Sites, moments
from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.regression import factor

from .mixed import Mixed, Subjects


class Terms(NamedTuple):
    """The rows' covariates."""

    x: Tensor  # (n, k): the formula's terms
    trends: Tensor  # (n, t): adjusted numbers
    plates: Tensor  # (n, c): each row's level of each adjusted grouping, numbered through all of them
    groupings: Sequence[slice]  # each one's numbers
    subjects: Subjects

    @property
    def n_plates(self) -> int:
        return self.groupings[-1].stop if self.groupings else 0

    def rows(self, rows: slice | Tensor) -> Terms:
        return Terms(self.x[rows], self.trends[rows], self.plates[rows], self.groupings, self.subjects.rows(rows))

    def dense(self) -> Tensor:
        """1 and all the terms of the mean, (n, 1 + k + t + plates)."""
        indicators = self.x.new_zeros(len(self.x), self.n_plates).scatter_(1, self.plates, 1)
        return torch.cat([self.x.new_ones(len(self.x), 1), self.x, self.trends, indicators], 1)

    def means(self, coefficients: Tensor) -> Tensor:
        """The terms times their coefficients (B, k + t + plates, m)."""
        fixed, plates = coefficients.tensor_split([self.x.shape[1] + self.trends.shape[1]], 1)
        return torch.cat([self.x, self.trends], 1) @ fixed + plates[:, self.plates].sum(2)

    def adjustments(self, coefficients: Tensor) -> Tensor:
        """The part of the `means` that the trends and the plates give."""
        return self.means(coefficients) - self.x @ coefficients[:, : self.x.shape[1]]

    def sums(self, values: Tensor) -> Tensor:
        """The terms, transposed, times values (B, n, m)."""
        plates = values.new_zeros(len(values), self.n_plates, values.shape[2])
        for levels in self.plates.T:
            plates.scatter_add_(1, levels[:, None].expand_as(values), values)
        return torch.cat([torch.cat([self.x, self.trends], 1).T @ values, plates], 1)


class PlatePrior(NamedTuple):
    """A plate's whole effect on the factors, which is `removed` from its markers plus what is left, is normal."""

    removed: Tensor  # (plates, m)
    precisions: Tensor  # (plates, m, m)

    def pull(self, left: Tensor) -> Tensor:
        """Minus the gradient of the log density, at effects (B, plates, m)."""
        return (self.precisions * (left + self.removed)[:, :, None]).sum(3)


class Structural(NamedTuple):
    """The parameters of the mixed model."""

    coefficients: Tensor  # (B, k + t + plates, m)
    between: Tensor  # (B, r, m, r m)
    within: Tensor  # (B, m, m)

    def prior(self, terms: Terms) -> Mixed:
        return Mixed(terms.means(self.coefficients), self.between, self.within, terms.subjects)


class RegressionObjective:
    """The free numbers are the markers', then the coefficients', and then the variances'."""

    def __init__(self, parameters: Parameters, terms: Terms, plates: PlatePrior, root: Tensor) -> None:
        self.parameters, self.terms, self.plates, self.root = parameters, terms, plates, root
        self.markers = Objective(parameters, whole_subjects(terms.subjects, parameters.cells.shape[2]))
        self.blocks = [terms.rows(rows) for rows in self.markers.parts]
        self.m, self.k, self.r = m, k, r = parameters.m, terms.x.shape[1], terms.subjects.slopes.shape[1]
        self.sizes = [(k + terms.trends.shape[1] + terms.n_plates) * m, (r * r + 1) * m * m]
        self.of_plates = slice(k + terms.trends.shape[1], None)  # among the coefficients
        # Nothing tells a lone marker's noise from the factor's own, so it stays at the least: the factor is the marker.
        self.movable: Tensor | float = 1.0
        if parameters.cells.shape[2] == 1:
            self.movable = torch.ones_like(parameters.precisions)
            parameters.split(self.movable)[3].zero_()

    def split(self, numbers: Tensor) -> list[Tensor]:
        return list(numbers.split([numbers.shape[2] - sum(self.sizes), *self.sizes], 2))

    def prior_precisions(self) -> Tensor:
        """Of each free number, over the number of rows. The plates' prior is not among them."""
        of_markers = self.parameters.precisions.flatten().repeat(self.parameters.cells.shape[2])
        return torch.nn.functional.pad(of_markers, (0, sum(self.sizes)))

    def structural(self, numbers: Tensor) -> Structural:
        """Of the numbers (B, 1, any) whose last are the mixed model's. Autograd can follow it."""
        m, r = self.m, self.r
        coefficients, free = (part.reshape(len(numbers), -1, m) for part in self.split(numbers)[1:])
        unit = torch.linalg.solve_triangular(torch.linalg.cholesky(free.mT @ free).mT, free, upper=True, left=False)
        between, within = (unit @ self.root).split([r * r * m, m], 1)
        return Structural(coefficients, between.reshape(len(unit), r, r * m, m).mT, within.mT)

    def moments(self, point: Point) -> tuple[Tensor, Tensor]:
        """The mean and covariance of z without the adjusted covariates' effects, over the rows and their posteriors."""
        q = combine(lambda *parts: torch.cat(parts, 1), *point.marginals)
        own = q.mean - self.terms.adjustments(self.structural(point.numbers).coefficients)
        return moments(q._replace(mean=own), self.parameters.weights)

    def first(self, numbers: Tensor) -> Point:
        return self.at(numbers, self.markers.first_sites(self.split(numbers)[0].contiguous()))

    def at(self, numbers: Tensor, sites: Sequence[Sites], advance: Advance = one_step) -> Point:
        of_markers = self.split(numbers)[0]
        free = numbers[..., of_markers.shape[2] :].clone().requires_grad_()
        with torch.enable_grad():
            tracked = self.structural(free)
        found = Structural(*(part.detach() for part in tracked))
        point = self.markers.at(of_markers.contiguous(), sites, [found.prior(terms) for terms in self.blocks], advance)
        by, left = self.gradient(found, point.sites), found.coefficients[:, self.of_plates]
        pull = self.plates.pull(left) / self.parameters.size
        by.coefficients[:, self.of_plates] -= pull
        return point._replace(
            numbers=numbers,
            value=point.value - (pull * (left + self.plates.removed)).sum((1, 2), keepdim=True) / 2,
            gradient=torch.cat([point.gradient * self.movable, *torch.autograd.grad(tracked, free, by)], 2),
        )

    def gradient(self, found: Structural, sites: Sequence[Sites]) -> Structural:
        """Of the rows' mean bound, with these sites."""

        def of_block(i: int) -> Structural:
            terms, weights = self.blocks[i], self.markers.blocks[i].weights
            by_means, by_between, by_within = found.prior(terms).gradient(sites[i], weights)
            return Structural(terms.sums(by_means), by_between, by_within)

        return combine(_total, *over_blocks(of_block, range(len(sites)), found.within.device))

    def bounds(self, numbers: Tensor, sites: Sequence[Sites]) -> Tensor:
        """Each subject's weighted bound with these sites, (subjects,)."""
        (markers, links), found = self.markers.fitted(self.split(numbers)[0].contiguous()), self.structural(numbers)

        def of_block(i: int) -> Tensor:
            block, terms = self.markers.blocks[i], self.blocks[i]
            bound = block.bound(markers, links.splines(), found.prior(terms).marginals(sites[i]))
            return terms.subjects.sums((bound * block.weights).flatten())

        return torch.cat(list(over_blocks(of_block, range(len(sites)), numbers.device)))

    def information(self, found: Structural, sites: Sequence[Sites]) -> tuple[Tensor, Tensor]:
        """The rows' mean information, X' V^-1 X, on 1 and the coefficients; and roughly on each variance's number."""
        m, r, size = self.m, self.r, self.m + self.sizes[0]

        def of_block(i: int) -> tuple[Tensor, Tensor]:
            terms, weights = self.blocks[i], self.markers.blocks[i].weights
            prior = found.prior(terms)
            solved = prior.solve(_positive(sites[i]))
            alone = weights[0].T @ solved.weights[0].diagonal()
            return prior.information(solved, torch.cat([terms.dense(), terms.subjects.slopes], 1), weights), alone

        total, alone = combine(_total, *over_blocks(of_block, range(len(sites)), found.within.device))
        of_slopes = total.diagonal()[size:].view(r, 1, m).expand(r, r * m, m).flatten()
        return total[:size, :size], 2 * torch.cat([of_slopes, alone.expand(m, m).flatten()])

    def with_plates(self, information: Tensor) -> Tensor:
        """With the plates' prior added, and enough on the diagonal for a term of which the rows say nothing."""
        fixed = len(information) - self.terms.n_plates * self.m
        prior = torch.block_diag(
            1e-3 * torch.eye(fixed, dtype=information.dtype, device=information.device), *self.plates.precisions
        )
        return information + prior / self.parameters.size[0]

    def metric(self, point: Point) -> Callable[[Tensor], Tensor]:
        of_means, of_variances = self.information(self.structural(point.numbers), point.sites)
        of_means = of_means[self.m :, self.m :]  # the markers' own means stand for the constant
        of_markers = self.markers.metric(point._replace(numbers=self.split(point.numbers)[0].contiguous()))
        return partial(self._step, of_markers, torch.cholesky_inverse(factor(self.with_plates(of_means))), of_variances)

    def _step(
        self, of_markers: Callable[[Tensor], Tensor], inverse: Tensor, diagonal: Tensor, gradients: Tensor
    ) -> Tensor:
        markers, coefficients, variances = self.split(gradients)
        return torch.cat(
            [of_markers(markers) * self.movable, coefficients @ inverse, variances / diagonal.clamp_min(0.01)], 2
        )


def _total(*parts: Tensor) -> Tensor:
    return torch.stack(parts).sum(0)


def _positive(sites: Sites) -> Sites:
    """Where a row's likelihood is not concave, its site says nothing."""
    m = sites.shift.shape[2]
    return sites._replace(precision=sites.precision * (sites.precision[..., :: m + 1] >= 0).all(2, keepdim=True))


def whole_subjects(subjects: Subjects, p: int) -> list[slice]:
    """Blocks of rows that part no subject's."""
    n, device = len(subjects.of_row), subjects.of_row.device
    starts = torch.tensor([rows.start for rows in row_blocks((n, 4 * p), device)], device=device)
    edges = torch.searchsorted(subjects.of_row, subjects.of_row[starts]).unique().tolist()
    return [slice(*ends) for ends in pairwise([*edges, n])]
