"""A row's unknown cells, from its factors and its subject's own level in each marker."""

import torch
from torch import Tensor

from fsdam.engine.factors.markers import Links, Markers
from fsdam.engine.factors.scoring import mean_curves
from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.numerics.lowrank import outer_products
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.truncated import truncated_normal

from .mixed import Subjects


def forecast(
    markers: Markers, links: Links, z: Tensor, covariance: Tensor, cells: Intervals, subjects: Subjects
) -> Tensor:
    """Each cell's expectation on its link's scale, within its bounds, as a working value.

    What the factors leave of a marker is partly the person's own, at every visit. With n of their residuals and the
    share `own` of the variance between persons, that level is  (sum of the residuals) own / (n own + 1 - own).
    """
    linked, spread = links.apply(cells), (covariance @ outer_products(markers.directions).mT).clamp_min(0).sqrt()
    signal = mean_curves(markers, z @ markers.directions.mT, spread)
    measured = linked.lower == linked.upper
    residuals = (linked.lower - signal).where(measured, 0)
    counts, sums, squares = (subjects.sums(each) for each in (measured.double(), residuals, residuals.square()))
    # The mean product of two residuals of one person, over the mean square.
    pairs = (sums.square() - squares).sum(1, keepdim=True) / (counts * (counts - 1)).sum(1, keepdim=True).clamp_min(1)
    own = (pairs * counts.sum(1, keepdim=True) / squares.sum(1, keepdim=True).clamp_min(NEGLIGIBLE)).clamp(0, 0.99)
    mean = signal + subjects.spread(sums * own / (counts * own + 1 - own))
    variance = markers.noise.mT + (markers.curves().at(z @ markers.directions.mT)[1] * spread).square()
    return links.inverse(
        torch.where(measured, linked.lower, truncated_normal(mean, variance, linked.lower, linked.upper).mean)
    )
