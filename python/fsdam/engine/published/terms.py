"""The terms of the recipe's loss, each with its derivatives.

Each gives its value, (B,), and a derivative in what it was given, and adds to `gradient` its derivative in the
decoder's weights. d_x is d loss / d x. The decoder is f(u) = h @ w_out + b_out, with hidden units h = tanh(a) and
activations a = u @ w_in + b_in. The new score is the last of the scores u. These steps run 10,000 times for each
component, so they work in place.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.autoencoder.networks import Network, unit_slopes


def covariance_penalty(score: Tensor, deviations: Tensor, tau: float) -> tuple[Tensor, Tensor]:
    """tau sum_l |cov(score, earlier score l)|, and d_score. `deviations` are the earlier scores', weighted."""
    covariances = torch.bmm(deviations.mT, score)
    d_covariances = covariances.sign().mul_(tau)
    return covariances.mul_(d_covariances).sum((1, 2)), torch.bmm(deviations, d_covariances)


def squared_error(
    decoder: Network, gradient: Network, scores: Tensor, hidden: Tensor, y: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """sum_ij weights_i (f_j(u_i) - y_ij)^2 / 2, and d_activations."""
    residuals = decoder.output(scores, hidden).sub_(y)
    d_fitted = residuals * weights
    error = residuals.mul_(d_fitted).sum((1, 2)).mul_(0.5)
    return error, decoder.backward(scores, hidden, d_fitted, gradient)


def slope_penalty(
    decoder: Network, gradient: Network, scores: Tensor, hidden: Tensor, weights: Tensor | float
) -> tuple[Tensor, Tensor]:
    """sum_ij weights_i max(-slope_ij, 0), where slope_ij = d f_j / d score at point i; and d_activations."""
    # slopes = (1 - h^2) @ paths, where paths[l, j] leads from the score through unit l to variable j.
    w_score = decoder.w_in[:, -1, :, None]
    paths, tangents = w_score * decoder.w_out, unit_slopes(hidden)
    # d_slope_ij = -weights_i where that slope is negative, and 0 elsewhere.
    d_slopes = torch.bmm(tangents, paths).clamp_max_(0).sign_().mul_(weights)
    d_paths = torch.bmm(tangents.mT, d_slopes)
    gradient.w_out.addcmul_(d_paths, w_score)
    gradient.w_in[:, -1].add_((d_paths * decoder.w_out).sum(2))
    # d (1 - h^2) / d h = -2 h
    d_hidden = torch.bmm(d_slopes, -2 * paths.mT).mul_(hidden)
    # The penalty is homogeneous in the paths, so it is their inner product with d_paths.
    return d_paths.mul_(paths).sum((1, 2)), gradient.add_first_layer(scores, hidden, d_hidden)


def difference_penalty(decoder: Network, gradient: Network, scores: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """weight sum_ij max(f_j(u_i) - f_j(u_i+1), 0) over rows in the order of the score, and d_activations."""
    hidden = decoder.hidden(scores)
    falls = decoder.output(scores, hidden).diff(dim=1).clamp_max_(0)
    d_falls = falls.sign().mul_(weight)
    # Each row ends one difference and starts the next.
    d_fitted = pad(d_falls, (0, 0, 1, 0)).sub_(pad(d_falls, (0, 0, 0, 1)))
    return falls.mul_(d_falls).sum((1, 2)), decoder.backward(scores, hidden, d_fitted, gradient)
