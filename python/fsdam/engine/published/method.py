"""Fong and Xu's recipe: Adam on the error plus penalties for falling slopes and for covariance."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.autoencoder.networks import Autoencoder, Network, Stage, flatten, unit_slopes, views
from fsdam.engine.autoencoder.stages import Prepared, Tick, Trained, evaluate, remainder
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.runtime import CPU, row_blocks
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.solvers import adam
from fsdam.engine.numerics.starts import Starts


@dataclass(frozen=True)
class Published:
    """The recipe's settings, named as in `PublishedFSDAM`."""

    sequential: bool
    constraint: str
    hidden_units: int
    epochs: int
    tau1: float
    tau2: float
    tau3: float
    summed: bool
    early_stop: bool

    def train(self, data: Prepared, m: int, starts: Starts, tick: Tick) -> Iterator[Trained]:
        sample, earlier = data.sample, data.sample.weights[..., :0]
        generators = [torch.Generator().manual_seed(starts.seed + number) for number in starts.numbers]
        p, k = sample.y.shape[2], self.hidden_units
        for j in range(m):
            inputs = 1 if self.sequential else j + 1
            drawn = [_draw(generators, p, k, 1), _draw(generators, inputs, k, p)]
            # The recipe draws the new code's weights first; a stage here takes that code last.
            drawn[1] = drawn[1]._replace(w_in=drawn[1].w_in.roll(-1, 1))
            x = flatten(drawn).to(earlier.device)
            gradient = torch.zeros_like(x)
            objective = PenalisedError(self, sample, earlier, x, gradient, drawn)
            floor = _decoder_floor(x, drawn) if self.constraint == "clamp" else None
            solution = adam(objective, x, gradient, self.epochs, 1e-8 * self.early_stop, floor, tick)
            del objective  # and its copy of the data
            encoder, decoder = (combine(lambda part: part.double().contiguous(), net) for net in views(x, drawn))
            stage = Stage(encoder, earlier.new_zeros(len(x), j, 1), decoder.with_earlier_inputs(j + 1 - inputs))
            trained = evaluate(sample, earlier, stage, solution)
            yield trained
            earlier = trained.codes
            if self.sequential:
                sample = remainder(sample, stage, earlier)


def _draw(generators: list[torch.Generator], d: int, k: int, o: int) -> Network:
    """Two layers as `torch.nn.Linear` would draw them, from each member's own stream."""

    def uniform(outputs: int, inputs: int, fan_in: int) -> Tensor:
        bound, empty = fan_in**-0.5, torch.empty(len(generators), outputs, inputs, dtype=torch.float32, device=CPU)
        for member, generator in zip(empty, generators, strict=True):
            member.uniform_(-bound, bound, generator=generator)
        return empty.mT

    layers = uniform(k, d, d), uniform(k, 1, d), uniform(o, k, k), uniform(o, 1, k)
    return Network(*layers, layers[2][:, :0])


def _decoder_floor(x: Tensor, like: list[Network]) -> Tensor:
    floor = torch.full_like(x, -torch.inf)
    decoder = views(floor, like)[1]
    decoder.w_in.zero_()
    decoder.w_out.zero_()
    return floor


class _Block(NamedTuple):
    """Some rows' part of each tensor that the loss reads."""

    y: Tensor
    inputs: Tensor  # the earlier codes that the decoder sees
    cell_weights: Tensor
    price: Tensor  # of a negative slope at each row


