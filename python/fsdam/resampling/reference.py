"""The main fit that replicates repeat, from an estimator that may or may not be fitted."""

from typing import Any

import numpy as np
import torch

from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.ranks import order_scores, quantiles
from fsdam.engine.observation.method import LEVELS
from fsdam.engine.observation.preparing import SEARCH_ROWS
from fsdam.model import fitting
from fsdam.model.fitted import Model, model_of
from fsdam.model.observing import Planned, read_again
from fsdam.model.options import Options
from fsdam.support.messages import InputError, word
from fsdam.tables.training import Training

from .refit import Refit


def is_fitted(holder: Any) -> bool:
    return isinstance(holder, Model) or hasattr(holder, "mse_")


def options_of(holder: Any, weights: Any) -> Options:
    """The options of an estimator, fitted or not. A weighted model needs its weights again."""
    if isinstance(holder, Options):
        return holder
    if hasattr(holder, "_options") and not is_fitted(holder):
        return holder._options()
    model = model_of(holder)
    if model.rows.weighted and weights is None:
        raise InputError(f"The model was fitted with weights. Give the same {word('sample_weight')} here.")
    return model.options


def main_fit(holder: Any, data: Any, weights: Any) -> tuple[Model, np.ndarray, Planned, Refit]:
    """The main fit, its scores and training data, and how to repeat it. An unfitted estimator is fitted first."""
    options = options_of(holder, weights)
    model = model_of(holder) if is_fitted(holder) else fitting.fit(options, data, weights)
    planned = read_again(model.options, data, weights, model.columns, model.plan)
    training = planned.training
    scores = model.transform(training.table.take(training.rows))
    if not _fitted_to(model, training, scores):
        raise InputError(
            f"Give the {word('X')} and {word('sample_weight')} that the model was fitted to. "
            "A model from an earlier release may need fitting again first."
        )
    return model, scores, planned, Refit.of(model.options, planned, model.n_components)


def _fitted_to(model: Model, training: Training, scores: np.ndarray) -> bool:
    """Whether these rows and weights give the distribution of scores that the model holds."""
    if len(training.values) != model.rows.used or not np.array_equal(training.columns.kept, model.columns.kept):
        return False
    with computing(scores.size):
        weights = tensor(training.weights / training.weights.sum())[None, :, None]
        found = quantiles(weights, order_scores(tensor(scores)[None]))
        levels = tensor(LEVELS)
        # Of a long table, a model holds the scores of only some rows.
        tolerance = 0.2 if len(scores) > SEARCH_ROWS else 1e-3
        return torch.allclose(found.at(levels), model.quantiles.at(levels), atol=tolerance)
