"""From a table and options to a fitted model."""

from typing import Any

import numpy as np
from torch import Tensor

from fsdam.engine.autoencoder.imputation import fit_curvature
from fsdam.engine.autoencoder.misfit import fit_misfit, judging_components
from fsdam.engine.autoencoder.stages import Fit
from fsdam.engine.machine.runtime import CPU, computing
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.pca import Spectrum, spectrum
from fsdam.engine.numerics.ranks import quantiles
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.starts import Starts
from fsdam.support.messages import DimensionError, UnfinishedWarning, warn, word
from fsdam.support.resources import pick_device, progress, require_memory
from fsdam.tables.covariates import remembered
from fsdam.tables.table import Columns
from fsdam.tables.training import Training, select_training

from . import costs
from .fitted import Model, Rows
from .joint.structure import warn_if_ill_determined
from .measures import measure
from .methods import fit_method, method_of
from .observing import cells_of, companions_of, prepare_members, read_table, request_of
from .options import NetworkOptions, ObservedOptions, Options

DEEPEST_IMPUTING_STAGE = 8
RESCORED_CELLS = 20_000  # a smaller table is scored again, so that `transform` gives the same to the last bit


def fit(options: Options, data: Any, weights: Any = None) -> Model:
    return train(options, read_training(options, data, weights))[0]


def fit_and_score(options: Options, data: Any, weights: Any = None) -> tuple[Model, np.ndarray]:
    """The model and the scores of all the rows, which training has mostly computed already."""
    training = read_training(options, data, weights)
    model, codes = train(options, training)
    values = training.table.values
    if len(codes) < len(values) or values.size < RESCORED_CELLS:  # some rows took no part
        codes = model.transform(training.table)
    return model, codes


def train(options: Options, training: Training) -> tuple[Model, np.ndarray]:
    """Check everything, then train. Returns the model, and the codes of the rows that it was trained on.

    Of a long table, the joint model is trained on some rows only.
    """
    options = options.settled(training.columns)
    seed = options.random_state
    method, (n, p) = method_of(options, training), training.values.shape
    asked = options.count or p
    require_memory(
        costs.fit_bytes(options, n, p),
        f"A fit of {n:,} rows and {p:,} variables with these options",
        "Use fewer components, rows"
        + (f", starts or {word('hidden_units')}." if isinstance(options, NetworkOptions) else " or variables."),
    )
    device = pick_device(options.device, n, min(asked, p) * costs.cpu_seconds(options, n, p))
    request = request_of(options, training)
    with computing(n * p), progress(min(asked, n - 1, p), "component", options.verbose) as tick:
        tick(0)
        cells = cells_of(training.table, training.columns, training.rows)
        prepared = prepare_members(options, request, cells, training.weights[None], device, tick, overwrite=True)
        del cells
        tick(0)
        pca = checked_spectrum(options, prepared.sample).errors
        fitted = fit_method(prepared, method, len(pca), Starts(seed, (0,)), tick, options)
        model = _model(options, training, fitted, pca[: len(fitted.solutions)])
        warn_if_ill_determined(model, fitted.data.sample)
    if len(unfinished := np.flatnonzero(model.report.converged == 0)):
        names = ", ".join(model.component_names[j] for j in unfinished)
        warn(
            f"Training of {names} was still improving at {word('max_iter')}. Raise it, or {word('tol')}.",
            UnfinishedWarning,
        )
    return model, fitted.codes[0].cpu().numpy()


def read_training(options: Options, data: Any, weights: Any, like: Columns | None = None) -> Training:
    """The training data; `like` gives the columns of a fit that has read it before."""
    preserve = options.preserve if isinstance(options, ObservedOptions) else None
    return select_training(read_table(options, data, like), weights, preserve or (), quiet=like is not None)


def checked_spectrum(options: Options, sample: Sample) -> Spectrum:
    """PCA with each component to fit: as many as were asked for, which must be possible, or else all."""
    _, n, p = sample.y.shape
    found = spectrum(sample, options.count or p)
    if options.count is not None and options.count > (rank := found.rank):
        raise DimensionError(
            f"{word('n_components')} is {options.count}, but at most {rank} are possible: these {n} rows of "
            f"{p} varying feature(s) span {rank} dimensions."
        )
    return found


def _model(options: Options, training: Training, fitted: Fit, pca: Tensor) -> Model:
    data, scorer, columns = fitted.data, fitted.scorer, training.columns
    aside = data.aside.flatten().nonzero()[:, 0]
    if len(aside) and fitted.codes.shape[1] == len(training.values):  # they took no part, and are scored all the same
        places = training.positions[aside.cpu().numpy()]
        cells = cells_of(training.table, columns, places).rows(slice(None), aside.device)
        fitted.codes[:, aside] = scorer.codes(scorer.observer.read(cells).cells)
    ordering = fitted.reported_codes()

    # Unknown cells are predicted through the stage that beats PCA by most.
    imputing = int((pca - fitted.mse[0, 1:])[:DEEPEST_IMPUTING_STAGE].argmax()) + 1
    judging = judging_components(scorer.n_components, len(columns.kept))
    codes = fitted.codes if data.whole else scorer.codes(data.cells, max(imputing, judging)).nan_to_num(0.0)
    companions = companions_of(columns).to(codes.device)
    curvature = fit_curvature(scorer, codes[..., :imputing], data.cells, data.covariates, companions, data.weights)
    misfit = fit_misfit(scorer, codes[..., :judging], data.cells, data.weights)
    rows = Rows(
        len(training.table.values),
        len(training.values),
        training.incomplete,
        float(training.weights.sum() ** 2 / np.square(training.weights).sum()),
        training.weighted,
        len(aside),
    )
    parts = scorer._replace(curvature=curvature), quantiles(data.face, ordering), misfit
    return Model(
        options,
        columns._replace(terms=tuple(map(remembered, columns.terms))),
        rows,
        *combine(lambda part: part.to(CPU).contiguous(), parts),
        measure(options, training, fitted, pca, ordering),
    )
