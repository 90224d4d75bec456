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
    ends, side = _in_lower_tail(mean, sd, lower, upper)
    below_a, below_b = _distribution(ends)
    mass = below_b - below_a
    a, b = ends
    at_a, at_b = (ends.square() / -2).exp() / (mass * math.sqrt(2 * math.pi))
    shift = at_a - at_b
    share = (1 + a * at_a - b * at_b - shift.square()).clamp(1e-4, 1)
    inside = (mean + side * sd * shift).clamp(lower, upper)
    beyond = ((mean.clamp(lower, upper) - mean).square() / variance - FAR**2).clamp_min(0)
    return Truncated(inside, share * variance, mass.log() - beyond / 2)


def truncated_quantile(z: Tensor, mean: Tensor, variance: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    """The quantile of the same distribution at the level Phi(z)."""
    sd = variance.sqrt()
    ends, side = _in_lower_tail(mean, sd, lower, upper)
    below_a, below_b = _distribution(ends)
    return (mean + side * sd * torch.special.ndtri(below_a.lerp(below_b, _distribution(side * z)))).clamp(lower, upper)


def _in_lower_tail(mean: Tensor, sd: Tensor, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
    """Standardised ends (2, ...), mirrored so that Phi keeps its precision, and -1 where they were."""
    a, b = (lower - mean) / sd, (upper - mean) / sd
    side = 1 - 2 * (a > -b).to(a.dtype)
    a, b = a.minimum(-b), b.minimum(-a).clamp(-FAR, FAR)
    return torch.stack([a.clamp_min(-FAR - 5).minimum(b - 1e-4), b]), side


def _distribution(z: Tensor) -> Tensor:
    return torch.erfc(z * -math.sqrt(0.5)) / 2
