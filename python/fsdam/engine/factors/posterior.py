"""The E-step: a Gaussian q(z) for each row, which maximises its bound on the log-likelihood,

    bound = sum_j E_q log p(cell_j | u_j) - KL(q || prior),    u_j = direction_j . z

With straight curves, and cells that are measured or gaps, q is the posterior and the bound is the log-likelihood.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals, put_
from fsdam.engine.machine.blocks import blocks
from fsdam.engine.machine.runtime import nonzero
from fsdam.engine.numerics.lowrank import outer_products
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.truncated import truncated_normal

from .likelihood import Expected, Likelihood, expect, measured_in
from .markers import Markers
from .priors import Marginals, Prior, Sites, StandardNormal, some_rows, times

# A row is done when a full step promises its bound less than this. Then 99% of scores are within a hundredth of their
# standard error of the best, in three fifths of the time that 1e-5 takes.
SETTLED = 1e-3
MOST_STEPS = 200


class Step(NamedTuple):
    """Where a row's next step leads."""

    sites: Sites
    q: Marginals
    promised: Tensor  # (B, n, 1): its gain, if the bound were straight


class Search(NamedTuple):
    """Where the rows' searches stand."""

    sites: Sites
    q: Marginals
    bound: Tensor  # (B, n, 1)
    gradient: Tensor  # (B, n, m): the bound's, in q's mean
    change: Tensor  # (B, n, m^2): of the site's precision, in a full step

    @classmethod
    def at(cls, cells: Likelihood, sites: Sites, q: Marginals) -> tuple[Search, Expected]:
        bound, terms = expect(cells, q)
        gradient = torch.baddbmm(times(sites.precision, q.mean).sub_(sites.shift), terms.slope, cells.directions)
        change = torch.baddbmm(sites.precision, terms.curvature, cells.squares, beta=-1)
        return cls(sites, q, bound, gradient, change), terms

    def propose(self, prior: Prior) -> Step:
        """A natural-gradient step of each row. At full length,

        precision <- sum_j curvature_j direction_j direction_j'
        shift <- sum_j slope_j direction_j + precision mean
        """
        shift, precision, length = self.sites
        shift = torch.addcmul(shift, length, times(self.change, self.q.mean).add_(self.gradient))
        q = prior.marginals(sites := Sites(shift, torch.addcmul(precision, length, self.change), length))
        promised = (q.mean - self.q.mean).mul_(self.gradient).sum(2, keepdim=True)
        promised.sub_((q.covariance - self.q.covariance).mul_(self.change).sum(2, keepdim=True), alpha=0.5)
        return Step(sites, q, prior.together(promised).abs_())

    def take(self, step: Step, cells: Likelihood, prior: Prior) -> tuple[Search, Expected, Tensor]:
        """The searches after the step, the cells' terms at its end, and the rows that stayed because it did not help.

        The next step's length goes by how much of its promise this one kept.
        """
        new, terms = Search.at(cells, step.sites, step.q)
        gain = prior.together(new.bound - self.bound)
        # Lengths change by fixed factors, so that rounding errors do not grow from step to step.
        poor, good = ~(gain > 0.25 * step.promised - 1e-12), gain > 0.6 * step.promised - 1e-12
        length = torch.ones_like(gain).masked_fill_(good, 1.5).masked_fill_(poor, 0.5).mul_(step.sites.length)
        stayed = nonzero(~(gain > -1e-12))
        new = restore_(new, self, stayed)
        return new._replace(sites=new.sites._replace(length=length.clamp_max_(1))), terms, stayed


def restore_[Tree](new: Tree, old: Tree, rows: Tensor) -> Tree:
    """Put back some rows, counted through all members, of tensors (..., B, n, any)."""

    def put_back_(new: Tensor, old: Tensor) -> Tensor:
        places = ..., rows // new.shape[-2], rows % new.shape[-2], slice(None)
        new[places] = old[places]
        return new

    return combine(put_back_, new, old) if len(rows) else new


