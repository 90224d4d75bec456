"""The recipe's gradient, against autograd on the loss as the paper writes it."""

import pytest
import torch
from gradients import K, N, P, assert_matches, forward, network, slopes
from helpers import randn

from fsdam.engine.autoencoder.networks import flatten, views
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.published import loss as published
from fsdam.engine.published.loss import PenalisedError
from fsdam.engine.published.recipe import Recipe


@pytest.mark.parametrize("constraint", ["grid", "observed", "differences", "none"])
@pytest.mark.parametrize("n_earlier", [0, 2])
@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize("block", [2 * N, 5])
def test_published_loss(constraint, n_earlier, summed, block, monkeypatch):
    monkeypatch.setattr(published, "blocks", lambda n, *_: [slice(i, i + block) for i in range(0, n, block)])
    y, earlier = randn(1, N, P), randn(1, N, n_earlier, seed=1)
    nets = [network(P, 1, False, 10), network(n_earlier + 1, P, False, 20)]
    x = flatten(nets).requires_grad_()
    encoder, decoder = views(x, nets)
    code = forward(encoder, y)
    codes = torch.cat([earlier, code], 2)
    fitted = forward(decoder, codes)
    grid = torch.linspace(code.min().item(), code.max().item(), 2 * N, dtype=torch.float64)[None, :, None]
    on_grid = slopes(decoder, torch.cat([earlier.median(1, keepdim=True).values.expand(-1, 2 * N, -1), grid], 2))
    penalised = {
        "grid": [(3, slopes(decoder, codes)), (7, on_grid)] if n_earlier else [(3, on_grid)],
        "observed": [(3, slopes(decoder, codes))],
        "differences": [(3, fitted[:, code.flatten().argsort()].diff(dim=1))],
        "none": [],
    }[constraint]
    loss = (fitted - y).square().mean() + 2 * ((code - code.mean()) * earlier).mean(1).abs().sum()
    for tau, values in penalised:
        assert (values < 0).any()
        loss = loss + tau * ((-values).relu().sum() if summed else (-values).relu().mean())

    recipe, gradient = Recipe(False, constraint, K, 1, 3, 2, 7, summed, False), torch.zeros_like(x)
    sample = Sample(y, None, torch.full((1, N, 1), 1 / N, dtype=torch.float64))
    assert_matches(PenalisedError(recipe, sample, earlier, x.detach(), gradient, nets), gradient, loss, x)
