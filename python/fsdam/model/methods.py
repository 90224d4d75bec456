"""The engine's method that a set of options means."""

import math

from fsdam.engine.factors.method import Joint
from fsdam.engine.freeform.method import Freeform
from fsdam.engine.observation.method import Method
from fsdam.engine.published.method import Published
from fsdam.engine.stepwise.method import Monotone
from fsdam.engine.stepwise.units import units_for
from fsdam.tables.training import Training

from .observing import Planned
from .options import FactorOptions, FreeformOptions, MonotoneOptions, Options, PublishedOptions


def method_of(options: Options, planned: Planned) -> Method:
    training = planned.training
    if isinstance(options, FactorOptions):
        return Joint(
            tuple(planned.untied().tolist()), options.rotation, options.flexibilities, options.max_iter, options.tol
        )
    if isinstance(options, MonotoneOptions):
        return _monotone(options, training)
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


def _monotone(options: MonotoneOptions, training: Training) -> Monotone:
    direction, columns = options.direction, training.columns
    usual = 1.0 if direction == "increasing" else math.nan
    signs = columns.each(direction if isinstance(direction, dict) else None, usual, "direction")
    return Monotone(
        tuple(signs[index] for index in columns.kept),
        direction == "contrast",
        units_for(options.hidden_units, *training.values.shape),
        options.alpha,
        options.max_iter,
        options.tol,
        options.n_init,
    )
