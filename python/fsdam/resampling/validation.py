"""Cross-validation on masked cells (Scholz 2012): how many components, and does nonlinearity pay?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from fsdam.engine.autoencoder.holdout import HeldOut, held_out_squares, linear_autoencoder
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.runtime import CPU, computing, tensor
from fsdam.engine.observation.observer import Observer
from fsdam.model import fitting
from fsdam.model.fitted import model_of
from fsdam.model.measures import error_unit
from fsdam.model.methods import AnyMethod, method_of
from fsdam.model.observing import prepare_members
from fsdam.model.options import FreeformOptions, MonotoneOptions, Options
from fsdam.support import checks
from fsdam.support.messages import InputError, word
from fsdam.tables import table
from fsdam.tables.training import Training

from . import batches, reference
from .batches import Arrays
from .refit import Refit, converged

MOST_UNASKED = 10  # components
MOST_ROWS = 10_000
# A marker is unpredicted if the others explain next to none of it, or little beside the best-predicted one.
NEXT_TO_NONE = 0.05
LITTLE = 0.2


@dataclass(frozen=True, repr=False)
class Validation:
    """Errors on held-out cells.

    Attributes
    ----------
    n_components : the fewest whose error is within one standard error of the least.
    alpha : the ridge of that choice.
    unpredicted : markers that the others do not predict and that those components do not hold.
        Masking cannot see their latents, and each needs a component of its own.
    n_advised : `n_components` plus one for each of those.
    errors : `error` and `se` by `alpha` and `n_components`, beside linear PCA's on the same masks.
    variables : each variable's error as a share of its variance, by number of components.
    """

    n_components: int
    alpha: float | None
    unpredicted: list[str]
    n_advised: int
    errors: pd.DataFrame
    variables: pd.DataFrame


def cross_validate(
    model: Any,
    X: Any,
    *,
    alphas: Sequence[float] | None = None,
    n_folds: int = 5,
    n_repeats: int = 4,
    sample_weight: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Validation:
    """Hide cells of X, refit `model`, and predict them with 1 ... `model.n_components` components.

    A model that names no number of components tries up to 10. Each of `n_repeats` masks deals every
    row's cells into `n_folds` folds. Of a longer table, 10,000 random rows are used.
    """
    options, seed = reference.options_of(model, sample_weight), checks.seed(random_state)
    if not isinstance(options, MonotoneOptions | FreeformOptions):
        raise InputError(f"Cross-validation hides cells, which the published recipe cannot take. Use {word('FSDAM')}.")
    folds, repeats = checks.whole("n_folds", n_folds, 2, 100), checks.whole("n_repeats", n_repeats, 1, 1000)
    tried = [options.alpha] if alphas is None else [checks.nonnegative("alphas", a) for a in np.ravel(alphas).tolist()]
    if not tried:
        raise checks.refuse("alphas", "one or more numbers", alphas)
    like = model_of(model).columns if reference.is_fitted(model) else None
    training = fitting.read_training(options, X, sample_weight, like)
    methods = [method_of(replace(options, alpha=alpha), training.columns) for alpha in tried]  # type: ignore[arg-type]
    refit, yardstick = _refit(options, training, seed)
    found = batches.run(
        _Folds(refit, yardstick, methods, folds, seed), refit.options, refit.shape, folds * repeats, n_jobs, "fold"
    )
    return _choose(found, tried, folds, training.columns)


def _refit(options: Options, training: Training, seed: int) -> tuple[Refit, Observer]:
    """How to fit the rows that are used, with the most components to try; and the scale on which errors are told."""
    n, p = training.values.shape
    if p < 2:
        raise InputError("Cross-validation predicts each variable from the others, and needs two that vary.")
    refit, rows = Refit.of(options.settled(training.columns), training, 1), table.some_rows(n, MOST_ROWS, seed)
    refit = replace(refit, cells=refit.drawn(rows[None]), weights=refit.weights[rows])
    with computing(len(rows) * p):
        data = prepare_members(refit.options, refit.request, refit.cells, refit.weights[None], CPU)
        return replace(refit, n_components=len(fitting.pca_errors(options, data.sample, MOST_UNASKED))), data.observer


@dataclass(frozen=True)
class _Folds:
    refit: Refit
    yardstick: Observer
    methods: list[AnyMethod]
    n_folds: int
    seed: int

    def hidden(self, number: int) -> np.ndarray:
        """The cells of one fold. A row's cells are dealt out evenly, so no fold takes them all."""
        repeat, fold = divmod(number, self.n_folds)
        rng, (n, p, _) = np.random.default_rng([self.seed, repeat]), self.refit.shape
        dealt = rng.permuted(np.broadcast_to(np.arange(p), (n, p)), axis=1) + rng.permutation(n)[:, None]
        return dealt % self.n_folds == fold

    def __call__(self, numbers: range, device: torch.device) -> Arrays:
        refit, m = self.refit, self.refit.n_components
        hidden = torch.from_numpy(np.stack([self.hidden(number) for number in numbers]))
        cells = refit.cells.without(hidden)
        weights = np.broadcast_to(refit.weights, hidden.shape[:2])
        yardstick = combine(lambda part: part.to(device), self.yardstick)
        held_out = HeldOut.of(
            yardstick,
            refit.cells.rows(slice(None), device),
            hidden.to(device),
            tensor(weights / weights[0].sum(), device)[..., None],
        )
        # A model that does not hold the smaller ones is fitted anew for each number.
        groups = [range(1, m + 1)] if refit.options.nested else [range(j, j + 1) for j in range(1, m + 1)]
        squares, held, done = [], [], []
        for method in self.methods:
            for counts in groups:
                each = replace(refit, method=method, n_components=counts[-1])
                fit = each.fit(cells, weights, refit.plain_starts(len(numbers)), device)
                squares.append(held_out_squares(fit, fit.network, held_out, counts))
                held.append(1 - fit.errors[:, counts.start :] / fit.errors[:, :1].clamp_min(1e-12))
                done.append(converged(fit))
        pca = held_out_squares(fit, linear_autoencoder(fit.data.sample.rows(slice(None)), m), held_out, range(1, m + 1))
        unit = error_unit(refit.options, yardstick.scaling)[..., None]
        arrays = {
            "squares": (torch.cat(squares, 1) * unit).unflatten(1, (-1, m)),
            "held": torch.cat(held, 1).unflatten(1, (-1, m)),
            "pca": pca * unit,
            "null": held_out.squares(fit.data.observer, torch.zeros_like(fit.data.sample.y)) * unit,
            "coverage": held_out.sample.coverage,
        }
        return {"converged": np.all(done, 0), **{name: array.cpu().numpy() for name, array in arrays.items()}}


