"""The networks that training starts from."""

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.autoencoder.networks import Network, tanh_units
from fsdam.engine.numerics.regression import solve
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.starts import Starts


def ridge_network(sample: Sample, x: Tensor, y: Tensor, k: int, starts: Starts, purpose: tuple[int, int]) -> Network:
    """A network from x to y: random units spread over the data, and ridge regression on them."""
    d = x.shape[2]

    def draw(rng: np.random.Generator) -> np.ndarray:
        return np.vstack([rng.standard_normal((d, k)), (np.arange(k) + 0.5) / k])

    directions, positions = starts.draw(purpose, draw, x.device).split([d, 1], 1)
    if d == 1:  # a row of knots, as steep as they are close
        directions = torch.ones_like(directions)
    low, high = (x @ directions).aminmax(dim=1, keepdim=True)
    slopes = min(k ** (1 / d) + 2, 12) / (high - low).clamp_min(1e-6)
    w_in, b_in = directions * slopes, -low.lerp(high, positions) * slopes
    design = torch.cat([tanh_units(x, w_in, b_in), torch.ones_like(sample.weights), x], 2)
    weighted = (design * sample.weights).mT
    gram = weighted @ design
    gram.diagonal(dim1=1, dim2=2).add_(1e-3)
    return Network(w_in, b_in, *solve(gram, weighted @ y).split([k, 1, d], 1))
