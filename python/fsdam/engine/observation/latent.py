"""The Gaussian posterior of each row's latents, when every cell is a noisy reading of one index of them.

With u ~ N(0, I) and index s_j = loadings_j . u, let cell j contribute exp(shift_j s_j - precision_j s_j^2 / 2).
A measured cell y with noise variance v has precision 1 / v and shift y / v; a gap has 0 and 0. Then

    covariance = (I + sum_j precision_j loadings_j loadings_j')^-1,    mean = covariance sum_j shift_j loadings_j

Each sum is one matrix product for all rows, so the cost is linear in the markers.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Latents(NamedTuple):
    mean: Tensor  # (B, n, q)
    covariance: Tensor  # (B, n, q, q)


def latents(information: Tensor, pull: Tensor) -> Latents:
    """From those two sums, (B, n, q, q) and (B, n, q). It takes over the first."""
    information.diagonal(dim1=2, dim2=3).add_(1)
    covariance = torch.linalg.inv(information)
    return Latents((covariance * pull[:, :, None]).sum(3), covariance)


def outer_products(vectors: Tensor) -> Tensor:
    """v v' of each row, flattened: (B, n, q) -> (B, n, q^2)."""
    return (vectors[..., None] * vectors[:, :, None]).flatten(2)
