"""The engine's method that a set of options means."""

import math

from fsdam.engine.autoencoder.stages import Method
from fsdam.engine.freeform.method import Freeform
from fsdam.engine.published.method import Published
from fsdam.engine.stepwise.method import Monotone
from fsdam.tables.table import Columns

from .options import FreeformOptions, MonotoneOptions, Options, PublishedOptions


def method_of(options: Options, columns: Columns) -> Method:
    if isinstance(options, MonotoneOptions):
        return _monotone(options, columns)
    if isinstance(options, FreeformOptions):
        return Freeform(
            options.architecture, options.hidden_units, options.alpha, options.max_iter, options.tol, options.n_init
        )
    assert isinstance(options, PublishedOptions)
    return Published(
        options.architecture == "sequential",
        options.constraint,
        options.hidden_units,
        options.epochs,
        options.tau1,
        options.tau2,
        options.tau3,
        options.reduction == "sum",
        options.early_stop,
    )


def _monotone(options: MonotoneOptions, columns: Columns) -> Monotone:
    direction = options.direction
    usual = 1.0 if direction == "increasing" else math.nan
    signs = columns.each(direction if isinstance(direction, dict) else None, usual, "direction")
    return Monotone(
        tuple(signs[index] for index in columns.kept),
        direction == "contrast",
        options.hidden_units,
        options.alpha,
        options.max_iter,
        options.tol,
        options.n_init,
    )
