"""Each row's factors and each subject's effects, given the markers, the covariates and the subject's other rows."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.factors.posterior import settle
from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.machine.blocks import over_blocks
from fsdam.engine.numerics.lowrank import outer_products
from fsdam.engine.numerics.nested import combine

from .method import Regression
from .objective import Terms, whole_subjects


class Posteriors(NamedTuple):
    scores: Tensor  # (1, n, m): the reported factors, without the adjusted covariates' effects
    errors: Tensor
    mean: Tensor  # (1, n, m): of the standardised z, with those effects
    covariance: Tensor  # (1, n, m^2)
    effects: Tensor  # (subjects, m, r): on the reported factors
    effect_covariances: Tensor  # (subjects, m, r, r)


def posteriors(found: Regression, cells: Intervals, terms: Terms) -> Posteriors:
    """For rows in order of their subjects, of which some may have no cell."""
    (markers, links, _), structural, axes = found.climbed, found.structural, found.axes
    standardising = torch.linalg.inv(torch.linalg.cholesky(found.covariance)).contiguous()
    loadings = (axes.mT[:, None] @ structural.between)[0].transpose(0, 1)  # (m, r, d)

    def of_block(rows: slice) -> Posteriors:
        own = terms.rows(rows)
        prior = structural.prior(own)
        solved = prior.solve(settle(markers, links.apply(cells.rows(rows)), prior)[0])
        mean, covariance = solved.q.mean - found.mean, solved.q.covariance
        return Posteriors(
            (mean - own.adjustments(structural.coefficients)) @ axes,
            (covariance @ outer_products(axes.mT).mT).sqrt(),
            mean @ standardising.mT,
            covariance @ torch.kron(standardising, standardising).mT,
            torch.einsum("ard,bds->bsar", loadings, solved.effects[:, :, 0]),
            torch.einsum("ard,bdes,aqe->bsarq", loadings, solved.covariance, loadings),
        )

    blocks = over_blocks(of_block, whole_subjects(terms.subjects, cells.shape[2]), terms.x.device)
    whole = combine(lambda *parts: torch.cat(parts, 1), *blocks)
    return whole._replace(effects=whole.effects[0], effect_covariances=whole.effect_covariances[0])
