"""One stage's loss: equations 1 and 2 of the paper, and CRAN FSDAM's variants.

    loss = mean (y_ij - f_j(u_i))^2  +  tau1 mean max(-slope, 0)  +  tau2 sum_l |cov(score, earlier score l)|

The constraint says where the slopes are taken. "observed": at the rows. "grid": in the first stage at evenly spaced
scores; in later ones at the rows, and with weight tau3 on a grid where the earlier scores are at their medians.
"differences": between neighbouring rows, in place of derivatives. "clamp" and "none": nowhere.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.autoencoder.networks import Network, views
from fsdam.engine.machine.blocks import blocks
from fsdam.engine.numerics.sample import Sample

from . import terms
from .recipe import GRID_POINTS_PER_ROW, Recipe


class _Block(NamedTuple):
    """Some rows' part of each tensor that the loss reads."""

    y: Tensor
    earlier: Tensor  # the earlier scores that the decoder sees
    error_weights: Tensor
    slope_weights: Tensor


class PenalisedError:
    """A call gives the loss at the parameters `x`, and writes its `gradient`. Both are laid out as the networks `like`.

    The batch is always the full one, but it is summed in blocks of rows, which bounds the memory.
    """

    def __init__(
        self, recipe: Recipe, sample: Sample, earlier: Tensor, x: Tensor, gradient: Tensor, like: list[Network]
    ) -> None:
        self.tau2, self.gradient = recipe.tau2, gradient
        self.encoder, self.decoder = views(x, like)
        self.d_encoder, self.d_decoder = views(gradient, like)
        (_, n, p), weights, earlier = sample.y.shape, sample.weights.to(x), earlier.to(x)
        self.earlier = earlier[..., :0] if recipe.sequential else earlier
        self.deviations = (earlier - weights.mT @ earlier) * weights
        first, k = earlier.shape[2] == 0, recipe.hidden_units

        self.rows = blocks(n, k, x.device)
        whole = _Block(sample.y, self.earlier, weights * (2 / p), weights * (n * recipe.weight(recipe.tau1, n * p)))
        self.blocks = [_Block(*(part[:, rows].to(x) for part in whole)) for rows in self.rows]

        self.at_rows = recipe.constraint == "observed" or (recipe.constraint == "grid" and not first)
        self.difference_weight = recipe.weight(recipe.tau1, (n - 1) * p) * (recipe.constraint == "differences")
        tau, points = recipe.tau1 if first else recipe.tau3, GRID_POINTS_PER_ROW * n
        self.grid_weight = recipe.weight(tau, points * p) * (recipe.constraint == "grid")
        if self.grid_weight:
            medians = self.earlier.sort(1).values[:, (n - 1) // 2 : n // 2 + 1].mean(1, keepdim=True)
            fractions = torch.linspace(0, 1, points, dtype=x.dtype, device=x.device)[:, None]
            parts = (fractions[block] for block in blocks(points, k, x.device))
            self.grid = [(medians.expand(-1, len(part), -1), part) for part in parts]

    def __call__(self) -> Tensor:
        self.gradient.zero_()
        # The penalties need all the scores before any row's gradient is known. Only the last block's
        # units are kept for the way back, which therefore starts there.
        pieces = [self.encoder.output(block.y, hidden := self.encoder.hidden(block.y)) for block in self.blocks]
        score = torch.cat(pieces, 1) if pieces[1:] else pieces[0]
        loss, d_score = terms.covariance_penalty(score, self.deviations, self.tau2)
        if self.difference_weight:
            loss += self._between_rows(score, d_score)
        if self.grid_weight:
            loss += self._on_grid(score)
        for rows, block, piece in zip(self.rows[::-1], self.blocks[::-1], pieces[::-1], strict=True):
            part, d_activations = self._at_rows(block, piece)
            loss += part
            if block is not self.blocks[-1]:
                hidden = self.encoder.hidden(block.y)
            d_piece = torch.baddbmm(d_score[:, rows], d_activations, self.decoder.w_in[:, -1:].mT)
            self.encoder.backward(block.y, hidden, d_piece, self.d_encoder)
        return loss

    def _at_rows(self, block: _Block, score: Tensor) -> tuple[Tensor, Tensor]:
        """A block's error and slope penalty, and their derivative in the decoder's activations."""
        scores = torch.cat([block.earlier, score], 2)
        hidden = self.decoder.hidden(scores)
        loss, d_activations = terms.squared_error(
            self.decoder, self.d_decoder, scores, hidden, block.y, block.error_weights
        )
        if self.at_rows:
            penalty, more = terms.slope_penalty(self.decoder, self.d_decoder, scores, hidden, block.slope_weights)
            loss += penalty
            d_activations += more
        return loss, d_activations

    def _on_grid(self, score: Tensor) -> Tensor:
        """The slope penalty at evenly spaced scores, with no gradient through the grid's ends."""
        low, high = score.aminmax(dim=1, keepdim=True)
        penalties = []
        for medians, fractions in self.grid:
            points = torch.cat([medians, low.lerp(high, fractions)], 2)
            hidden = self.decoder.hidden(points)
            penalties.append(terms.slope_penalty(self.decoder, self.d_decoder, points, hidden, self.grid_weight)[0])
        return sum(penalties[1:], penalties[0])

    def _between_rows(self, score: Tensor, d_score: Tensor) -> Tensor:
        """The penalty on falls between neighbours in the score; adds its part to `d_score`."""
        order, loss = score.argsort(1), score.new_zeros(len(score))
        ordered = torch.cat([self.earlier, score], 2).take_along_dim(order, 1)
        for rows in self.rows:
            neighbours = slice(rows.start, rows.stop + 1)
            penalty, d_activations = terms.difference_penalty(
                self.decoder, self.d_decoder, ordered[:, neighbours], self.difference_weight
            )
            loss += penalty
            d_score.scatter_add_(1, order[:, neighbours], torch.bmm(d_activations, self.decoder.w_in[:, -1:].mT))
        return loss
