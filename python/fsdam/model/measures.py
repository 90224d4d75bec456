"""What a fit reports about its training rows."""

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.autoencoder.stages import Fit
from fsdam.engine.numerics.ranks import Ordering, spearman
from fsdam.engine.numerics.sample import Sample, Scaling
from fsdam.engine.published.method import falling_share
from fsdam.tables.training import Training

from .fitted import Report
from .options import Options, PublishedOptions


def error_unit(options: Options, scaling: Scaling) -> Tensor:
    """The factor from the engine's squared errors to the reported ones, (B, 1)."""
    unit = scaling.scale[:, 0, :1].square()
    return torch.ones_like(unit) if options.standardize else unit


def measure(options: Options, training: Training, fitted: Fit, pca: Tensor, ordering: Ordering) -> Report:
    sample, solutions, m = fitted.data.sample, fitted.solutions, len(fitted.solutions)
    unit, mse = error_unit(options, fitted.data.scaling)[0], fitted.mse[0]

    def numbers(values: Tensor) -> np.ndarray:
        return np.array(values.cpu().numpy(), dtype=np.float64)

    def by_variable(values: Tensor, fill: float = np.nan) -> np.ndarray:
        return training.columns.widen(numbers(values), fill)

    at_floor, lowest = _floors(sample, fitted.data.scaling)
    histories = [solution.history[0] for solution in solutions]
    published, unknown = isinstance(options, PublishedOptions), mse.new_full((m,), torch.nan)
    return Report(
        mse=numbers(mse * unit),
        pca_mse=numbers(torch.cat([mse[:1], pca]) * unit),
        explained=by_variable(1 - fitted.errors[0] / fitted.errors[0, :1]),
        correlations=by_variable(spearman(sample, ordering)[0].mT.clamp(-1, 1)),
        directions=by_variable(
            torch.cat(fitted.directions, 1)[0] if fitted.directions else torch.zeros_like(fitted.errors[0, 1:]), 0
        ),
        history=numbers(torch.nn.utils.rnn.pad_sequence(histories, batch_first=True, padding_value=torch.nan) * unit),
        loss=numbers(torch.cat([solution.loss for solution in solutions]) * unit),
        iterations=numbers(torch.cat([solution.iterations for solution in solutions])),
        converged=numbers(torch.cat([solution.converged for solution in solutions])),
        falling=numbers(falling_share(sample, fitted.network, fitted.codes)[0] if published else unknown),
        missing=training.missing.astype(np.float64),
        at_floor=by_variable(at_floor[0, 0], 1),
        lowest=by_variable(lowest[0, 0], -np.inf),
    )


def _floors(sample: Sample, scaling: Scaling) -> tuple[Tensor, Tensor]:
    """The share of each variable's observed cells that tie at its least value, and its lower limit.

    A lone least value is one participant's, and no floor: the limit is then 0 if nothing is negative.
    """

    def observed(block: Sample) -> Tensor:
        return block.y if block.seen is None else block.y.where(block.seen, torch.inf)

    floor = sample.collect(lambda _, block: observed(block).amin(1, keepdim=True)).amin(1, keepdim=True)

    def tied(_: slice, block: Sample) -> Tensor:
        counted = torch.cat([block.weights, torch.ones_like(block.weights)], 2)
        return counted.mT @ (observed(block) == floor).to(counted.dtype)

    weight, count = sample.total(tied).split(1, 1)
    least = scaling.undo(floor)
    least = least.masked_fill(least.abs() < 1e-14 * scaling.centre.abs(), 0)  # what rounding made of a 0
    by_sign = torch.zeros_like(least).masked_fill(least < 0, -torch.inf)
    return weight * (count > 1) / sample.coverage, least.where(count > 1, by_sign)
