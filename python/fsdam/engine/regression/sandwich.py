"""Standard errors: a sandwich by subject, on the information of all the parameters.

To first order, an estimate c(theta) errs by v . (the sum of the subjects' scores), where H v = grad c and H is minus
the Hessian of the whole objective: links, curves, noise, coefficients and variances. A subject's part of that is the
derivative of its own bound along v. The variance is the sum of the squares of those parts, each over 1 - its
leverage, plus what the priors of the splines and the plates leave uncertain along v. No step assumes that the random
part is right, or that the weights are equal.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.factors.objective import Advance, Point
from fsdam.engine.factors.posterior import Expected, Likelihood, Prior, Search, Sites
from fsdam.engine.numerics.solvers import TINY

from .objective import RegressionObjective
from .plates import Variation

STEP = 1e-6  # of the finite differences
RESPONSE_STEPS = 3  # in which the rows' posteriors follow a change of the parameters
ACCURACY = 0.002  # the share of a variance that one more direction may still promise
NEW_DIRECTIONS, MOST_ROUNDS = 3, 40


def following(steps: int) -> Advance:
    """So many steps of fixed lengths, which makes the result a smooth function of the parameters."""

    def advance(cells: Likelihood, prior: Prior, sites: Sites) -> tuple[Search, Expected]:
        found = Search.at(cells, sites, prior.marginals(sites))
        for _ in range(steps):
            found = Search.at(cells, *found[0].propose(prior)[:2])
        return found

    return advance


def solve_information(
    objective: RegressionObjective, point: Point, gradients: Tensor, tick: Callable[[], None]
) -> Tensor:
    """The v with H v = each of the `gradients` (c, d), without forming H.

    They are solved in a subspace, which grows by EM's steps for what is left of them. A product with H is a finite
    difference of the objective's gradient. So the cost goes with the few directions in which EM is slow.
    """
    metric, advance = objective.metric(point), following(RESPONSE_STEPS)
    centre = objective.at(point.numbers, point.sites, advance).gradient[0, 0]
    basis = images = gradients[:0]
    solutions, residuals, variances = torch.zeros_like(gradients), gradients, None
    for _ in range(MOST_ROUNDS):
        steps = metric(residuals[None])[0]
        promised = steps @ residuals.T
        scale = (promised.diagonal() if variances is None else variances).clamp_min(TINY).rsqrt()
        sizes, mixes = torch.linalg.eigh(promised * scale * scale[:, None])
        if not (count := int((sizes > (1e-9 if variances is None else ACCURACY)).sum())):
            break
        count = count if variances is None else min(count, NEW_DIRECTIONS)
        new = torch.nn.functional.normalize((mixes[:, -count:].T * scale) @ steps, dim=1)
        moved = [objective.at(point.numbers + STEP * each, point.sites, advance).gradient[0, 0] for each in new]
        basis, images = torch.cat([basis, new]), torch.cat([images, (centre - torch.stack(moved)) / STEP])
        # A direction with no curvature changes no estimate: it is a rotation or a scale that the model leaves free.
        projected = basis @ images.T
        curvatures, axes = torch.linalg.eigh((projected + projected.T) / 2)
        axes = axes * curvatures.abs().rsqrt().where(curvatures.abs() > 1e-7 * curvatures[-1], 0)
        weights = gradients @ basis.T @ axes @ axes.T
        solutions, residuals = weights @ basis, gradients - weights @ images
        variances = (solutions * gradients).sum(1)
        tick()
    return solutions


class Errors(NamedTuple):
    """Of c estimates."""

    covariance: Tensor  # (c, c)
    df: Tensor  # (c,) Satterthwaite's


def sandwich(
    objective: RegressionObjective, point: Point, solutions: Tensor, constants: Tensor, plates: Sequence[Variation]
) -> Errors:
    """From the `solutions` v (c, d) of `solve_information`, and the multiples (c, m) of z's mean in the estimates."""
    parameters, subjects, m = objective.parameters, objective.terms.subjects, objective.m
    size, shares = parameters.size.item(), subjects.sums(parameters.weights.flatten())
    steps = STEP / solutions.norm(dim=1, keepdim=True).clamp_min(TINY)
    moved = torch.stack([objective.bounds(point.numbers + change, point.sites) for change in steps * solutions])
    parts = (moved - objective.bounds(point.numbers, point.sites)) / steps
    parts -= parts.sum(1, keepdim=True) * shares  # at the maximum the prior balances their sum
    of_markers, of_means, _ = objective.split(solutions[None])
    leverages, df = _leverages(objective, point, of_means[0].unflatten(1, (-1, m)))
    parts /= (1 - leverages).clamp_min(0.1).sqrt()
    along = of_markers[0].unflatten(1, (parameters.cells.shape[2], -1))
    covariance = parts @ parts.T + (along * parameters.precisions).flatten(1) @ of_markers[0].T / size
    # Satterthwaite: df = variance^2 / the sum over its parts of (that part's mean square)^2 / its own df.
    unsteadiness = parts.square().sum(1).square() / df
    effects = of_means[0].unflatten(1, (-1, m))[:, objective.sizes[0] // m - objective.terms.n_plates :]
    contrasts = (objective.plates.precisions * effects[:, :, None]).sum(3) / size
    for each in (each for each in plates if each.df):
        own = contrasts[:, each.levels]
        covariance = covariance + (own @ each.between).flatten(1) @ own.flatten(1).T
        unsteadiness = unsteadiness + (own @ (each.between + each.sampling) * own).sum((1, 2)).square() / each.df
    of_mean = constants @ _covariance_of_mean(objective, point) @ constants.T
    count = shares.square().sum().reciprocal()
    covariance, unsteadiness = covariance + of_mean, unsteadiness + of_mean.diagonal().square() / (count - 1)
    return Errors(
        covariance, (covariance.diagonal().square() / unsteadiness.clamp_min(TINY)).clamp(1, count.item() - 1)
    )


def _covariance_of_mean(objective: RegressionObjective, point: Point) -> Tensor:
    """The factors' mean over these rows is 0 by definition. The population's, at the same covariates, is only near it."""
    found, subjects, weights = (
        objective.structural(point.numbers),
        objective.terms.subjects,
        objective.parameters.weights,
    )
    sums, between, within = subjects.sums((subjects.slopes * weights[0]).T), found.between[0], found.within[0]
    return torch.einsum("rs,rad,sbd->ab", sums @ sums.T, between, between) + within @ within.T * weights.square().sum()


def _leverages(objective: RegressionObjective, point: Point, directions: Tensor) -> tuple[Tensor, Tensor]:
    """Each subject's leverage (c, subjects) along these changes (c, terms, m) of the coefficients, and the df (c,).

    With A_s a subject's X' V^-1 X and A their sum, its share of the variance goes as d' A_s d, and its leverage is
    d' A_s A^-1 A_s d / d' A_s d. The df are the effective number of subjects, less what the leverages take.
    """
    found = objective.structural(point.numbers)
    inverse = torch.linalg.inv(objective.with_plates(objective.information(point)[0]))
    shares, leverages = [], []
    for terms, sites, block in zip(objective.blocks, point.sites, objective.markers.blocks, strict=True):
        prior, subjects, weights = found.prior(terms), terms.subjects, block.weights.flatten()
        changes, dense = terms.means(directions).permute(2, 0, 1).contiguous()[None], terms.dense().T.contiguous()
        whitened = prior.whitened(prior.solve(sites), changes)[0] * weights
        own = subjects.sums((whitened * changes[0]).sum(0)).clamp_min(TINY)
        pulls = (subjects.sums(dense[:, None] * each).flatten(0, 1) for each in whitened.unbind(1))
        leverages.append(torch.stack([(inverse @ pull * pull).sum(0) for pull in pulls]).div_(own).clamp(0, 1))
        shares.append(own * subjects.sums(weights) / subjects.of_row.bincount())
    share, leverage = torch.cat(shares, 1), torch.cat(leverages, 1)
    share = share / share.sum(1, keepdim=True)
    return leverage, ((1 - (share * leverage).sum(1)) / share.square().sum(1)).clamp_min(1)
