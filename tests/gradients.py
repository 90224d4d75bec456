"""Small networks, and the comparison of a hand-derived gradient with autograd's."""

import torch
from helpers import randn

from fsdam.engine.autoencoder.networks import Network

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
