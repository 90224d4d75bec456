"""The engine's method that a set of options means, and how each kind is fitted."""

import math
from collections.abc import Callable

from fsdam.engine.autoencoder.stages import Fit, Method, fit_stages
from fsdam.engine.factors.estimation.method import Joint
from fsdam.engine.factors.scoring import fit_factors
from fsdam.engine.freeform.method import Freeform
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.learning.preparing import Prepared
from fsdam.engine.published.method import Published
from fsdam.engine.stepwise.method import Monotone
from fsdam.engine.stepwise.units import units_for
from fsdam.tables.training import Training

from .options import FactorOptions, FreeformOptions, MonotoneOptions, Options, PublishedOptions

AnyMethod = Method | Joint


def fit_method(
    data: Prepared, method: AnyMethod, m: int, starts: Starts, tick: Callable[[int], None], asked: Options | None = None
) -> Fit:
    """Fit m components, or fewer if the `asked` options leave their number to the data."""
    if isinstance(method, Joint):
        return fit_factors(data, method, m, starts, lambda: tick(0), find=asked is not None and asked.count is None)
    share = None if asked is None else asked.share
    if isinstance(method, Monotone):
        return method.fit(data, m, starts, tick, share)
    return fit_stages(data, method, m, starts, tick, share)


def method_of(options: Options, training: Training) -> AnyMethod:
    if isinstance(options, FactorOptions):
        return Joint(options.rotation, options.flexibility, options.max_iter, options.tol)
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
