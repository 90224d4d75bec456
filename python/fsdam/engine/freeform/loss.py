"""The free-form autoencoder's loss, and the subspace in which a wide table's is computed."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.autoencoder.networks import Network, views
from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.numerics.sample import Sample

FEWEST_CELLS = 1000  # or the ridge would flatten even an exact curve of a few dozen points
EXACT = 5e-5  # an error below this counts as none


class Span(NamedTuple):
    """The subspace in which wide data is trained."""

    axes: Tensor  # (B, p, q), orthonormal
    outside: Tensor  # (B,), the mean squared error of what lies outside it


def in_leading_span(sample: Sample, q: int) -> tuple[Sample, Span | None]:
    """Complete, wide data on its q leading axes. A decoder's outputs span only k + m dimensions anyway."""
    if sample.seen is not None or sample.y.shape[2] <= 2 * q:
        return sample, None
    axes = torch.linalg.qr(LowRank.of_rows(sample.y * sample.weights.sqrt()).principal_axes(q)).Q
    inside = sample.y @ axes
    outside = sample.mean((sample.y - inside @ axes.mT).square()).mean((1, 2))
    return Sample(inside, None, sample.weights), Span(axes, outside)


def ridge_price(sample: Sample, alpha: float, span: Span | None, spent: int, m: int) -> Tensor:
    """The ridge, (B, 1, 1): alpha over the cells that are left when each row has `spent` some on its scores.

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
    numbers of leading scores that must each rebuild the data.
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
        self.cell_weights = (sample.indicator() * sample.weights / (_cells(sample, span) * len(widths))).to(x)
        self.keeps = [(torch.arange(widths[-1], device=x.device) < width).to(x) for width in widths]
        self.prices = torch.zeros_like(x)
        encoder, decoder = views(self.prices, like)
        for weights in (encoder.w_in, encoder.w_out, decoder.w_in, decoder.w_out):
            weights.copy_(price)
        # Otherwise the scores could grow without limit, to make the decoder's first layer cheap.
        encoder.linear.copy_(0.1 * price)

    def __call__(self) -> Tensor:
        self.gradient.zero_()
        mapped = self.encoder.hidden(self.y)
        scores = self.encoder.output(self.y, mapped)
        error, d_scores = self.floor.clone(), torch.zeros_like(scores)
        for keep in self.keeps:
            kept = scores * keep
            hidden = self.decoder.hidden(kept)
            residuals = self.decoder.output(kept, hidden).sub_(self.y)
            d_fitted = residuals * self.cell_weights
            error += residuals.mul_(d_fitted).sum((1, 2))
            d_inner = self.decoder.backward(kept, hidden, d_fitted, self.d_decoder)
            d_scores.addcmul_(torch.bmm(d_inner, self.decoder.w_in.mT).baddbmm_(d_fitted, self.decoder.linear.mT), keep)
        self.encoder.backward(self.y, mapped, d_scores, self.d_encoder)
        priced = self.prices * self.x
        self.gradient.div_(error[:, None]).add_(priced).mul_(2)
        return error.log_().add_(priced.mul_(self.x).sum(1))
