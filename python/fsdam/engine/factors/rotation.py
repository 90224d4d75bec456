"""The factors that are reported: a rotation of z, which changes neither the fit nor any curve."""

from itertools import combinations

import torch
from torch import Tensor

from fsdam.engine.numerics.lowrank import sign_of
from fsdam.engine.numerics.solvers import lbfgs_

from .markers import Markers

WEAK = 0.1  # Kaiser's normalisation would give a marker with less communality, mostly noise, a full say


def rotate(markers: Markers, rotation: str, weights: Tensor) -> Tensor:
    """Axes (B, m, m), each of length 1: the factors are z @ axes, and their correlations axes' axes.

    Factors come in order of the variance that they explain, and each is turned so that the markers that rise with
    it outweigh, in squared loadings, those that fall. `weights` (B, p, 1) are the markers' in the criterion.
    """
    loadings = markers.loadings()
    # Unrotated, loadings' uniquenesses^-1 loadings is diagonal, as in factanal.
    axes = torch.linalg.eigh(loadings.mT @ (loadings / markers.uniquenesses())).eigenvectors
    if rotation != "none":
        axes = axes @ varimax(loadings @ axes, weights)
    if rotation == "oblimin":
        axes = axes @ quartimin(loadings @ axes * weights**0.25)  # the criterion is of fourth powers
    rotated = pattern(loadings, axes)
    explained = (rotated * (loadings @ axes)).sum(1, keepdim=True)
    axes = axes * sign_of((rotated * rotated.abs()).sum(1, keepdim=True))
    return axes.take_along_dim(explained.argsort(dim=2, descending=True), 2)


def pattern(loadings: Tensor, axes: Tensor) -> Tensor:
    """The loadings on the factors z @ axes, from those on z."""
    return torch.linalg.solve(axes, loadings.mT).mT


def varimax(loadings: Tensor, weights: Tensor, sweeps: int = 100) -> Tensor:
    """The orthogonal axes that maximise the variance of the squared, normalised loadings.

    Each pair of columns x, y is turned in turn by its best angle, arg(sum (w - mean w)^2) / 4 with w = (x + iy)^2.
    """
    members, p, m = loadings.shape
    identity = torch.eye(m, dtype=loadings.dtype, device=loadings.device).expand(members, m, m)
    normalised = loadings * loadings.square().sum(2, keepdim=True).clamp_min(WEAK).rsqrt()
    columns = list(torch.cat([normalised, identity], 1).unbind(2))
    shares = weights[..., 0] / weights.sum(1)
    for _ in range(sweeps):
        turned = False
        for j, k in combinations(range(m), 2):
            plane = torch.complex(columns[j], columns[k])
            w = plane[:, :p].square()
            angle = (shares * (w - (shares * w).sum(1, keepdim=True)).square()).sum(1, keepdim=True).angle() / 4
            if (matters := angle.abs() > 1e-7).any():
                plane = plane * (-1j * angle * matters).exp()
                columns[j], columns[k], turned = plane.real, plane.imag, True
        if not turned:
            break
    return torch.stack(columns, 2)[:, p:]


def quartimin(loadings: Tensor) -> Tensor:
    """Direct oblimin with gamma = 0: the axes that minimise the sum of pattern_jk^2 pattern_jl^2 over k != l."""
    members, p, m = loadings.shape
    free = torch.eye(m, dtype=loadings.dtype, device=loadings.device).flatten().repeat(members, 1)
    gradient, columns = torch.empty_like(free), free.view(members, m, m)

    def criterion() -> Tensor:
        lengths = columns.norm(dim=1, keepdim=True)
        axes = columns / lengths
        inverse = torch.linalg.inv_ex(axes).inverse  # a singular trial gives no number, and is refused
        rotated = loadings @ inverse.mT
        squares = rotated.square()
        others = squares.sum(2, keepdim=True) - squares
        by_axes = -(rotated.mT @ (rotated * others) @ inverse).mT / p
        gradient.copy_(((by_axes - axes * (axes * by_axes).sum(1, keepdim=True)) / lengths).flatten(1))
        return (squares * others).sum((1, 2)) / (4 * p)

    lbfgs_(criterion, free, gradient, 1000, 1e-10, lambda: None)
    return columns / columns.norm(dim=1, keepdim=True)