def straight_sites(markers: Markers, cells: Intervals) -> Sites:
    """Where a row's search starts: what its linked cells say under the straightened model, an interval by its mean."""
    (loadings, noise), means, bounded = markers.straightened(), markers.means.mT, cells.bounded
    values = cells.filled(0)
    if len(bounded.cells):
        centres, variances = means.take(bounded.markers), (markers.signal() + markers.noise).take(bounded.markers)
        put_(values, bounded.cells, truncated_normal(centres, variances, bounded.lower, bounded.upper).mean)
    precision = (torch.ones_like(values) if cells.seen is None else cells.seen) / noise.mT
    shift = values.sub_(means).mul_(precision) @ loadings
    return Sites(shift, precision @ outer_products(loadings), torch.ones_like(shift[..., :1]))


def infer(markers: Markers, cells: Intervals, tolerance: Tensor | float = SETTLED) -> tuple[Marginals, Tensor]:
    """From linked cells, each row's q and its bound (B, n, 1)."""
    _, q, bound = settle(markers, cells, StandardNormal(), tolerance)
    constants, measured = -(2 * math.pi * markers.noise).log() / 2, measured_in(cells)
    return q, bound + (constants.sum(1, keepdim=True) if measured is None else measured @ constants)


def settle(
    markers: Markers, cells: Intervals, prior: Prior, tolerance: Tensor | float = SETTLED
) -> tuple[Sites, Marginals, Tensor]:
    """Each row's site, q and bound. A row ends with a step that promises so little that it is taken on trust."""
    likelihood, sites = Likelihood.of_cells(markers, cells), straight_sites(markers, cells)
    search = Search.at(likelihood, sites, prior.marginals(sites))[0]
    places, ended = torch.arange(cells.shape[1], device=sites.shift.device), []
    for _ in range(MOST_STEPS):
        step = search.propose(prior)
        settled = (step.promised <= tolerance * step.sites.length) & prior.together(step.q.divergence).isfinite()
        settled |= step.sites.length == 0
        if settled.any():
            # In a batch, a row goes on for the other members, with steps of length 0 in those where it has settled.
            sites, rows = step.sites._replace(length=step.sites.length * ~settled), nonzero(settled.all(0))
            step = step._replace(sites=sites)
            ended.append((places[rows], *some_rows((sites, step.q, search.bound), rows)))
            if not len(rows := nonzero(~settled.all(0))):
                break
            search = search._replace(bound=search.bound.masked_fill(settled, -torch.inf))
            (search, step), places = some_rows((search, step), rows), places[rows]
            likelihood, prior = likelihood.rows(rows), prior.rows(rows)
        search = search.take(step, likelihood, prior)[0]
    else:
        ended.append((places, search.sites, search.q, search.bound))
    order = torch.cat([part[0] for part in ended])
    order = torch.empty_like(order).index_copy_(0, order, torch.arange(len(order), device=order.device))
    return some_rows(combine(lambda *parts: torch.cat(parts, 1), *(part[1:] for part in ended)), order)


def variances(markers: Markers, cells: Intervals, q: Marginals, axes: Tensor) -> Tensor:
    """The posterior's mean square of z @ axes about its mean under q, (B, n, m).

    Where markers saturate the posterior has a long tail, and q is too narrow by up to a fifth. So the posterior
    itself is summed over a grid, along the line on which q expects z given each factor. That is exact for one factor.
    """
    likelihood = Likelihood.of_cells(markers, cells)
    grid = torch.linspace(-7, 7, 21, dtype=axes.dtype, device=axes.device)[:, None, None]
    covariances = q.covariance.unflatten(2, axes.shape[1:]) @ axes[:, None]
    under_q = (covariances * axes[:, None]).sum(2)
    ratios, some_points = [], blocks(len(grid), cells.shape.numel(), axes.device, 1)
    for line in (covariances * under_q.rsqrt()[:, :, None]).unbind(3):
        z = q.mean + grid[..., None] * line
        density = torch.cat([likelihood.log_at(z[points]) for points in some_points]) - z.square().sum(3) / 2
        ratios.append((density.softmax(0) * grid.square()).sum(0))
    return under_q * torch.stack(ratios, 2)
