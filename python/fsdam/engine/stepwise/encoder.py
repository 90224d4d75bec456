"""The monotone method's encoder: linear at first, then bent to follow the decoder's curve."""

import torch
from torch import Tensor

from fsdam.engine.autoencoder.networks import Network, tanh_units
from fsdam.engine.numerics.regression import Equations, regress_out, signed_ridge
from fsdam.engine.numerics.sample import Sample

from .decoder import design_of

DAMPING = 0.1
RIDGE = 3.0
LINEAR_FLOOR = 0.1  # of the linear score always stays, so that scores keep rising beyond the data


def linear_encoder(axis: Tensor, k: int) -> Network:
    """The score y @ axis, with k idle units."""
    members, p, _ = axis.shape
    zeros = axis.new_zeros
    return Network(zeros(members, p, k), zeros(members, 1, k), zeros(members, k, 1), zeros(members, 1, 1), axis)


def decorrelate(encoder: Network, raw: Tensor, earlier: Tensor, weights: Tensor) -> tuple[Network, Tensor, Tensor]:
    """Make an encoder's scores `raw` centred, of unit variance and uncorrelated with `earlier`.

    Returns the rescaled encoder, the coefficients of the earlier codes, and all the codes.
    """
    # The second pass removes what rounding left of a nearly dependent score.
    slopes, left = regress_out(raw, earlier, weights)
    more, left = regress_out(left, earlier, weights)
    slopes = slopes + more
    variance = weights.mT @ left.square() / (1 - weights.mT @ weights)
    scale = variance.clamp_min(1e-20).rsqrt()
    return encoder.then(scale, -slopes[:, :1]), -slopes[:, 1:] * scale, torch.cat([earlier, left * scale], 2)


def bend(sample: Sample, codes: Tensor, decoder: Network, k: int, focus: Tensor) -> Network:
    """An encoder whose scores come closer to each row's nearest point on the decoder's curve.

    Unit i asks whether a row lies past the plane that cuts the curve squarely at the decoder's i-th
    knot. The units count with positive weights, so a row further along never scores lower. Those
    weights are a regression on one Gauss-Newton step of each row's code. `focus` (B, 1, p) is how
    much each variable counts in the distance.
    """
    hidden = decoder.hidden(codes)
    tangents = sample.mask(decoder.slopes(hidden))
    axis = (sample.mean(tangents) * focus).mT
    pull = decoder.output(codes, hidden).sub_(sample.y).mul_(tangents) @ -focus.mT
    curvature = tangents.square_() @ focus.mT
    curvature = curvature + DAMPING * sample.mean(curvature) + 1e-100
    step = pull / curvature

    steepness = decoder.w_in[:, -1:, -k:].mT
    knots = torch.nn.functional.pad(-decoder.b_in[..., -k:].mT / steepness, (codes.shape[2] - 1, 0))
    at_knots = decoder.hidden(knots)
    tangent = decoder.slopes(at_knots)
    length = (tangent.square() * focus).sum(2, keepdim=True)
    normals = tangent * focus * steepness / (length + DAMPING * length.mean(1, keepdim=True) + 1e-100)
    w_in, b_in = normals.mT, -(normals * decoder.output(knots, at_knots)).sum(2)[:, None]

    axis = axis / sample.mean((sample.y @ axis).square()).sqrt().clamp_min(1e-100)
    linear = sample.y @ axis
    design = design_of(codes[..., :-1], tanh_units(sample.y, w_in, b_in), linear)
    weighted = (design * (sample.weights * curvature / sample.mean(curvature))).mT
    gram, m = weighted @ design, codes.shape[2]
    gram.diagonal(dim1=1, dim2=2)[:, m:-1] += RIDGE / sample.size[:, 0]
    cross = weighted @ (codes[..., -1:] + step - LINEAR_FLOOR * linear)
    weights, _ = signed_ridge(Equations(gram, cross), m, torch.ones_like(sample.size))
    return Network(w_in, b_in, weights[:, m:-1], weights[:, :1], axis * (weights[:, -1:] + LINEAR_FLOOR))
