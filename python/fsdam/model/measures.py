"""What a fit reports about its training rows."""

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.autoencoder.stages import Fit
from fsdam.engine.numerics.ranks import Ordering, spearman
from fsdam.engine.numerics.sample import TINY, Scaling
from fsdam.engine.observation.learning.preparing import Prepared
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
    unit, mse = error_unit(options, fitted.data.observer.scaling)[0], fitted.mse[0]

    def numbers(values: Tensor) -> np.ndarray:
        return np.array(values.cpu().numpy(), dtype=np.float64)

    def by_variable(values: Tensor, fill: float = np.nan) -> np.ndarray:
        return training.columns.widen(numbers(values), fill)

    at_floor, at_ceiling, wild = fitted.data.tallies[0]
    seen = sample.coverage[0, 0].clamp_min(TINY)
    histories = [solution.history[0] for solution in solutions]
    published, unknown = isinstance(options, PublishedOptions), mse.new_full((m,), torch.nan)
    return Report(
        mse=numbers(mse * unit),
        pca_mse=numbers(torch.cat([mse[:1], pca]) * unit),
        explained=by_variable(1 - fitted.errors[0] / fitted.errors[0, :1]),
        correlations=by_variable(spearman(fitted.data.face, ordering)[0].mT.clamp(-1, 1)),
        directions=by_variable(
            torch.cat(fitted.directions, 1)[0] if fitted.directions else torch.zeros_like(fitted.errors[0, 1:]), 0
        ),
        history=numbers(torch.nn.utils.rnn.pad_sequence(histories, batch_first=True, padding_value=torch.nan) * unit),
        loss=numbers(torch.cat([solution.loss for solution in solutions]) * unit),
        iterations=numbers(torch.cat([solution.iterations for solution in solutions])),
        converged=numbers(torch.cat([solution.converged for solution in solutions])),
        falling=numbers(falling_share(sample, fitted.network, fitted.codes)[0] if published else unknown),
        missing=training.missing.astype(np.float64),
        at_floor=by_variable(at_floor / seen, 1),
        at_ceiling=by_variable(at_ceiling / seen, 0),
        wild=by_variable(wild, 0) + (0 if training.table.coded is None else training.table.coded.sum(0)),
        covariate_shares=by_variable(_covariate_shares(fitted.data)),
        ties=numbers(torch.cat(fitted.ties) if fitted.ties else unknown),
    )


def _covariate_shares(data: Prepared) -> Tensor:
    """The variance of each adjusted covariate's term, over the marker's before the adjustment, (c, p)."""
    if data.covariates is None or not (parts := data.observer.effects.parts(data.covariates)):
        return data.variances[0, :0]

    def variance(term: Tensor) -> Tensor:
        return (data.weights.mT @ (term - data.weights.mT @ term).square())[0]

    return torch.cat([variance(part) for part in parts]) / (variance(torch.stack(parts).sum(0)) + data.variances[0])
