"""Where the search for a monotone component begins: the variables' directions and a linear axis."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fsdam.engine.numerics.pca import leading_axes, sign_of
from fsdam.engine.numerics.ranks import Ordering
from fsdam.engine.numerics.sample import Sample

TREE_VARIABLES = 256
TREE_ROWS = 2048
RIVAL = 0.45  # axes with this share of the largest variance are rotated together
WORTH_CLIMBING = 1.1  # a simple axis yields only to one that explains this much more
CLIMB = 12


def orientation(sample: Sample, seed: int) -> Tensor:
    """A sign for each variable under which the strongest rank correlations are positive, (B, p, 1).

    Prim's maximum spanning tree on |Spearman|. In wide data a subset of the variables, evenly spaced
    in precedence, forms the tree, and each of the others follows its closest member.
    """
    sample = sample.thinned(TREE_ROWS, seed)
    scores = Ordering.of(sample.y.mT).unit_ranks(sample.weights.mT)
    members = sample.precedence.mT.argsort(1)[:, :: -(-scores.shape[1] // TREE_VARIABLES)]
    links = scores @ scores.take_along_dim(members, 1).mT
    among = links.take_along_dim(members, 1)
    signs, offer = torch.zeros_like(among[:, :1]), torch.full_like(among[:, :1], 1e-12)
    for _ in range(among.shape[1]):
        joins = offer.abs().masked_fill_(signs != 0, -1).argmax(2, keepdim=True)
        sign = offer.gather(2, joins).sign_()
        signs.scatter_(2, joins, sign)
        new = among.take_along_dim(joins, 1) * sign
        offer = new.where(new.abs() > offer.abs(), offer)
    oriented = links * signs
    return sign_of(oriented.gather(2, oriented.abs().argmax(2, keepdim=True)))


def leading_axis(rows: Tensor) -> Tensor:
    """The first principal axis of weighted residuals, (B, p, 1)."""
    return leading_axes(rows, 8)[..., :1]


def consistent_axis(rows: Tensor, signs: Tensor, enforced: Tensor) -> Tensor:
    """An axis of the weighted residuals whose weights agree with `signs`, (B, p, 1).

    `signs` is 0 where either sign will do. An `enforced` variable cannot turn round in the decoder,
    so it gains nothing from an axis that it runs against.
    """
    loadings = leading_axes(rows, 16)
    variances = rows.square().sum(1)[..., None]
    rest = (variances - loadings.square().sum(2, keepdim=True)).clamp_min(0)

    def agreeing(axes: Tensor, signs: Tensor) -> Tensor:
        return axes.masked_fill(axes * signs < 0, 0)

    def covariance(axes: Tensor) -> Tensor:
        return torch.baddbmm(rest * axes, loadings, loadings.mT @ axes)

    def assess(axes: Tensor) -> tuple[Tensor, Tensor]:
        """The variance that regression on unit axes explains, and its relative gradient."""
        image = covariance(axes)
        useful = agreeing(image, limits)
        variance = (axes * image).sum(1, keepdim=True).add_(floor)
        gain = useful.square().sum(1, keepdim=True) / variance
        return gain, (covariance(useful) / (gain + floor) - image) / variance

    limits, floor = signs * enforced, 1e-6 * loadings[..., :1].square().sum(1, keepdim=True) + 1e-100
    simple = normalize(_simple_axes(loadings), dim=1, eps=1e-100)
    halves = agreeing(torch.cat([simple, -simple], 2), signs)
    real = halves.square().sum(1, keepdim=True) > 0.25  # a lesser half is only noise
    candidates = normalize(halves, dim=1, eps=1e-100)
    gain, best = (assess(candidates)[0] * real).max(2, keepdim=True)
    start = axis = candidates.take_along_dim(best, 2)
    # A projected ascent mends a poor axis: half of a contrast, or little more than one variable.
    # A whole cluster stays as it is, since climbing would blend latents that correlate by chance.
    halved = assess(simple)[0].amax(2, keepdim=True) > WORTH_CLIMBING * gain
    poor = halved | (gain < 2 * variances.amax(1, keepdim=True))
    if not poor.any():
        return start
    for _ in range(CLIMB):
        axis = normalize(agreeing(axis.add(assess(axis)[1], alpha=0.7), signs), dim=1)
    return axis.where(poor & (assess(axis)[0] > WORTH_CLIMBING * gain), start)


def _simple_axes(loadings: Tensor) -> Tensor:
    """Rotations of the leading axes that each load on few variables.

    Latents of equal strength leave the principal axes an arbitrary mixture. The quartimax fixed
    point, started from the variables that the axes describe best, separates them.
    """
    variances = loadings.square().sum(1, keepdim=True)
    basis = normalize(loadings, dim=1, eps=1e-100) * (variances >= RIVAL * variances[..., :1])
    described = basis.square().sum(2).topk(min(basis.shape[1], 64)).indices
    axes = basis @ basis.take_along_dim(described[..., None], 1).mT
    for _ in range(8):
        axes = basis @ (basis.mT @ normalize(axes, dim=1, eps=1e-100).pow(3))
    return axes
