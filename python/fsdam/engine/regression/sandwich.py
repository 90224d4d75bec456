"""Standard errors: a sandwich by subject, on the information of all the parameters.

To first order, an estimate c(theta) errs by v . (the sum of the subjects' scores), where H v = grad c and H is minus
the Hessian of the whole objective: links, curves, noise, coefficients and variances. A subject's part of that is the
derivative of its own bound along v. The variance is the sum of the squares of those parts, each over 1 - its
leverage, plus what the plates' variation leaves uncertain along v. No step assumes that the random part is right, or
that the weights are equal.

A coefficient in SDs, b = B / sd, is bounded, since B is itself part of sd. So its own standard error falls as it grows,
and a test by that error is too bold: with 24 rows it rejects a tenth of true nulls. The usual t test takes sd as known.
The covariance is therefore found both ways, and the one reported is at least as wide as each.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.factors.likelihood import Expected, Likelihood
from fsdam.engine.factors.objective import Point
from fsdam.engine.factors.posterior import Search
from fsdam.engine.factors.priors import Prior, Sites
from fsdam.engine.numerics.solvers import TINY

from .objective import RegressionObjective, Structural
from .plates import Variation

STEP = 1e-6  # of the finite differences
# The steps in which the rows' posteriors follow a change of the parameters. Where whole steps overshoot, the half one
# undoes it.
RESPONSE = (1, 1, 0.5, 1, 1)
ACCURACY = 0.002  # the share of a variance that one more direction may still promise
NEW_DIRECTIONS, MOST_ROUNDS = 3, 40


def respond(cells: Likelihood, prior: Prior, sites: Sites) -> tuple[Search, Expected]:
    """Steps of fixed lengths, which makes the result a smooth function of the parameters."""
    search, expected = Search.at(cells, sites, prior.marginals(sites))
    for share in RESPONSE:
        step = search._replace(sites=search.sites._replace(length=share * sites.length)).propose(prior)
        search, expected = Search.at(cells, step.sites, step.q)
    return search, expected


def solve_information(
    objective: RegressionObjective, point: Point, gradients: Tensor, tick: Callable[[], None]
) -> Tensor:
    """The v with H v = each of the `gradients` (c, d), without forming H.

    They are solved in a subspace, which grows by EM's steps for what is left of them. A product with H is a finite
    difference of the objective's gradient. So the cost goes with the few directions in which EM is slow.
    """
    metric = objective.metric(point)
    centre = objective.at(point.numbers, point.sites, respond).gradient[0, 0]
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
        moved = [objective.at(point.numbers + STEP * each, point.sites, respond).gradient[0, 0] for each in new]
        basis, images = torch.cat([basis, new]), torch.cat([images, (centre - torch.stack(moved)) / STEP])
        directions, products = _conjugate(basis, images, objective.prior_precisions())
        weights = gradients @ directions.T
        solutions, residuals = weights @ directions, gradients - weights @ products
        variances = (solutions * gradients).sum(1)
        tick()
    return solutions


def _conjugate(basis: Tensor, images: Tensor, precisions: Tensor) -> tuple[Tensor, Tensor]:
    """Directions W that span the `basis`, with W H W' = I; and W H. The `images` are basis H.

    H is raised to the prior's `precisions` P wherever it has less. The rows' expected information is never negative.
    The observed one can be, along a wiggle of the curves, and would then make a standard error several times too large.
    """
    # Make H + 2 P the identity, and P diagonal.
    projected = basis @ (images + 2 * precisions * basis).T
    curvatures, axes = torch.linalg.eigh((projected + projected.T) / 2)
    # A direction with no curvature changes no estimate: it is a scale that the model leaves free.
    axes = axes * curvatures.abs().rsqrt().where(curvatures.abs() > 1e-7 * curvatures[-1], 0)
    of_prior, turn = torch.linalg.eigh(axes.T @ (basis * precisions) @ basis.T @ axes)
    directions, products, of_prior = (axes @ turn).T @ basis, (axes @ turn).T @ images, of_prior[:, None]
    own = 1 - 2 * of_prior
    raised = own.maximum(of_prior)
    products += (raised - own) / of_prior.clamp_min(TINY) * precisions * directions
    return directions / raised.sqrt(), products / raised.sqrt()


class Errors(NamedTuple):
    """Of c estimates."""

    covariance: Tensor  # (c, c)
    df: Tensor  # (c,) Satterthwaite's


def sandwich(
    objective: RegressionObjective,
    point: Point,
    found: Structural,
    estimates: Tensor,
    solutions: Tensor,
    constants: Tensor,
    plates: Sequence[Variation],
) -> Errors:
    """Of the `estimates` (c,), which hold these multiples, the `constants` (c, m), of z's mean.

    The `solutions` v (c + m, d) of `solve_information` are for the estimates, and then for each factor's log sd.
    """
    parameters, subjects, m = objective.parameters, objective.terms.subjects, objective.m
    size, shares = parameters.size.item(), subjects.sums(parameters.weights.flatten())
    steps = STEP / solutions.norm(dim=1, keepdim=True).clamp_min(TINY)
    moved = torch.stack([objective.bounds(point.numbers + change, point.sites) for change in steps * solutions])
    parts = (moved - objective.bounds(point.numbers, point.sites)) / steps
    parts -= parts.sum(1, keepdim=True) * shares  # at the maximum the prior balances their sum

    def both_ways(rows: Tensor) -> Tensor:
        """With sd known, b errs by db + b d log sd."""
        own, of_units = rows[:-m], rows[-m:].repeat_interleave(len(estimates) // m, 0)
        return torch.cat([own, own + estimates[:, None] * of_units])

    solutions, parts, constants = both_ways(solutions), both_ways(parts), constants.repeat(2, 1)
    of_means = objective.split(solutions[None])[1][0].unflatten(1, (-1, m))
    leverages, df = _leverages(objective, point, of_means)
    parts /= (1 - leverages).clamp_min(0.1).sqrt()
    covariance = parts @ parts.T
    # Satterthwaite: df = variance^2 / the sum over its parts of (that part's mean square)^2 / its own df.
    unsteadiness = parts.square().sum(1).square() / df
    contrasts = (objective.plates.precisions * of_means[:, objective.of_plates, None]).sum(3) / size
    for each in (each for each in plates if each.df):
        own = contrasts[:, each.levels]
        covariance = covariance + (own @ each.between).flatten(1) @ own.flatten(1).T
        unsteadiness = unsteadiness + (own @ (each.between + each.sampling) * own).sum((1, 2)).square() / each.df
    of_mean = constants @ _covariance_of_mean(objective, found) @ constants.T
    count = shares.square().sum().reciprocal()
    covariance, unsteadiness = covariance + of_mean, unsteadiness + of_mean.diagonal().square() / (count - 1)
    df, c = (covariance.diagonal().square() / unsteadiness.clamp_min(TINY)).clamp(1, count.item() - 1), len(estimates)
    return Errors(_wider(covariance[:c, :c], covariance[c:, c:]), df[:c].minimum(df[c:]))


def _wider(first: Tensor, second: Tensor) -> Tensor:
    """Along the axes on which two covariances are both diagonal, the larger variance of each."""
    scale = (first + second).diagonal().clamp_min(TINY).sqrt()[:, None]
    variances, axes = torch.linalg.eigh((first + second) / scale / scale.T)
    roots = variances.clamp_min(1e-12).sqrt()
    whitening, colouring = axes / scale / roots, axes * scale * roots
    excess, turn = torch.linalg.eigh(whitening.T @ (second - first) @ whitening)
    return first + (colouring @ turn * excess.clamp_min(0)) @ (colouring @ turn).T


def _covariance_of_mean(objective: RegressionObjective, found: Structural) -> Tensor:
    """The factors' mean over these rows is 0 by definition. The population's, at these covariates, is only near 0."""
    subjects, weights = objective.terms.subjects, objective.parameters.weights
    sums, between, within = subjects.sums((subjects.slopes * weights[0]).T), found.between[0], found.within[0]
    return torch.einsum("rs,rad,sbd->ab", sums @ sums.T, between, between) + within @ within.T * weights.square().sum()


def _leverages(objective: RegressionObjective, point: Point, directions: Tensor) -> tuple[Tensor, Tensor]:
    """Each subject's leverage (c, subjects) along these changes (c, terms, m) of the coefficients, and the df (c,).

    With A_s a subject's X' V^-1 X and A their sum, its share of the variance goes as d' A_s d, and its leverage is
    d' A_s A^-1 A_s d / d' A_s d. The df are the effective number of subjects, less what the leverages take.
    The constant, which the markers' means stand for, is estimated too, and moves with the coefficients.
    """
    found, m = objective.structural(point.numbers), objective.m
    information = objective.with_plates(objective.information(found, point.sites)[0])
    inverse = torch.linalg.inv(information)
    constants = -torch.linalg.solve(information[:m, :m], information[:m, m:] @ directions.flatten(1).T)
    shares, leverages = [], []
    for terms, sites, block in zip(objective.blocks, point.sites, objective.markers.blocks, strict=True):
        prior, subjects, weights = found.prior(terms), terms.subjects, block.weights.flatten()
        changes, dense = (
            (terms.means(directions).permute(2, 0, 1) + constants[..., None]).contiguous()[None],
            terms.dense().T.contiguous(),
        )
        whitened = prior.whitened(prior.solve(sites), changes)[0] * weights
        own = subjects.sums((whitened * changes[0]).sum(0)).clamp_min(TINY)
        pulls = (subjects.sums(dense[:, None] * each).flatten(0, 1) for each in whitened.unbind(1))
        leverages.append(torch.stack([(inverse @ pull * pull).sum(0) for pull in pulls]).div_(own).clamp(0, 1))
        shares.append(own * subjects.sums(weights) / subjects.of_row.bincount())
    share, leverage = torch.cat(shares, 1), torch.cat(leverages, 1)
    share = share / share.sum(1, keepdim=True)
    return leverage, ((1 - (share * leverage).sum(1)) / share.square().sum(1)).clamp_min(1)
