"""Fong and Xu's recipe: Adam on the error plus penalties for falling slopes and for covariance."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from .networks import Autoencoder, Network, Stage, flatten, views
from .runtime import CPU
from .sample import Sample
from .solvers import adam
from .stages import Prepared, Tick, Trained, evaluate, remainder
from .starts import Starts
from .trees import combine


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
            gradient, rows = torch.zeros_like(x), sample.rows(slice(None))
            objective = PenalisedError(self, rows, earlier, x, gradient, drawn)
            floor = _decoder_floor(x, drawn) if self.constraint == "clamp" else None
            solution = adam(objective, x, gradient, self.epochs, 1e-8 * self.early_stop, floor, tick)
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


class PenalisedError:
    """Equations 1 and 2 of the paper and their variants, with the gradient derived by hand."""

    def __init__(
        self, recipe: Published, sample: Sample, earlier: Tensor, x: Tensor, gradient: Tensor, like: list[Network]
    ) -> None:
        self.recipe, self.gradient = recipe, gradient
        self.encoder, self.decoder = views(x, like)
        self.d_encoder, self.d_decoder = views(gradient, like)
        self.y, self.weights, earlier = sample.y.to(x), sample.weights.to(x), earlier.to(x)
        _, n, p = self.y.shape
        self.cell_weights = self.weights * (2 / p)
        self.inputs = earlier[..., :0] if recipe.sequential else earlier
        self.deviations = (earlier - self.weights.mT @ earlier) * self.weights
        first = earlier.shape[2] == 0

        # What one negative slope costs at each row, at each point of the grid, and in a difference.
        def price(tau: float, points: int) -> float:
            return tau if recipe.summed else tau / (points * p)

        observed = recipe.constraint == "observed" or (recipe.constraint == "grid" and not first)
        self.row_price = self.weights * (n * price(recipe.tau1, n)) if observed else None
        self.grid_price = price(recipe.tau1 if first else recipe.tau3, 2 * n) if recipe.constraint == "grid" else 0
        self.step_price = price(recipe.tau1, n - 1) if recipe.constraint == "differences" else 0
        if self.grid_price:
            self.fractions = torch.linspace(0, 1, 2 * n, dtype=x.dtype, device=x.device)[:, None]
            middle = self.inputs.sort(1).values[:, (n - 1) // 2 : n // 2 + 1]
            self.medians = middle.mean(1, keepdim=True).expand(-1, 2 * n, -1)

    def __call__(self) -> Tensor:
        self.gradient.zero_()
        mapped = self.encoder.hidden(self.y)
        code = self.encoder.output(self.y, mapped)
        codes = torch.cat([self.inputs, code], 2)
        hidden = self.decoder.hidden(codes)
        fitted = self.decoder.output(codes, hidden)
        residuals = fitted - self.y
        d_fitted = residuals * self.cell_weights
        loss = residuals.mul_(d_fitted).sum((1, 2)).mul_(0.5)
        if self.step_price:
            loss += self._differences(code, fitted, d_fitted)
        d_inner = self.decoder.backward(codes, hidden, d_fitted, self.d_decoder)
        if self.row_price is not None:
            penalty, more = self._slopes(codes, hidden, self.row_price)
            loss += penalty
            d_inner += more
        if self.grid_price:
            grid = torch.lerp(code.amin(1, keepdim=True), code.amax(1, keepdim=True), self.fractions)
            points = torch.cat([self.medians, grid], 2)
            loss += self._slopes(points, self.decoder.hidden(points), self.grid_price)[0]
        d_code = torch.bmm(d_inner, self.decoder.w_in[:, -1:].mT)
        if self.deviations.shape[2] and self.recipe.tau2:
            covariances = torch.bmm(self.deviations.mT, code)
            loss.add_(covariances.abs().sum((1, 2)), alpha=self.recipe.tau2)
            d_code.baddbmm_(self.deviations, covariances.sign_(), alpha=self.recipe.tau2)
        self.encoder.backward(self.y, mapped, d_code, self.d_encoder)
        return loss

    def _slopes(self, points: Tensor, hidden: Tensor, price: Tensor | float) -> tuple[Tensor, Tensor]:
        """The penalty on negative slopes at `points`, and its derivative in the units' inputs."""
        # slopes = (1 - hidden^2) @ paths, where paths[i, j] leads from the code through unit i to y_j.
        w_code, w_out = self.decoder.w_in[:, -1, :, None], self.decoder.w_out
        paths, open_units = w_code * w_out, torch.ops.aten.tanh_backward(self.weights.new_ones(()), hidden)
        d_slopes = torch.bmm(open_units, paths).clamp_max_(0).sign_().mul_(price)
        d_paths = torch.bmm(open_units.mT, d_slopes)
        self.d_decoder.w_out.addcmul_(d_paths, w_code)
        self.d_decoder.w_in[:, -1].add_((d_paths * w_out).sum(2))
        d_hidden = torch.bmm(d_slopes, paths.mT * -2).mul_(hidden)
        return d_paths.mul_(paths).sum((1, 2)), self.d_decoder.add_first_layer(points, hidden, d_hidden)

    def _differences(self, code: Tensor, fitted: Tensor, d_fitted: Tensor) -> Tensor:
        """The penalty on falls between neighbours in the code; adds its part to `d_fitted`."""
        order = code.argsort(1).expand_as(fitted)
        falls = fitted.gather(1, order).diff(dim=1).clamp_max_(0)
        d_falls = falls.sign() * self.step_price
        d_fitted.scatter_add_(1, order[:, 1:], d_falls).scatter_add_(1, order[:, :-1], -d_falls)
        return (falls * d_falls).sum((1, 2))


def falling_share(sample: Sample, network: Autoencoder, codes: Tensor) -> Tensor:
    """For each stage, the share of its slopes at the rows' own codes that are negative, (B, m)."""

    def shares(rows: slice, block: Sample) -> Tensor:
        decoders = ((stage.decoder, codes[:, rows, : j + 1]) for j, stage in enumerate(network.stages))
        falling = [(decoder.slopes(decoder.hidden(at)) < 0).double().mean(2) for decoder, at in decoders]
        return block.mean(torch.stack(falling, 2))[:, 0]

    return sample.total(shares)
