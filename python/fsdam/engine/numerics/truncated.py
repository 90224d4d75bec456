"""What a normal variable is once it is known to lie in an interval."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

FAR = 30.0  # standard deviations; a tail's mass is still a float64 there, and beyond it a cell sits at its limit


class Truncated(NamedTuple):
    mean: Tensor
    variance: Tensor
    log_mass: Tensor  # the log of the interval's probability


def truncated_normal(mean: Tensor, variance: Tensor, lower: Tensor, upper: Tensor) -> Truncated:
    """N(mean, variance) given lower < y < upper. In standard units, with Z = Phi(b) - Phi(a):

    E = (phi(a) - phi(b)) / Z,    Var = 1 + (a phi(a) - b phi(b)) / Z - E^2
    """
    sd = variance.sqrt()
    a, b, side = _in_lower_tail(mean, sd, lower, upper)
    beyond = b.clamp_max(0).square_().sub_(FAR**2).clamp_min_(0)
    a, b = _within_reach_(a, b)
    mass, shift = _distribution(b), _density(b).neg_()
    tilt = shift * b
    if (a > -FAR - 5).any():  # a censored cell has no other end
        mass, at_a = mass.sub_(_distribution(a)), _density(a)
        shift, tilt = shift.add_(at_a), tilt.addcmul_(a, at_a)
    shift /= mass
    share = tilt.div_(mass).addcmul_(shift, shift, value=-1).add_(1).clamp_(1e-4, 1)
    inside = torch.addcmul(mean, side.mul_(sd), shift).clamp_(lower, upper)
    return Truncated(inside, share.mul_(variance), mass.log_().sub_(beyond, alpha=0.5))


def truncated_quantile(z: Tensor, mean: Tensor, variance: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    """The quantile of the same distribution at the level Phi(z)."""
    sd = variance.sqrt()
    a, b, side = _in_lower_tail(mean, sd, lower, upper)
    below_a, below_b = map(_distribution, _within_reach_(a, b))
    return (mean + side * sd * torch.special.ndtri(below_a.lerp(below_b, _distribution(side * z)))).clamp(lower, upper)


def _in_lower_tail(mean: Tensor, sd: Tensor, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Standardised ends, mirrored so that Phi keeps its precision, and -1 where they were."""
    below, above = torch.broadcast_tensors((lower - mean) / sd, (mean - upper) / sd)
    side = (below > above).to(sd.dtype).mul_(-2).add_(1)
    return below.minimum(above), below.maximum(above).neg_(), side


def _within_reach_(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    b.clamp_(-FAR, FAR)
    return a.clamp_min_(-FAR - 5).clamp_max_(b - 1e-4), b


def _distribution(z: Tensor) -> Tensor:
    return (z * -math.sqrt(0.5)).erfc_().div_(2)


def _density(z: Tensor) -> Tensor:
    return z.square().div_(-2).exp_().div_(math.sqrt(2 * math.pi))
