"""The free-form gradient, against autograd."""

import pytest
import torch
from gradients import N, P, assert_matches, forward, network
from helpers import randn

from fsdam.engine.autoencoder.networks import flatten, views
from fsdam.engine.freeform.loss import EXACT, RidgedError
from fsdam.engine.numerics.sample import Sample


@pytest.mark.parametrize("widths", [range(3, 4), range(1, 4)])
def test_freeform_loss_with_weights_and_gaps(widths):
    sample = Sample(randn(1, N, P), randn(1, N, P, seed=1) > -1, randn(1, N, 1, seed=2).softmax(1))
    nets = [network(P, 3, True, 10), network(3, P, True, 20)]
    x = flatten(nets).requires_grad_()
    encoder, decoder = views(x, nets)
    codes, cells = forward(encoder, sample.y), sample.weights * sample.seen
    errors = [((forward(decoder, codes * (torch.arange(3) < j)) - sample.y).square() * cells).sum() for j in widths]
    gradient = torch.zeros_like(x)
    objective = RidgedError(sample, torch.tensor(0.05), widths, x.detach(), gradient, nets)
    loss = (sum(errors) / len(errors) / cells.sum() + EXACT).log() + (objective.prices * x.square()).sum()
    assert objective.prices.max() > 0
    assert_matches(objective, gradient, loss, x)
