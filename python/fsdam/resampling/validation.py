"""Cross-validation on masked cells (Scholz 2012): how many components, and does nonlinearity pay?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from fsdam.engine.machine.runtime import CPU, computing
from fsdam.model import fitting
from fsdam.model.fitted import model_of
from fsdam.model.measures import error_unit
from fsdam.model.methods import method_of
from fsdam.model.observing import Planned, prepare_members, read_again, read_training
from fsdam.model.options import Options
from fsdam.support import checks
from fsdam.support.messages import InputError, word
from fsdam.tables import table
from fsdam.tables.training import Training

from . import reference
from .draws import labels
from .masking import choice, lone
from .masking.folds import Folds, Squares
from .refit import Refit

MOST_ROWS = 10_000
MOST_REPEATS = 4  # unasked; fewer where they hide ENOUGH_CELLS, since the masks' own noise is then slight
ENOUGH_CELLS = 20_000


@dataclass(frozen=True, repr=False)
class Validation:
    """Errors on held-out cells.

    Attributes
    ----------
    n_components : the fewest whose error is within one paired standard error of the least; it can be 0.
    still_falling : whether that is just the most that were asked for, so that more may be better.
    n_leading : the fewest that hold 80% of what `n_components` gain.
    alpha : the ridge of that choice.
    lone : the markers that the others do not predict, whose latents masking cannot see: the share of each that
        is `predicted`, and the `component` with which a fit to the whole table first holds half of it, if any.
    unpredicted : the names of those that `n_components` do not hold.
    n_advised : the fewest components that include all those in `lone`. Lone markers that are more than ten, or
        half of the table, get none.
    null_error : the error with no component.
    errors : by `alpha` and `n_components`, the `error`, linear PCA's on the same masks, the `gain` over one component
        fewer, and the gain `over_pca`, each with its standard error. Those of the gains are of paired differences.
    variables : each variable's error as a share of its variance, by number of components.
    """

    n_components: int
    still_falling: bool
    n_leading: int
    alpha: float | None
    lone: pd.DataFrame
    unpredicted: list[str]
    n_advised: int
    null_error: float
    errors: pd.DataFrame
    variables: pd.DataFrame


def cross_validate(
    model: Any,
    X: Any,
    *,
    alphas: Sequence[float] | None = None,
    n_folds: int = 5,
    n_repeats: int | None = None,
    clusters: Any = None,
    sample_weight: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Validation:
    """Hide cells of X, refit `model`, and predict them with 0 ... `model.n_components` components.

    A model that names no number of components tries more until the error stops falling. Each of `n_repeats` masks
    deals every row's cells into `n_folds` folds; by default there are 4 masks, and fewer for a large table. Rows
    with the same label in `clusters`, such as one participant's visits, lose the same cells and count as one unit in
    the standard errors. Of a longer table, 10,000 random rows are used.
    """
    options, seed = reference.options_of(model, sample_weight), checks.seed(random_state)
    if not options.takes_cells:
        raise InputError(f"Cross-validation hides cells, which the published recipe cannot take. Use {word('FSDAM')}.")
    n_folds = checks.whole("n_folds", n_folds, 2, 100)
    n_repeats = None if n_repeats is None else checks.whole("n_repeats", n_repeats, 1, 1000)
    if reference.is_fitted(model):
        planned = read_again(options, X, sample_weight, model_of(model).columns, model_of(model).plan)
    else:
        planned = read_training(options, X, sample_weight)
    training = planned.training
    tried = _with_each_ridge(options.settled(training.columns), alphas)
    rows = table.some_rows(len(training.values), MOST_ROWS, seed)
    refit, unit = _refit(tried[0], planned, rows)
    methods = [method_of(each, planned) for each in tried]
    folds = Folds(refit, unit, methods, _clusters(clusters, training, rows), n_folds, seed)
    n, p, possible = refit.shape
    n_fits = n_folds * (n_repeats or min(MOST_REPEATS, -(-ENOUGH_CELLS // (n * p))))
    if options.count is None:
        squares = choice.until_it_turns(folds, possible, n_fits, n_jobs)
    else:
        squares = folds.run(range(1, options.count + 1), n_fits, n_jobs)
    return _result(squares, tried, planned, possible)


def _with_each_ridge(options: Options, alphas: Sequence[float] | None) -> list[Options]:
    if alphas is None:
        return [options]
    if not hasattr(options, "alpha"):
        raise InputError(f"This model has no ridge for {word('alphas')} to set.")
    if not (ridges := [checks.nonnegative("alphas", alpha) for alpha in np.ravel(alphas).tolist()]):
        raise checks.refuse("alphas", "one or more numbers", alphas)
    return [replace(options, alpha=alpha) for alpha in ridges]  # type: ignore[call-arg]


def _clusters(clusters: Any, training: Training, rows: np.ndarray) -> np.ndarray:
    if clusters is None:
        return np.arange(len(rows))
    numbers: np.ndarray = pd.factorize(labels(clusters, "clusters", training)[rows])[0]
    if numbers.max() < 2:
        raise InputError(f"Cross-validation needs three or more {word('clusters')}, not {numbers.max() + 1}.")
    return numbers


def _refit(options: Options, planned: Planned, rows: np.ndarray) -> tuple[Refit, Tensor]:
    """How to fit these rows, with the most components that they can have; and the unit in which errors are told."""
    if (p := len(planned.training.columns.kept)) < 2:
        raise InputError("Cross-validation predicts each variable from the others, and needs two that vary.")
    refit = Refit.of(options, planned, 1)
    refit = replace(refit, cells=refit.drawn(rows[None]), weights=refit.weights[rows])
    with computing(len(rows) * p):
        data = prepare_members(options, refit.roles, refit.cells, refit.weights[None], CPU)
        rank = fitting.checked_spectrum(options, data.sample).rank
        unit = data.observer.scaling.scale / error_unit(options, data.observer.scaling).sqrt()
    return replace(refit, n_components=min(rank, options.most_components(p))), unit


def _result(squares: Squares, tried: list[Options], planned: Planned, possible: int) -> Validation:
    (ridge, count), columns = choice.choose(squares), planned.training.columns
    alphas, errors = [getattr(options, "alpha", None) for options in tried], squares.mean(squares.by_unit[ridge])
    shares = squares.by_variable[ridge, 1:] / squares.by_variable[ridge, 0].clip(1e-300)
    advice = lone.advise(tried[ridge], planned, 1 - shares.min(0), count, possible)
    names = pd.Index(columns.names, name="variable")
    return Validation(
        n_components=count,
        still_falling=count == squares.most < possible,
        n_leading=choice.leading(errors[: count + 1]),
        alpha=alphas[ridge],
        lone=advice.markers,
        unpredicted=advice.unheld,
        n_advised=advice.n_components,
        null_error=float(errors[0]),
        errors=_errors(squares, alphas),
        variables=pd.DataFrame(columns.widen(shares, np.nan).T, names, np.arange(1, squares.most + 1)),
    )


def _errors(squares: Squares, alphas: list[float | None]) -> pd.DataFrame:
    ours, pca = squares.by_unit[:-1], squares.by_unit[-1, 1:]
    columns = {
        "alpha": np.repeat(np.array(alphas, float), squares.most),
        "n_components": np.tile(np.arange(1, squares.most + 1), len(alphas)),
    }
    for name, se_name, sums in (
        ("error", "se", ours[:, 1:]),
        ("pca_error", "pca_se", np.broadcast_to(pca, ours[:, 1:].shape)),
        ("gain", "gain_se", ours[:, :-1] - ours[:, 1:]),
        ("over_pca", "over_pca_se", pca - ours[:, 1:]),
    ):
        columns |= {name: squares.mean(sums).ravel(), se_name: squares.standard_error(sums).ravel()}
    return pd.DataFrame(columns)
