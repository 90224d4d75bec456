"""From a table and options to a fitted model."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.autoencoder.posterior import fit_residuals
from fsdam.engine.autoencoder.stages import Fit, Prepared, fit_stages, prepare
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.pca import spectrum
from fsdam.engine.numerics.ranks import order_codes, quantiles
from fsdam.engine.numerics.runtime import CPU, computing, home, row_blocks, tensor
from fsdam.engine.numerics.sample import Sample, Scaling
from fsdam.engine.numerics.starts import Starts
from fsdam.support.messages import DimensionError, InputError, UnfinishedWarning, warn, word
from fsdam.support.resources import pick_device, progress, require_memory
from fsdam.tables import table
from fsdam.tables.table import Columns
from fsdam.tables.training import Training, select_training

from . import costs
from .fitted import Model, Rows
from .measures import measure
from .methods import method_of
from .options import Options, PublishedOptions

IMPUTING_STAGES = 2
DEEPEST_IMPUTING_STAGE = 8


def fit(options: Options, data: Any, weights: Any = None) -> Model:
    """Check everything, then train."""
    training = read_training(options, data, weights)
    options = options.settled(training.columns)
    seed = options.random_state
    method, (n, p) = method_of(options, training.columns), training.values.shape
    asked = options.count or p
    require_memory(
        costs.fit_bytes(options, n, p),
        f"A fit of {n:,} rows and {p:,} variables with these options",
        f"Use fewer components, rows, starts or {word('hidden_units')}.",
    )
    device = pick_device(options.device, n, min(asked, p) * costs.cpu_seconds(options, n, p))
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
        measure(options, training, fitted, pca, ordering),
    )