def _choose(found: Arrays, alphas: Sequence[float | None], n_folds: int, columns: table.Columns) -> Validation:
    cells = found["coverage"].sum((1, 2))

    def mean_and_se(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Repeats reuse the same cells, so only the folds of one repeat count as separate samples.
        totals = np.moveaxis(squares.sum(-1), 0, -1)
        by_fold = totals[..., cells > 0] / cells[cells > 0]
        return totals.sum(-1) / cells.sum(), by_fold.std(-1, ddof=1) / np.sqrt(n_folds)

    (error, se), (pca, pca_se) = mean_and_se(found["squares"]), mean_and_se(found["pca"])
    least = np.unravel_index(error.argmin(), error.shape)
    chosen = int(np.flatnonzero(error.min(0) <= error[least] + se[least])[0])
    ridge, counts = int(error[:, chosen].argmin()), np.arange(1, error.shape[1] + 1)
    shares = found["squares"][:, ridge].sum(0) / np.maximum(found["null"].sum(0), 1e-300)
    predicted = 1 - shares.min(0)
    lone = (predicted < max(NEXT_TO_NONE, LITTLE * predicted.max())) & (found["held"][:, ridge, chosen].mean(0) < 0.5)
    errors = pd.DataFrame(
        {
            "alpha": np.repeat(np.array(alphas, float), len(counts)),
            "n_components": np.tile(counts, len(alphas)),
            "error": error.ravel(),
            "se": se.ravel(),
            "pca_error": np.tile(pca, len(alphas)),
            "pca_se": np.tile(pca_se, len(alphas)),
        }
    )
    variables = pd.DataFrame(columns.widen(shares, np.nan).T, pd.Index(columns.names, name="variable"), counts)
    unpredicted = [columns.names[j] for j in columns.kept[lone]]
    advised = min(chosen + 1 + len(unpredicted), len(columns.kept))
    return Validation(chosen + 1, alphas[ridge], unpredicted, advised, errors, variables)
