"""From a table and options to a fitted model."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import table
from .engine.gaussian import spectrum
from .engine.posterior import fit_residuals
from .engine.published import falling_share
from .engine.ranks import Ordering, order_codes, quantiles, spearman
from .engine.runtime import CPU, computing, home, row_blocks, tensor
from .engine.sample import Sample, Scaling
from .engine.stages import Fit, Prepared, fit_stages, prepare
from .engine.starts import Starts
from .engine.trees import combine
from .messages import DimensionError, InputError, UnfinishedWarning, warn, word
from .model import Model, Report, Rows
from .options import Options, PublishedOptions
from .resources import pick_device, progress, require_memory
from .table import Columns
from .training import Training, select_training

IMPUTING_STAGES = 2
DEEPEST_IMPUTING_STAGE = 8


def fit(options: Options, data: Any, weights: Any = None) -> Model:
    """Check everything, then train."""
    training = read_training(options, data, weights)
    options = options.settled(training.columns)
    seed = options.random_state
    method, (n, p) = options.method(training.columns), training.values.shape
    asked = options.count or p
    require_memory(
        options.working_bytes(n, p)
        + 24 * n * p
        + 16 * min(n, p) ** 2
        + 8 * p * min(asked, n, p) ** 2 * (options.share is None),
        f"A fit of {n:,} rows and {p:,} variables with these options",
        f"Use fewer components, rows, starts or {word('hidden_units')}.",
    )
    device = pick_device(options.device, n, min(asked, p) * options.cpu_seconds(n, p))
    with computing():
        prepared = prepare_members(options, training.values[None], training.weights[None], seed, device)
        pca = pca_errors(options, prepared.sample, p)
        with progress(len(pca), "component", options.verbose) as tick:
            fitted = fit_stages(prepared, method, len(pca), Starts(seed, (0,)), tick, options.share)
        model = _model(options, training, fitted, pca[: len(fitted.solutions)])
    if len(unfinished := np.flatnonzero(model.report.converged == 0)):
        names = ", ".join(model.component_names[j] for j in unfinished)
        warn(
            f"Training of {names} was still improving at {word('max_iter')}. Raise it, or {word('tol')}.",
            UnfinishedWarning,
        )
    return model


def read_training(options: Options, data: Any, weights: Any, like: Columns | None = None) -> Training:
    """The training data; `like` gives the columns of a fit that has read it before."""
    found = table.read(data, like)
    if not options.takes_gaps:
        table.refuse_gaps(found)
    return select_training(found, weights, quiet=like is not None)


def pca_errors(options: Options, sample: Sample, unasked: int) -> Tensor:
    """PCA's error for each component to fit: as many as were asked for, or else up to `unasked`."""
    (_, n, p), (errors, rank) = sample.y.shape, spectrum(sample, options.count or unasked)
    if options.count is not None and options.count > rank:
        raise DimensionError(
            f"{word('n_components')} is {options.count}, but at most {rank} are possible: these {n} rows of "
            f"{p} varying feature(s) span {rank} dimensions."
        )
    return errors


def prepare_members(
    options: Options, values: np.ndarray, weights: np.ndarray, seed: int, device: torch.device
) -> Prepared:
    """Copy B tables (B, n, p) and their weights (B, n) into the engine, and standardise each."""
    x = torch.empty(values.shape, dtype=torch.float64, device=home(values.nbytes, device))
    for rows in row_blocks(values.shape[1], values.shape[2], x.device):
        x[:, rows] = tensor(values[:, rows])

    def scaled(moments: Scaling) -> Scaling:
        if options.standardize:
            return moments
        if not 1e-100 < (largest := (moments.centre.abs() + moments.scale).max().item()) < 1e100:
            raise InputError(f"The squares of values near {largest:.0e} cannot be computed. Standardise the variables.")
        if isinstance(options, PublishedOptions):  # the recipe takes the numbers as they come
            return Scaling(torch.zeros_like(moments.centre), torch.ones_like(moments.scale))
        # One unit for all variables keeps their proportions, and the ridge its meaning.
        common = moments.scale.square().mean(2, keepdim=True).sqrt()
        return moments._replace(scale=common.expand_as(moments.scale).contiguous())

    return prepare(x, tensor(weights[..., None], device), scaled, seed)


def error_unit(options: Options, scaling: Scaling) -> Tensor:
    """The factor from the engine's squared errors to the reported ones, (B, 1)."""
    unit = scaling.scale[:, 0, :1].square()
    return torch.ones_like(unit) if options.standardize else unit


def _model(options: Options, training: Training, fitted: Fit, pca: Tensor) -> Model:
    sample, network, ordering = fitted.data.sample, fitted.network, order_codes(fitted.codes)
    # Gaps are predicted through the stages that beat PCA by most.
    advantage = (pca - fitted.mse[0, 1:])[:DEEPEST_IMPUTING_STAGE]
    stages = sorted((advantage.argsort(descending=True, stable=True)[:IMPUTING_STAGES] + 1).tolist())
    few = fitted.data.search.thinned(4000, options.random_state)
    rows = Rows(
        len(training.table.values), len(training.values), training.incomplete, sample.size.item(), training.weighted
    )

    def to_host(part: Tensor) -> Tensor:
        return part.to(CPU).contiguous()

    return Model(
        options,
        training.columns,
        rows,
        combine(to_host, fitted.scorer),
        {m: combine(to_host, fit_residuals(few, network, m)) for m in stages},
        combine(to_host, quantiles(sample, ordering)),
        _report(options, training, fitted, pca, ordering),
    )


def _report(options: Options, training: Training, fitted: Fit, pca: Tensor, ordering: Ordering) -> Report:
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
