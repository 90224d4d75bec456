"""The networks' derivatives, against finite differences."""

import pytest
import torch
from gradients import N, P, network
from helpers import randn

from fsdam.engine.autoencoder.networks import Autoencoder, Stage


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
