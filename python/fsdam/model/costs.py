"""What a fit will cost in memory and time, roughly, before it starts."""

from fsdam.engine.autoencoder.stages import SEARCH_ROWS
from fsdam.engine.freeform.method import TRAINING_ROWS
from fsdam.engine.numerics.runtime import BLOCK_CELLS

from .options import FreeformOptions, MonotoneOptions, Options, PublishedOptions


def fit_bytes(options: Options, n: int, p: int) -> float:
    """The peak memory of one fit, beyond the user's table."""
    decoders = 8 * p * min(options.count or p, n, p) ** 2 * (options.share is None)
    return working_bytes(options, n, p) + 24 * n * p + 16 * min(n, p) ** 2 + decoders


def replicate_bytes(options: Options, n: int, p: int, m: int) -> float:
    """The peak memory of one member of a batch: its own copies of the data, and its training."""
    return working_bytes(options, n, p) + 32 * n * (p + m)


def working_bytes(options: Options, n: int, p: int) -> float:
    """The memory that training one member takes beyond the data."""
    k = options.hidden_units
    if isinstance(options, MonotoneOptions):
        return 64.0 * options.n_init * (min(n, SEARCH_ROWS) + k) * (p + k)
    if isinstance(options, FreeformOptions):
        return 120.0 * options.n_init * ((min(n, TRAINING_ROWS) + p + k) * (p + k) + 20 * p * k)
    return 4.0 * n * p + 56.0 * (min(n, max(BLOCK_CELLS.values()) // k) * (p + k) + p * k)


def cpu_seconds(options: Options, n: int, p: int) -> float:
    """The time that one stage of one member takes on a CPU."""
    width = p + options.hidden_units
    if isinstance(options, MonotoneOptions):
        return 3e-9 * (n + 12 * options.n_init * min(n, SEARCH_ROWS)) * width
    if isinstance(options, FreeformOptions):
        return 5e-6 * options.n_init * min(n, TRAINING_ROWS) * width
    assert isinstance(options, PublishedOptions)
    return 5e-9 * options.epochs * n * width
