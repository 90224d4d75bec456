"""Kramer's five-layer autoencoder, with no monotonicity, in its three architectures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.autoencoder.networks import Network, Stage, flatten, tanh_units, views
from fsdam.engine.autoencoder.stages import Tick, Trained, by_convention, evaluate, remainder
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.pca import leading_axes, sign_of
from fsdam.engine.numerics.regression import Equations, ridge
from fsdam.engine.numerics.runtime import tensor
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.solvers import Solution, lbfgs
from fsdam.engine.numerics.starts import Starts, best_of
from fsdam.engine.observation.learning.preparing import Prepared

TRAINING_ROWS = 4000
FEWEST_CELLS = 1000  # or the ridge would flatten even an exact curve of a few dozen points
EXACT = 5e-5  # an error below this counts as none


@dataclass(frozen=True)
class Freeform:
    """The settings, named as in `NonlinearPCA`."""

    architecture: str
    hidden_units: int
    alpha: float
    max_iter: int
    tol: float
    n_init: int

    @property
    def sequential(self) -> bool:
        return self.architecture == "sequential"

    def train(self, data: Prepared, m: int, starts: Starts, tick: Tick) -> Iterator[Trained]:
        sample, codes = data.sample, data.sample.weights[..., :0]
        width = 1 if self.sequential else m
        for done in range(0, m, width):
            rows = sample.thinned(TRAINING_ROWS, starts.seed)
            encoder, decoder, solution = self._fit(rows, width, starts, done, tick)
            encoder, decoder = self._normalise(sample, rows, encoder, decoder)
            identity = torch.eye(width, dtype=codes.dtype, device=codes.device).repeat(len(codes), 1, 1)
            for j in range(width):
                # Stage j is the decoder with the codes after j held at their mean, 0.
                partial = decoder.after(identity[:, : j + 1]).with_earlier_inputs(done)
                earlier = codes.new_zeros(len(codes), done + j, 1)
                stage = Stage(encoder.then(identity[..., j : j + 1]), earlier, partial)
                scored = evaluate(sample, codes, stage, solution)
                trained = by_convention(sample, scored, data.search.precedence)
                yield trained
                # The later stages read this code as the convention left it.
                identity[:, j, j] = sign_of((trained.codes[..., -1] * scored.codes[..., -1]).sum(1))
                codes = trained.codes
            if self.sequential:
                sample = remainder(sample, trained.stage, codes)

    def _fit(self, sample: Sample, m: int, starts: Starts, done: int, tick: Tick) -> tuple[Network, Network, Solution]:
        """Train from every embedding, `n_init` times each, and keep each member's best."""

        from . import manifold  # noqa: PLC0415 - SciPy is slow to import

        times, device = manifold.N_EMBEDDINGS * self.n_init, sample.y.device
        sample, span = _in_leading_span(sample, 3 * (self.hidden_units + m))
        codes = np.concatenate(
            [np.tile(manifold.embeddings(y, m), (self.n_init, 1, 1)) for y in sample.y.cpu().numpy()]
        )
        sample, starts, start = sample.repeat(times), starts.repeat(times), tensor(codes, device)
        networks = [
            _regression(sample, sample.y, start, self.hidden_units, starts, (done, 0)),
            _regression(sample, start, sample.y, self.hidden_units, starts, (done, 1)),
        ]
        x = flatten(networks).float()
        gradient = torch.zeros_like(x)
        widths = range(1 if self.architecture == "hierarchical" else m, m + 1)
        price = _price(sample, self.alpha, span, widths[0], done + m)
        objective = RidgedError(sample, price, widths, x, gradient, networks, span)
        solution = lbfgs(objective, x, gradient, self.max_iter, self.tol, tick)
        winners = best_of(solution.loss, times)
        solution = solution._replace(history=solution.history.exp(), loss=solution.loss.exp())
        encoder, decoder = views(x[winners].double(), networks)
        if span is not None:
            encoder, decoder = encoder.after(span.axes), decoder.then(span.axes.mT)
        return encoder, decoder, combine(lambda part: part[winners], solution)

    def _normalise(self, sample: Sample, rows: Sample, encoder: Network, decoder: Network) -> tuple[Network, Network]:
        """The same autoencoder with centred, uncorrelated codes of unit variance, in order."""
        codes = sample.collect(lambda _, block: encoder(block.y))
        mean = sample.mean(codes)
        deviations = (codes - mean) * (sample.weights / (1 - 1 / sample.size)).sqrt()
        covariance = deviations.mT @ deviations
        covariance.diagonal(dim1=1, dim2=2).add_(1e-20).mul_(1 + 1e-12)
        # codes = mean + white @ root. A triangular root keeps a hierarchy's order.
        root = torch.linalg.cholesky_ex(covariance).L.mT
        if self.architecture == "simultaneous":
            # These codes have no order of their own: rotate to the axes that move the output most.
            slopes = decoder.jacobian(decoder.hidden(encoder(rows.y))) * rows.weights.sqrt()[..., None]
            moves = root @ slopes.transpose(1, 2).flatten(2)
            root = torch.linalg.eigh(moves @ moves.mT).eigenvectors.flip(2).mT @ root
        return encoder.then(torch.linalg.inv_ex(root).inverse, -mean), decoder.after(root, mean)


