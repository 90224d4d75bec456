"""The main fit that replicates repeat, from an estimator that may or may not be fitted."""

from typing import Any

import numpy as np
import torch

from fsdam.engine.autoencoder.curves import LEVELS
from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.ranks import order_codes, quantiles
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.observation.learning.preparing import REPORTED_ROWS, SEARCH_ROWS
from fsdam.model import fitting
from fsdam.model.fitted import Model, model_of
from fsdam.model.options import FactorOptions, Options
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


def main_fit(holder: Any, data: Any, weights: Any) -> tuple[Model, np.ndarray, Training, Refit]:
    """The main fit, its codes and training data, and how to repeat it. An unfitted estimator is fitted first."""
    options = options_of(holder, weights)
    model = model_of(holder) if is_fitted(holder) else fitting.fit(options, data, weights)
    training = fitting.read_training(model.options, data, weights, model.columns)
    codes = model.transform(training.table.take(training.rows))
    if not _fitted_to(model, training, codes):
        raise InputError(f"Give the {word('X')} and {word('sample_weight')} that the model was fitted to.")
    return model, codes, training, Refit.of(model.options, training, model.n_components)


def _fitted_to(model: Model, training: Training, codes: np.ndarray) -> bool:
    """Whether these rows and weights give the distribution of scores that the model holds."""
    if len(training.values) != model.rows.used or not np.array_equal(training.columns.kept, model.columns.kept):
        return False
    with computing(codes.size):
        weights = tensor(training.weights / training.weights.sum())[None, :, None]
        found = quantiles(Sample(weights, None, weights), order_codes(tensor(codes)[None]))
        levels = tensor(LEVELS)
        # Of a long table, a model holds the scores of only some rows.
        thinned = len(codes) > (SEARCH_ROWS if isinstance(model.options, FactorOptions) else REPORTED_ROWS)
        return torch.allclose(found.at(levels), model.quantiles.at(levels), atol=0.2 if thinned else 1e-3)
