"""The monotone method's encoder: linear at first, then bent to follow the decoder's curve."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.autoencoder.networks import Network, tanh_units
from fsdam.engine.numerics.regression import NEGLIGIBLE, Equations, signed_ridge
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.solvers import TINY

from .constants import DAMPING, ENCODER_RIDGE, LINEAR_SHARE, SCORE_NOISE, SLIGHT_LOADING
from .decoder import Decoded
from .earlier import Earlier, Encoding
from .units import Layout


def linear_encoder(axis: Tensor, k: int) -> Network:
    """The score y @ axis, with k idle units."""
    members, p, _ = axis.shape
    zeros = axis.new_zeros
    return Network(zeros(members, p, k), zeros(members, 1, k), zeros(members, k, 1), zeros(members, 1, 1), axis)


def precisions(linear: Encoding, errors: Tensor, variances: Tensor, shares: Tensor) -> Tensor:
    """How much each variable counts in the encoder, (B, 1, p): the inverse of its share of noise.

    Its error e_j understates that noise where the score is made of few variables, which then explain
    themselves. So the score's own noise is added:  1 / (e_j / v_j + SCORE_NOISE sum_i a_i^2 v_i).
    `shares` are the squared correlations of the score with what was left of each variable. One that is
    slight counts for little, or the score would take in a part of other latents.
    """
    own_noise = SCORE_NOISE * variances @ linear.encoder.linear.square()
    precision = 1 / (errors / variances.clamp_min(TINY) + own_noise + NEGLIGIBLE)
    precision = precision * (shares + NEGLIGIBLE) / (shares + SLIGHT_LOADING**2)
    return precision / precision.mean(2, keepdim=True)


def bend(sample: Sample, earlier: Earlier, score: Tensor, decoded: Decoded, layout: Layout, metric: Tensor) -> Network:
    """An encoder whose scores come closer to each row's nearest point on the decoder's curve g.

    Distance is sum_j v_j (y_j - g_j)^2, with v = `metric` (B, 1, p). The encoder is a regression of one
    Gauss-Newton step of each row's score on the linear score and on a unit for each knot, all with positive weights,
    so that a row further along the curve never scores lower.
    """
    k, moving, root = layout.n_knots, slice(layout.n_free, None), metric.sqrt()
    # The tangents sqrt(v_j) g_j' come from the units that move with the score.
    decoder = decoded.decoder.of_units(moving)
    decoder = decoder._replace(w_out=decoder.w_out * root, linear=decoder.linear * root)
    curvature, step = torch.empty_like(score), torch.empty_like(score)

    def mean_tangent(rows: slice, block: Sample) -> Tensor:
        """And step = sum_j v_j g_j' (y_j - g_j) / curvature, where curvature = sum_j v_j g_j'^2."""
        tangents = block.mask_(decoder.slopes(decoded.hidden[:, rows, moving]))
        curvature[:, rows], mean = tangents.norm(dim=2, keepdim=True).square_(), block.mean(tangents)
        step[:, rows] = tangents.mul_(decoded.residuals[:, rows]) @ root.mT
        return mean

    # The linear score follows the mean tangent: axis_j = v_j mean(g_j').
    axis = (sample.total(mean_tangent) * root).mT
    curvature = _damped(curvature, sample.weights)
    step /= curvature

    linear = sample.y @ axis
    spread = sample.mean(linear.square()).sqrt().clamp_min(TINY**0.5)
    axis, linear = axis / spread, linear / spread

    # A row's step is known to within 1 / curvature, which makes that its weight in the regression.
    w_in, b_in = _cutting_planes(decoded.decoder, k, metric)
    design = torch.cat([earlier.design, tanh_units(sample.y, w_in, b_in), linear], 2)
    weighted = (design * (sample.weights * curvature / sample.mean(curvature))).mT
    m = earlier.design.shape[2]
    ridge = torch.diag_embed(pad((ENCODER_RIDGE / sample.size[:, 0]).expand(-1, k), (m, 1)))
    equations = Equations(weighted @ design + ridge, weighted @ (score + step - LINEAR_SHARE * linear))
    intercept, _, on_units, on_linear = signed_ridge(equations, m, torch.ones_like(spread))[0].split(
        [1, m - 1, k, 1], 1
    )
    return Network(w_in, b_in, on_units, intercept, axis * (on_linear + LINEAR_SHARE))


def _cutting_planes(decoder: Network, k: int, metric: Tensor) -> tuple[Tensor, Tensor]:
    """Units that ask whether a row lies past the plane that cuts the curve squarely at each of its k knots.

    At knot t, of steepness s:  tanh(s sum_j v_j g_j'(t) (y_j - g_j(t)) / sum_j v_j g_j'(t)^2).
    """
    steepness = decoder.w_in[:, -1:, -k:].mT
    knots = pad(-decoder.b_in[..., -k:].mT / steepness, (decoder.w_in.shape[1] - 1, 0))
    hidden = decoder.hidden(knots)
    points, tangents = decoder.output(knots, hidden), decoder.slopes(hidden)
    curvature = _damped(tangents.square() @ metric.mT, torch.full_like(steepness, 1 / k))
    normals = tangents * metric * (steepness / curvature)
    return normals.mT, -(normals * points).sum(2)[:, None]


def _damped(curvature: Tensor, weights: Tensor) -> Tensor:
    return curvature + DAMPING * (weights.mT @ curvature) + TINY**0.5
