"""A stage's initial weights: the same numbers, from the same seed, as in CRAN's FSDAM."""

import torch
from torch import Tensor

from fsdam.engine.autoencoder.networks import Network
from fsdam.engine.machine.runtime import CPU

from .recipe import PRECISION


def draw_stage(generators: list[torch.Generator], p: int, k: int, m: int) -> list[Network]:
    """An encoder from p variables to one score, and a decoder from m scores, for each member's own stream."""
    encoder, decoder = _draw_network(generators, p, k, 1), _draw_network(generators, m, k, p)
    # The recipe draws the new score's weights first; a stage here takes that score last.
    return [encoder, decoder._replace(w_in=decoder.w_in.roll(-1, 1))]


def _draw_network(generators: list[torch.Generator], inputs: int, k: int, outputs: int) -> Network:
    """As in `torch.nn.Linear`, a layer's weights and then its biases are uniform within +-1 / sqrt(its inputs)."""

    def uniform(rows: int, columns: int, fan_in: int) -> Tensor:
        bound, drawn = fan_in**-0.5, torch.empty(len(generators), columns, rows, dtype=PRECISION, device=CPU)
        for member, generator in zip(drawn, generators, strict=True):
            member.uniform_(-bound, bound, generator=generator)
        return drawn.mT

    w_in, b_in = uniform(inputs, k, inputs), uniform(1, k, inputs)
    w_out, b_out = uniform(k, outputs, k), uniform(1, outputs, k)
    return Network(w_in, b_in, w_out, b_out, linear=w_out[:, :0])
