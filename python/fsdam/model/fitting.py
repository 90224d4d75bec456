"""From a table and options to a fitted model."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.gaussian.effects import Effects
from fsdam.engine.machine.runtime import CPU, computing, tensor
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.pca import Spectrum, spectrum
from fsdam.engine.numerics.ranks import quantiles
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.imputation import fit_predictor
from fsdam.engine.observation.method import Fit, Goal, Remark
from fsdam.engine.observation.misfit import fit_misfit, judging_components
from fsdam.support.messages import DimensionError, word
from fsdam.support.resources import on_device, progress, require_memory
from fsdam.tables.covariates import Term, remembered

from . import costs
from .fitted import Model, Rows
from .measures import measure
from .methods import method_of
from .observing import Planned, prepare_members, read_training, roles_of
from .options import NetworkOptions, Options
from .remarks import warn_of_fit

DEEPEST_IMPUTING_STAGE = 8
RESCORED_CELLS = 20_000  # a smaller table is scored again, so that `transform` gives the same to the last bit


def fit(options: Options, data: Any, weights: Any = None) -> Model:
    return train(options, read_training(options, data, weights))[0]


def fit_and_score(options: Options, data: Any, weights: Any = None) -> tuple[Model, np.ndarray]:
    """The model and the scores of all the rows, which training has mostly computed already."""
    planned = read_training(options, data, weights)
    (model, scores), table = train(options, planned), planned.training.table
    if len(scores) < len(table.values) or table.values.size < RESCORED_CELLS:  # some rows took no part
        scores = model.transform(table)
    return model, scores


def train(options: Options, planned: Planned) -> tuple[Model, np.ndarray]:
    """Check everything, then train. Returns the model, and the scores of the rows that it scored on the way."""
    training = planned.training
    options = options.settled(training.columns)
    n, p = training.values.shape
    require_memory(
        costs.fit_bytes(options, n, p),
        f"A fit of {n:,} rows and {p:,} variables with these options",
        "Use fewer components, rows"
        + (f", starts or {word('hidden_units')}." if isinstance(options, NetworkOptions) else " or variables."),
    )
    seconds = min(options.count or p, p) * costs.cpu_seconds(options, n, p)
    model, scores, remarks = on_device(options.device, n, seconds, partial(_train_on, options, planned))
    warn_of_fit(model, remarks)
    return model, scores


def _train_on(options: Options, planned: Planned, device: torch.device) -> tuple[Model, np.ndarray, list[Remark]]:
    training = planned.training
    method, (n, p) = method_of(options, planned), training.values.shape
    with computing(n * p), progress(min(options.count or p, n - 1, p), "component", options.verbose) as tick:
        tick(0)
        roles = roles_of(training.columns.terms)
        prepared = prepare_members(options, roles, planned.cells(), training.weights[None], device, tick)
        pca = checked_spectrum(options, prepared.sample).errors
        goal = Goal(len(pca), options.share, options.count is not None)
        fitted = method.fit(prepared, goal, Starts(options.random_state, (0,)), tick)
        model = model_of_fit(options, planned, fitted, pca[: len(fitted.solutions)])
        return model, fitted.scores[0].cpu().numpy(), fitted.remarks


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


def model_of_fit(options: Options, planned: Planned, fitted: Fit, pca: Tensor) -> Model:
    training, data, scorer = planned.training, fitted.data, fitted.scorer
    columns, scores, weights = training.columns, fitted.search_scores(), fitted.data.search.weights
    # Unknown cells are predicted through all the factors, or through the stage that beats PCA by most.
    best = int((pca - fitted.mse[0, 1:])[:DEEPEST_IMPUTING_STAGE].argmax()) + 1
    imputing = scorer.n_components if options.joint else best
    predictor = fit_predictor(scorer, scores[..., :imputing], data.cells, weights)
    judging = judging_components(scorer.n_components, len(columns.kept))
    misfit = fit_misfit(scorer, scores[..., :judging], data.cells, weights)
    rows = Rows(
        len(training.table.values),
        len(training.values),
        training.incomplete,
        float(training.weights.sum() ** 2 / np.square(training.weights).sum()),
        training.weighted,
    )
    reported, ordering = fitted.reported()
    terms = tuple(map(remembered, columns.terms))
    observer = scorer.observer._replace(effects=_of_levels(scorer.observer.effects, terms))
    return Model(
        options=options,
        columns=columns._replace(terms=terms),
        plan=planned.plan,
        rows=rows,
        scorer=_on_host(scorer._replace(observer=observer)),
        predictor=_on_host(predictor),
        quantiles=_on_host(quantiles(reported.weights, ordering)),
        misfit=_on_host(misfit),
        level_errors=tuple(
            tensor(np.zeros((1, table.shape[1], scores.shape[2]))) for table in observer.effects.coefficients
        ),
        report=measure(options, planned, fitted, pca, reported, ordering),
    )


def _of_levels(effects: Effects, terms: tuple[Term, ...]) -> Effects:
    """The effects of these terms' levels alone."""
    pairs = zip(terms, effects.coefficients, strict=False)
    tables = tuple(table if term.levels is None else table[:, : len(term.levels)] for term, table in pairs)
    return effects._replace(coefficients=tables, roles=roles_of(terms))


def _on_host[Tree](parts: Tree) -> Tree:
    return combine(lambda part: part.to(CPU).contiguous(), parts)