class Span(NamedTuple):
    """The subspace in which wide data is trained."""

    axes: Tensor  # (B, p, q), orthonormal
    outside: Tensor  # (B,), the mean squared error of what lies outside it


def _in_leading_span(sample: Sample, q: int) -> tuple[Sample, Span | None]:
    """Complete, wide data on its q leading axes. A decoder's outputs span only k + m dimensions anyway."""
    if sample.seen is not None or sample.y.shape[2] <= 2 * q:
        return sample, None
    axes = torch.linalg.qr(leading_axes(sample.y * sample.weights.sqrt(), q)[..., :q]).Q
    inside = sample.y @ axes
    outside = sample.mean((sample.y - inside @ axes.mT).square()).mean((1, 2))
    return Sample(inside, None, sample.weights), Span(axes, outside)


def _regression(sample: Sample, x: Tensor, y: Tensor, k: int, starts: Starts, purpose: tuple[int, int]) -> Network:
    """A network from x to y: random units spread over the data, and ridge regression on them."""
    d = x.shape[2]

    def draw(rng: np.random.Generator) -> np.ndarray:
        return np.vstack([rng.standard_normal((d, k)), (np.arange(k) + 0.5) / k])

    directions, positions = starts.draw(purpose, draw, x.device).split([d, 1], 1)
    if d == 1:  # a row of knots, as steep as they are close
        directions = torch.ones_like(directions)
    low, high = (x @ directions).aminmax(dim=1, keepdim=True)
    slopes = min(k ** (1 / d) + 2, 12) / (high - low).clamp_min(1e-6)
    w_in, b_in = directions * slopes, -low.lerp(high, positions) * slopes
    design = torch.cat([tanh_units(x, w_in, b_in), torch.ones_like(sample.weights), x], 2)
    weighted = (design * sample.weights).mT
    gram = weighted @ design
    gram.diagonal(dim1=1, dim2=2).add_(1e-3)
    return Network(w_in, b_in, *ridge(Equations(gram, weighted @ y)).split([k, 1, d], 1))


def _price(sample: Sample, alpha: float, span: Span | None, spent: int, m: int) -> Tensor:
    """The ridge, (B, 1, 1): alpha over the cells that are left when each row has `spent` some on its codes.

    The allowance for an exact curve shrinks with the m components, since a surface threads through
    noise far more easily.
    """
    return alpha / (sample.size * (_cells(sample, span) - spent).clamp_min(0) + FEWEST_CELLS / m**2)


def _cells(sample: Sample, span: Span | None) -> Tensor:
    """The observed cells of an average row, before any projection, (B, 1, 1)."""
    cells = sample.coverage.sum(2, keepdim=True)
    return cells if span is None else torch.full_like(cells, span.axes.shape[1])


class RidgedError:
    """log(error) + price |weights|^2, with the gradient derived by hand.

    This is a Gaussian prior on the weights with the noise level profiled out, so one price lets
    exact data be fitted exactly and holds noisy data back. The error is the mean over `widths`, the
    numbers of leading codes that must each rebuild the data.
    """

    def __init__(
        self,
        sample: Sample,
        price: Tensor,
        widths: range,
        x: Tensor,
        gradient: Tensor,
        like: list[Network],
        span: Span | None = None,
    ) -> None:
        self.x, self.gradient, self.y = x, gradient, sample.y.to(x)
        self.encoder, self.decoder = views(x, like)
        self.d_encoder, self.d_decoder = views(gradient, like)
        self.floor = x.new_full((len(x),), EXACT)
        if span is not None:
            self.floor += span.outside.repeat_interleave(len(x) // len(span.outside))
        self.cell_weights = sample.mask(sample.weights / (_cells(sample, span) * len(widths))).to(x)
        self.keeps = [(torch.arange(widths[-1], device=x.device) < width).to(x) for width in widths]
        self.prices = torch.zeros_like(x)
        encoder, decoder = views(self.prices, like)
        for weights in (encoder.w_in, encoder.w_out, decoder.w_in, decoder.w_out):
            weights.copy_(price)
        # Otherwise the codes could grow without limit, to make the decoder's first layer cheap.
        encoder.linear.copy_(0.1 * price)

    def __call__(self) -> Tensor:
        self.gradient.zero_()
        mapped = self.encoder.hidden(self.y)
        codes = self.encoder.output(self.y, mapped)
        error, d_codes = self.floor.clone(), torch.zeros_like(codes)
        for keep in self.keeps:
            kept = codes * keep
            hidden = self.decoder.hidden(kept)
            residuals = self.decoder.output(kept, hidden).sub_(self.y)
            d_fitted = residuals * self.cell_weights
            error += residuals.mul_(d_fitted).sum((1, 2))
            d_inner = self.decoder.backward(kept, hidden, d_fitted, self.d_decoder)
            d_codes.addcmul_(torch.bmm(d_inner, self.decoder.w_in.mT).baddbmm_(d_fitted, self.decoder.linear.mT), keep)
        self.encoder.backward(self.y, mapped, d_codes, self.d_encoder)
        priced = self.prices * self.x
        self.gradient.div_(error[:, None]).add_(priced).mul_(2)
        return error.log_().add_(priced.mul_(self.x).sum(1))
