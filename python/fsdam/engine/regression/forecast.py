"""A row's unknown cells, from its factors and its subject's own level in each marker.

What the factors leave of a marker is partly the person's own, and drifts. In units of that residual's variance, two of
a person's residuals have the covariance  own exp(-rate |t - t'|).  Each marker gets the pair that best predicts its
residuals from the earlier ones.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from fsdam.engine.factors.markers import Links, Markers
from fsdam.engine.factors.scoring import mean_curves
from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.numerics.lowrank import outer_products
from fsdam.engine.numerics.truncated import truncated_normal

OWN, RATES = (0.01, 0.25, 0.5, 0.75, 0.9), (0, 0.25, 1)  # a rate is for a standard deviation of time


def forecast(
    markers: Markers, links: Links, z: Tensor, covariance: Tensor, cells: Intervals, subjects: Tensor, time: Tensor
) -> Tensor:
    """Each cell's expectation on its link's scale, within its bounds, as a working value. For one table."""
    linked, indices = links.apply(cells), z @ markers.directions.mT
    spread = (covariance @ outer_products(markers.directions).mT).clamp_min(0).sqrt()
    signal, measured = mean_curves(markers, indices, spread), linked.lower == linked.upper
    mean = signal + own_levels((linked.lower - signal).where(measured, torch.nan)[0], subjects, time)
    variance = markers.noise.mT + (markers.curves().at(indices)[1] * spread).square()
    expected = truncated_normal(mean, variance, linked.lower, linked.upper).mean
    return links.inverse(torch.where(measured, linked.lower, expected))


def own_levels(residuals: Tensor, subjects: Tensor, time: Tensor) -> Tensor:
    """Of each cell (n, p), from the same subject's residuals before it and after it."""
    order = time.argsort(stable=True)
    forwards, backwards = _visits(subjects, order), _visits(subjects, order.flip(0))
    pairs = torch.cartesian_prod(time.new_tensor(OWN), time.new_tensor(RATES))
    errors = [(residuals - _filter(residuals, forwards, time, *pair)[0]).square().nansum(0) for pair in pairs]
    own, rate = pairs[torch.stack(errors).argmin(0)].T
    (before, a), (after, b) = (_filter(residuals, each, time, own, rate) for each in (forwards, backwards))
    return (before / a + after / b) / (1 / a + 1 / b - 1 / own)


def _visits(subjects: Tensor, order: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The rows of everybody's second visit and those of their first; then of the third and the second; and so on."""
    order = order[subjects[order].argsort(stable=True)]
    visit = torch.arange(len(order)) - torch.searchsorted(subjects[order], subjects[order])
    return [(order[places], order[places - 1]) for places in visit.argsort().split(visit.bincount().tolist())[1:]]


def _filter(
    residuals: Tensor, visits: Sequence[tuple[Tensor, Tensor]], time: Tensor, own: Tensor, rate: Tensor
) -> tuple[Tensor, Tensor]:
    """Kalman's: the mean and variance of each cell's own level, given the earlier visits."""
    mean, variance = torch.zeros_like(residuals), own * torch.ones_like(residuals)
    for rows, last in visits:
        gain = variance[last] / (variance[last] + 1 - own) * ~residuals[last].isnan()
        kept = (-rate * (time[rows] - time[last]).abs()[:, None]).exp()
        mean[rows] = kept * (mean[last] + gain * (residuals[last] - mean[last]).nan_to_num())
        variance[rows] = own + kept.square() * (variance[last] * (1 - gain) - own)
    return mean, variance
