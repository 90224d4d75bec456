"""What a fit reports about its training rows."""

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.numerics.ranks import Ordering, spearman
from fsdam.engine.numerics.sample import Scaling, Subsample
from fsdam.engine.observation.method import Fit
from fsdam.engine.observation.preparing import Prepared, as_recorded

from .fitted import Report
from .observing import Planned
from .options import Options


def error_unit(options: Options, scaling: Scaling) -> Tensor:
    """The factor from the engine's squared errors to the reported ones, (B, 1)."""
    unit = scaling.scale[:, 0, :1].square()
    return torch.ones_like(unit) if options.standardize else unit


def measure(
    options: Options, planned: Planned, fitted: Fit, pca: Tensor, rows: Subsample, ordering: Ordering
) -> Report:
    """`ordering` is that of the scores of the reported `rows`."""
    training, solutions, m = planned.training, fitted.solutions, len(fitted.solutions)
    unit, mse = error_unit(options, fitted.data.observer.scaling)[0], fitted.mse[0]

    def numbers(values: Tensor) -> np.ndarray:
        return np.array(values.cpu().numpy(), dtype=np.float64)

    def by_variable(values: Tensor, fill: float = np.nan) -> np.ndarray:
        return training.columns.widen(numbers(values), fill)

    recorded, counts = as_recorded(fitted.data, rows, planned.discrete()), planned.plan.counts
    histories = [solution.history[0] for solution in solutions]
    unknown = mse.new_full((m,), torch.nan)
    return Report(
        mse=numbers(mse * unit),
        pca_mse=numbers(torch.cat([mse[:1], pca]) * unit),
        explained=by_variable(1 - fitted.errors[0] / fitted.errors[0, :1]),
        correlations=by_variable(spearman(recorded, ordering)[0].mT.clamp(-1, 1)),
        directions=by_variable(
            torch.cat(fitted.directions, 1)[0] if fitted.directions else torch.zeros_like(fitted.errors[0, 1:]), 0
        ),
        history=numbers(torch.nn.utils.rnn.pad_sequence(histories, batch_first=True, padding_value=torch.nan) * unit),
        loss=numbers(torch.cat([solution.loss for solution in solutions]) * unit),
        iterations=numbers(torch.cat([solution.iterations for solution in solutions])),
        converged=numbers(torch.cat([solution.converged for solution in solutions])),
        falling=numbers(unknown if fitted.falling is None else fitted.falling[0]),
        missing=training.missing.astype(np.float64),
        at_floor=np.where(np.isnan(training.columns.constants), planned.plan.shares[0], 1),
        at_ceiling=np.where(np.isnan(training.columns.constants), planned.plan.shares[1], 0),
        wild=counts[2] + counts[3],
        covariate_shares=by_variable(_covariate_shares(fitted.data)),
        ties=numbers(torch.cat(fitted.ties) if fitted.ties else unknown),
        stop=numbers(fitted.data.stop.flatten()),
    )


def _covariate_shares(data: Prepared) -> Tensor:
    """The variance of each adjusted covariate's term, over the marker's before the adjustment, (c, p)."""
    covariates, weights = data.given.covariates, data.search.weights
    if covariates is None or not (parts := data.observer.effects.terms(data.searched.take(covariates))):
        return data.variances[0, :0]

    def variance(term: Tensor) -> Tensor:
        return (weights.mT @ (term - weights.mT @ term).square())[0]

    return torch.cat([variance(part) for part in parts]) / (variance(torch.stack(parts).sum(0)) + data.variances[0])
