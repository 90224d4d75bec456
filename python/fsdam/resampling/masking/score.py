"""How well a fitted model predicts each cell of new rows from the rest of its row."""

import numpy as np
import torch

from fsdam.engine.gaussian.posterior import expected
from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.observation.holdout import EXTRA_NOISE
from fsdam.engine.observation.method import Scorer
from fsdam.model.fitted import Block, Model
from fsdam.support.messages import InputError, word
from fsdam.tables.table import Table, some_rows

FOLDS = 10  # the variables are hidden a tenth at a time
MOST_ROWS = 10_000
CHARGE = 0.1  # a spare component can gain 0.08 by mending the curves' ends; two markers with r = 0.4 gain 0.3


def score(model: Model, table: Table) -> float:
    """Q^2 = 1 - sum (F(x) - F(prediction))^2 / sum (F(x) - 1/2)^2, with F a variable's mid-ranks in this table.

    Ranks owe nothing to the scales and limits that a fit has chosen, so any two fits can be compared.
    Each component is charged a tenth of one variable's share, so that one which adds nothing loses.
    """
    table = table.take(some_rows(len(table.values), MOST_ROWS))
    values, predicted = table.measurements, _predicted(model, table)
    if table.sides is not None:  # a prediction beyond a censored cell's limit is right
        predicted = np.where((predicted - values) * table.sides > 0, values, predicted)
    residual = total = 0.0
    for x, guess, seen in zip(values.T, predicted.T, ~np.isnan(values.T), strict=True):
        if seen.any():
            distinct, which, counts = np.unique(x[seen], return_inverse=True, return_counts=True)
            levels = (counts.cumsum() - counts / 2) / counts.sum()
            residual += np.square(levels[which] - np.interp(guess[seen], distinct, levels)).sum()
            total += np.square(levels[which] - 0.5).sum()
    if not total:
        raise InputError(f"The score compares rows with one another, and {word('X')} has no two that differ.")
    return float(1 - residual / total - CHARGE * model.n_components / len(model.columns.kept))


def _predicted(model: Model, table: Table) -> np.ndarray:
    """Each variable in its own units, from the cells of the other folds."""
    p = len(model.columns.kept)
    folds, unexplained = np.random.default_rng(0).permutation(p) % FOLDS, 1 - model.report.explained[-1:]

    def predict(scorer: Scorer, block: Block) -> np.ndarray:
        observer, cells = scorer.observer, scorer.observer.read(block.cells)
        errors = tensor(model.columns.narrow(unexplained), block.device) * observer.gaussian.covariance.variances()
        result = torch.empty_like(cells.lower)
        for fold in np.unique(folds):
            hidden = torch.from_numpy(folds == fold).to(block.device).expand_as(result)
            left = cells.without(hidden)
            sample = Sample(expected(observer.gaussian, left), left.seen, torch.ones_like(result[..., :1]))
            result = scorer.predict_gaps(sample, scorer.scores(left).nan_to_num(), errors + EXTRA_NOISE).where(
                hidden, result
            )
        return model.in_units(observer.undo(result, block.cells.covariates)[0].cpu().numpy(), model.n_components)

    return model.by_rows(table, len(model.columns.names), predict)
