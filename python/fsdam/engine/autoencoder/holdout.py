"""The error on cells that a fit has not seen, with each number of components."""

import torch
from torch import Tensor

from fsdam.engine.numerics.pca import leading_axes
from fsdam.engine.numerics.sample import Sample

from .networks import Autoencoder, Network, Stage
from .posterior import likeliest_codes
from .stages import Fit


def held_out_squares(fit: Fit, network: Autoencoder, held_out: Sample, counts: range) -> Tensor:
    """Weighted sums of squared errors on the seen cells of `held_out`, (B, len(counts), p).

    A cell is predicted through the row's likeliest codes given its other cells, and nothing else.
    """
    sample = fit.data.sample
    codes = sample.collect(lambda _, block: network.encode(block.y))

    def squares(m: int) -> Tensor:
        noise = sample.errors(lambda rows: network.decode(codes[:, rows, :m]))

        def term(rows: slice, block: Sample) -> Tensor:
            seen = block.mask(torch.ones_like(block.y))
            fitted = network.decode(likeliest_codes(network, block.y, seen, noise, codes[:, rows, :m]))
            hidden = held_out.rows(rows)
            return hidden.mean(hidden.residuals(fitted).square_())

        return sample.total(term)

    return torch.cat([squares(m) for m in counts], 1)


def linear_autoencoder(sample: Sample, m: int) -> Autoencoder:
    """PCA in the form of the other models, with scores of unit variance."""
    mean = sample.mean(sample.y)
    loadings = leading_axes((sample.y - mean) * sample.weights.sqrt(), m + 8)[..., :m]
    axes = loadings / loadings.square().sum(1, keepdim=True).clamp_min(1e-12)

    def linear(matrix: Tensor, offset: Tensor) -> Network:
        return Network(matrix[..., :0], offset[..., :0], matrix[:, :0], offset, matrix)

    encoders = (linear(axis, -mean @ axis) for axis in axes.split(1, 2))
    stages = (
        Stage(encoder, mean.new_zeros(len(mean), j, 1), linear(loadings[..., : j + 1].mT, mean))
        for j, encoder in enumerate(encoders)
    )
    return Autoencoder(tuple(stages), sequential=False)