class PenalisedError:
    """Equations 1 and 2 of the paper and their variants, with the gradient derived by hand.

    The batch is always the full one, but it is summed in blocks of rows, which bounds the memory.
    """

    def __init__(
        self, recipe: Published, sample: Sample, earlier: Tensor, x: Tensor, gradient: Tensor, like: list[Network]
    ) -> None:
        self.recipe, self.gradient = recipe, gradient
        self.encoder, self.decoder = views(x, like)
        self.d_encoder, self.d_decoder = views(gradient, like)
        (_, n, p), weights, earlier = sample.y.shape, sample.weights.to(x), earlier.to(x)
        self.inputs = earlier[..., :0] if recipe.sequential else earlier
        self.deviations = (earlier - weights.mT @ earlier) * weights
        first = earlier.shape[2] == 0

        # What one negative slope costs at each row, at each point of the grid, and in a difference.
        def price(tau: float, points: int) -> float:
            return tau if recipe.summed else tau / (points * p)

        self.at_rows = recipe.constraint == "observed" or (recipe.constraint == "grid" and not first)
        self.grid_price = price(recipe.tau1 if first else recipe.tau3, 2 * n) if recipe.constraint == "grid" else 0
        self.step_price = price(recipe.tau1, n - 1) if recipe.constraint == "differences" else 0
        whole = _Block(sample.y, self.inputs, weights * (2 / p), weights * (n * price(recipe.tau1, n)))
        self.rows = list(row_blocks(n, recipe.hidden_units, x.device))
        self.blocks = [_Block(*(part[:, rows].to(x) for part in whole)) for rows in self.rows]
        if self.grid_price:
            fractions = torch.linspace(0, 1, 2 * n, dtype=x.dtype, device=x.device)[:, None]
            medians = self.inputs.sort(1).values[:, (n - 1) // 2 : n // 2 + 1].mean(1, keepdim=True)
            parts = (fractions[points] for points in row_blocks(2 * n, recipe.hidden_units, x.device))
            self.grid = [(medians.expand(-1, len(part), -1), part) for part in parts]

    def __call__(self) -> Tensor:
        self.gradient.zero_()
        # The penalties need all the codes before any row's gradient is known. Only the last block's
        # units are kept for the way back, which therefore starts there.
        pieces = [self.encoder.output(block.y, mapped := self.encoder.hidden(block.y)) for block in self.blocks]
        code = torch.cat(pieces, 1) if pieces[1:] else pieces[0]
        loss, d_code = self._covariances(code)
        if self.step_price:
            loss += self._differences(code, d_code)
        if self.grid_price:
            loss += self._on_grid(code)
        for rows, block, piece in zip(self.rows[::-1], self.blocks[::-1], pieces[::-1], strict=True):
            error, d_inner = self._at_rows(block, piece)
            loss += error
            if block is not self.blocks[-1]:
                mapped = self.encoder.hidden(block.y)
            d_piece = torch.baddbmm(d_code[:, rows], d_inner, self.decoder.w_in[:, -1:].mT)
            self.encoder.backward(block.y, mapped, d_piece, self.d_encoder)
        return loss

    def _covariances(self, code: Tensor) -> tuple[Tensor, Tensor]:
        """The penalty on covariance with the earlier codes, and its derivative in the code."""
        covariances = torch.bmm(self.deviations.mT, code)
        prices = covariances.sign().mul_(self.recipe.tau2)
        return covariances.mul_(prices).sum((1, 2)), torch.bmm(self.deviations, prices)

    def _at_rows(self, block: _Block, code: Tensor) -> tuple[Tensor, Tensor]:
        """A block's error and slope penalty, and their derivative in the inputs of the decoder's units."""
        codes = torch.cat([block.inputs, code], 2)
        hidden = self.decoder.hidden(codes)
        residuals = self.decoder.output(codes, hidden).sub_(block.y)
        d_fitted = residuals * block.cell_weights
        loss = residuals.mul_(d_fitted).sum((1, 2)).mul_(0.5)
        d_inner = self.decoder.backward(codes, hidden, d_fitted, self.d_decoder)
        if self.at_rows:
            penalty, more = self._slopes(codes, hidden, block.price)
            loss += penalty
            d_inner += more
        return loss, d_inner

    def _on_grid(self, code: Tensor) -> Tensor:
        """The slope penalty at evenly spaced codes, with no gradient through the grid's ends."""
        low, high = code.aminmax(dim=1, keepdim=True)
        grids = (torch.cat([medians, low.lerp(high, fractions)], 2) for medians, fractions in self.grid)
        penalties = (self._slopes(points, self.decoder.hidden(points), self.grid_price)[0] for points in grids)
        return sum(penalties, next(penalties))

    def _slopes(self, points: Tensor, hidden: Tensor, price: Tensor | float) -> tuple[Tensor, Tensor]:
        """The penalty on negative slopes at `points`, and its derivative in the units' inputs."""
        # slopes = (1 - hidden^2) @ paths, where paths[i, j] leads from the code through unit i to y_j.
        w_code, w_out = self.decoder.w_in[:, -1, :, None], self.decoder.w_out
        paths, open_units = w_code * w_out, unit_slopes(hidden)
        d_slopes = torch.bmm(open_units, paths).clamp_max_(0).sign_().mul_(price)
        d_paths = torch.bmm(open_units.mT, d_slopes)
        self.d_decoder.w_out.addcmul_(d_paths, w_code)
        self.d_decoder.w_in[:, -1].add_((d_paths * w_out).sum(2))
        d_hidden = torch.bmm(d_slopes, paths.mT * -2).mul_(hidden)
        return d_paths.mul_(paths).sum((1, 2)), self.d_decoder.add_first_layer(points, hidden, d_hidden)

    def _differences(self, code: Tensor, d_code: Tensor) -> Tensor:
        """The penalty on falls between neighbours in the code; adds its part to `d_code`."""
        order, loss = code.argsort(1), code.new_zeros(len(code))
        ordered = torch.cat([self.inputs, code], 2).take_along_dim(order, 1)
        for rows in self.rows:
            neighbours = slice(rows.start, rows.stop + 1)
            codes = ordered[:, neighbours]
            hidden = self.decoder.hidden(codes)
            falls = self.decoder.output(codes, hidden).diff(dim=1).clamp_max_(0)
            d_falls = falls.sign().mul_(self.step_price)
            loss += falls.mul_(d_falls).sum((1, 2))
            d_fitted = pad(d_falls, (0, 0, 1, 0)).sub_(pad(d_falls, (0, 0, 0, 1)))
            d_inner = self.decoder.backward(codes, hidden, d_fitted, self.d_decoder)
            d_code.scatter_add_(1, order[:, neighbours], torch.bmm(d_inner, self.decoder.w_in[:, -1:].mT))
        return loss


def falling_share(sample: Sample, network: Autoencoder, codes: Tensor) -> Tensor:
    """For each stage, the share of its slopes at the rows' own codes that are negative, (B, m)."""

    def shares(rows: slice, block: Sample) -> Tensor:
        decoders = ((stage.decoder, codes[:, rows, : j + 1]) for j, stage in enumerate(network.stages))
        falling = [(decoder.slopes(decoder.hidden(at)) < 0).double().mean(2) for decoder, at in decoders]
        return block.mean(torch.stack(falling, 2))[:, 0]

    return sample.total(shares)
