"""The networks' derivatives, against finite differences."""

import pytest
import torch
from gradients import N, P, network
from helpers import randn

from fsdam.engine.autoencoder.networks import Autoencoder, Lines, Stage

STAGES = tuple(Stage(network(P, 1, True, j), randn(1, j, 1), network(j + 1, P, True, 9 * j)) for j in range(3))
LINES = Lines(randn(1, P, 2), randn(1, 3, 2, seed=1), randn(1, 1, 2, seed=2), randn(1, 2, P, seed=3))
every_chain = pytest.mark.parametrize(
    "chain", [Autoencoder(STAGES, False), Autoencoder(STAGES, True), Autoencoder(STAGES, False, LINES)]
)


@every_chain
def test_jacobian_of_the_reconstruction(chain):
    codes, step = randn(1, N, chain.n_components), 1e-6 * torch.eye(chain.n_components, dtype=torch.float64)
    numeric = torch.stack([chain.decode(codes + move) - chain.decode(codes - move) for move in step], 2) / 2e-6
    torch.testing.assert_close(chain.jacobian(codes), numeric)


@every_chain
def test_gradients_of_the_codes(chain):
    y, step = randn(1, N, P), 1e-6 * torch.eye(P, dtype=torch.float64)
    numeric = torch.stack([chain.encode(y + move) - chain.encode(y - move) for move in step], 3) / 2e-6
    torch.testing.assert_close(chain.gradients(y), numeric, atol=1e-6, rtol=1e-6)
