"""The hand-derived gradients, against autograd on the losses as the papers write them."""

import pytest
import torch
from helpers import randn

from fsdam.engine.autoencoder.networks import Autoencoder, Network, Stage, flatten, views
from fsdam.engine.freeform.method import EXACT, RidgedError
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.published import loss as published
from fsdam.engine.published.loss import PenalisedError
from fsdam.engine.published.recipe import Recipe

N, P, K = 11, 4, 5


def network(d, o, linear, seed):
    shapes = (d, K), (1, K), (K, o), (1, o), (d * linear, o)
    return Network(*(0.5 * randn(1, *shape, seed=seed + i) for i, shape in enumerate(shapes)))


def forward(net, x):
    out = torch.tanh(x @ net.w_in + net.b_in) @ net.w_out + net.b_out
    return out + x @ net.linear if net.linear.numel() else out


def slopes(net, points):
    return torch.func.jvp(
        lambda at: forward(net, at), (points,), (torch.eye(points.shape[2])[-1].expand_as(points).double(),)
    )[1]


def assert_matches(objective, gradient, loss, x):
    torch.testing.assert_close(objective()[0], loss.detach())
    torch.testing.assert_close(gradient, torch.autograd.grad(loss, x)[0])


@pytest.mark.parametrize("constraint", ["grid", "observed", "differences", "none"])
@pytest.mark.parametrize("n_earlier", [0, 2])
@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize("block", [2 * N, 5])
def test_published_loss(constraint, n_earlier, summed, block, monkeypatch):
    monkeypatch.setattr(published, "row_blocks", lambda n, *_: (slice(i, i + block) for i in range(0, n, block)))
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


@pytest.mark.parametrize("sequential", [False, True])
def test_jacobian_of_the_reconstruction(sequential):
    stages = tuple(Stage(network(P, 1, True, j), randn(1, j, 1), network(j + 1, P, True, 9 * j)) for j in range(3))
    chain, codes, step = Autoencoder(stages, sequential), randn(1, N, 3), 1e-6 * torch.eye(3, dtype=torch.float64)
    numeric = torch.stack([chain.decode(codes + move) - chain.decode(codes - move) for move in step], 2) / 2e-6
    torch.testing.assert_close(chain.jacobian(codes), numeric)


@pytest.mark.parametrize("sequential", [False, True])
def test_gradients_of_the_codes(sequential):
    stages = tuple(Stage(network(P, 1, True, j), randn(1, j, 1), network(j + 1, P, True, 9 * j)) for j in range(3))
    chain, y, step = Autoencoder(stages, sequential), randn(1, N, P), 1e-6 * torch.eye(P, dtype=torch.float64)
    numeric = torch.stack([chain.encode(y + move) - chain.encode(y - move) for move in step], 3) / 2e-6
    torch.testing.assert_close(chain.gradients(y), numeric, atol=1e-6, rtol=1e-6)
