"""The error on cells that a fit has not seen, with each number of components."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.pca import covariance_rows, leading_axes
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.observation.observer import Observer
from fsdam.engine.observation.scales import Cells

from .networks import Autoencoder, Network, Stage
from .stages import Fit

STEPS = 3
FLOOR = 0.02  # no variable is trusted beyond this residual variance


def likeliest_codes(network: Autoencoder, y: Tensor, seen: Tensor, noise: Tensor, codes: Tensor) -> Tensor:
    """Move `codes` to the mode of their posterior given the observed cells, by Gauss-Newton.

    The prior is standard normal, and `noise` (B, 1, p) is each variable's residual variance. A step
    that does not help a row is not taken, and that row's next one is shorter.
    """
    precision = seen / (noise + FLOOR)

    def assess(codes: Tensor) -> tuple[Tensor, Tensor]:
        residuals = y - network.decode(codes)
        misfit = (residuals.square() * precision).sum(2, keepdim=True)
        return residuals, misfit + codes.square().sum(2, keepdim=True)

    residuals, cost = assess(codes)
    length = torch.ones_like(cost)
    for _ in range(STEPS):
        jacobian = network.jacobian(codes)
        weighted = jacobian * precision[:, :, None]
        curvature = weighted @ jacobian.mT
        curvature.diagonal(dim1=2, dim2=3).add_(1)
        slope = (weighted * residuals[:, :, None]).sum(3) - codes
        trial = codes + length * torch.linalg.solve(curvature, slope[..., None])[..., 0]
        trial_residuals, trial_cost = assess(trial)
        better = trial_cost < cost
        codes, residuals = trial.where(better, codes), trial_residuals.where(better, residuals)
        cost, length = trial_cost.where(better, cost), length.where(better, length / 3)
    return codes


class HeldOut(NamedTuple):
    """Hidden cells, on the working scale of the whole table: each fold has its own, and errors need one."""

    yardstick: Observer
    sample: Sample  # the cells at face value; `seen` are those that were hidden, and are neither gaps nor wild
    sides: Tensor | None

    @classmethod
    def of(cls, yardstick: Observer, cells: Cells, hidden: Tensor, weights: Tensor) -> "HeldOut":
        reading = yardstick.read(cells)
        face = reading.face.nan_to_num().expand_as(hidden)
        return cls(yardstick, Sample(face, hidden & reading.cells.seen(), weights), reading.sides)

    def squares(self, observer: Observer, fitted: Tensor) -> Tensor:
        """Weighted sums of squared errors, (B, 1, p). A prediction beyond a censored cell's limit has none."""
        scales, truth = self.yardstick.scales, self.sample.y
        h, other = observer.scaling.undo(fitted), (observer.scales.edge > 0) != (scales.edge > 0)
        if (other := other | (observer.scales.shift != scales.shift)).any():
            h = scales.continuous(observer.in_units(fitted)).where(other, h)
        errors = (
            self.yardstick.scaling.apply(h)
            .clamp_(truth.amin(1, keepdim=True) - 1, truth.amax(1, keepdim=True) + 1)
            .sub_(truth)
        )
        if self.sides is not None:
            errors.masked_fill_(errors * self.sides > 0, 0)
        return self.sample.mean(self.sample.mask(errors.square_()))


def held_out_squares(fit: Fit, network: Autoencoder, held_out: HeldOut, counts: range) -> Tensor:
    """`HeldOut.squares` with each number of components, (B, len(counts), p).

    A cell is predicted through the row's likeliest codes given its other cells, and nothing else.
    """
    sample = fit.data.sample
    codes = sample.collect(lambda _, block: network.encode(block.y))

    def squares(m: int) -> Tensor:
        noise = sample.errors(lambda rows: network.decode(codes[:, rows, :m]))

        def predict(rows: slice, block: Sample) -> Tensor:
            seen = block.mask(torch.ones_like(block.y))
            return network.decode(likeliest_codes(network, block.y, seen, noise, codes[:, rows, :m]))

        return held_out.squares(fit.data.observer, sample.collect(predict))

    return torch.cat([squares(m) for m in counts], 1)


def linear_autoencoder(sample: Sample, m: int) -> Autoencoder:
    """PCA in the form of the other models, with scores of unit variance."""
    mean, rows = covariance_rows(sample)
    loadings = leading_axes(rows, m + 8)[..., :m]
    axes = loadings / loadings.square().sum(1, keepdim=True).clamp_min(1e-12)

    def linear(matrix: Tensor, offset: Tensor) -> Network:
        return Network(matrix[..., :0], offset[..., :0], matrix[:, :0], offset, matrix)

    encoders = (linear(axis, -mean @ axis) for axis in axes.split(1, 2))
    stages = (
        Stage(encoder, mean.new_zeros(len(mean), j, 1), linear(loadings[..., : j + 1].mT, mean))
        for j, encoder in enumerate(encoders)
    )
    return Autoencoder(tuple(stages), sequential=False)
