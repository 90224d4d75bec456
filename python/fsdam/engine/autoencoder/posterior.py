"""Scoring rows with gaps, and predicting the gaps through the fitted curves."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.sample import Sample, Scaling
from fsdam.engine.observation.gaussian import Gaussian, fit_gaussian

from .networks import Autoencoder

STEPS = 3
FLOOR = 0.02  # no variable is trusted beyond this residual variance
SLACK = 0.1  # of its own for each residual, since a row's codes are estimated from the same cells
FARTHEST = 1e100  # standard deviations; its square is still finite


class Scorer(NamedTuple):
    """Everything between a row in its own units and its codes."""

    scaling: Scaling
    gaussian: Gaussian
    network: Autoencoder

    def complete(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        """Standardised rows with their gaps filled linearly, and which cells were observed."""
        y = self.scaling.apply(x).clamp_(-FARTHEST, FARTHEST)
        if not y.sum().isnan():
            return y, None
        seen = ~y.isnan()
        return self.gaussian.fill(y.nan_to_num_(0.0), seen), seen

    def codes(self, x: Tensor) -> Tensor:
        """Each row's codes; NaN where it has nothing observed."""
        y, seen = self.complete(x)
        codes = self.network.encode(y)
        return codes if seen is None else codes.where(seen.any(2, keepdim=True), torch.nan)

    def to(self, device: torch.device) -> "Scorer":
        if device == self.scaling.centre.device:
            return self
        return combine(lambda part: part.to(device), self)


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
        trial = codes + length * torch.linalg.solve_ex(curvature, slope[..., None]).result[..., 0]
        trial_residuals, trial_cost = assess(trial)
        better = trial_cost < cost
        codes, residuals = trial.where(better, codes), trial_residuals.where(better, residuals)
        cost, length = trial_cost.where(better, cost), length.where(better, length / 3)
    return codes


def fit_residuals(sample: Sample, network: Autoencoder, m: int) -> Gaussian:
    """The Gaussian of what the first m components leave."""
    codes = network._replace(stages=network.stages[:m]).encode(sample.y)
    return fit_gaussian(Sample(sample.residuals(network.decode(codes)), sample.seen, sample.weights), rounds=2)


def impute(scorer: Scorer, residuals: dict[int, Gaussian], x: Tensor) -> Tensor:
    """Predictions of the gaps in x, in its units; the other cells are of no use.

    The mean of the linear prediction and, for each stage m in `residuals`, the curve at the row's
    likeliest m codes plus what its observed residuals say of the missing ones. Their errors differ,
    so the mean is steadier than any of them.
    """
    y, seen = scorer.complete(x)
    if seen is None:
        return x
    network = scorer.network._replace(stages=scorer.network.stages[: max(residuals)])
    codes, total = network.encode(y), y.clone()
    for m, gaussian in residuals.items():
        noise = gaussian.noise + gaussian.loadings.square().sum(2)[:, None]
        fitted = network.decode(likeliest_codes(network, y, seen, noise, codes[..., :m]))
        slack = gaussian._replace(noise=gaussian.noise + SLACK * noise + FLOOR)
        total += fitted + slack.fill((y - fitted) * seen, seen)
    return scorer.scaling.undo(total / (1 + len(residuals)))
