"""What a fit will cost in memory and time, roughly, before it starts."""

from fsdam.engine.factors.method import MOST_FOUND
from fsdam.engine.freeform.method import TRAINING_ROWS
from fsdam.engine.machine.blocks import GPU_CELLS
from fsdam.engine.observation.preparing import SEARCH_ROWS
from fsdam.engine.stepwise.lines import curved_stages
from fsdam.engine.stepwise.units import units_for

from .options import FreeformOptions, MonotoneOptions, NetworkOptions, Options, PublishedOptions


def fit_bytes(options: Options, n: int, p: int) -> float:
    """The peak memory of one fit, beyond the user's table."""
    m = 1 if options.share else min(options.count or p, n, p)
    return replicate_bytes(options, n, p, m) + 16 * min(n, p) ** 2


def replicate_bytes(options: Options, n: int, p: int, m: int) -> float:
    """The peak memory of one member of a batch: its copies of the data, its training and its finished stages."""
    if not isinstance(options, NetworkOptions):
        m = m if options.count else min(m, MOST_FOUND)
        return (
            32 * n * (p + m) + working_bytes(options, n, p) + 100 * min(n, SEARCH_ROWS) * m**2 + 40 * p * (m + 20) ** 2
        )
    curved = curved_stages(
        m, p, isinstance(options, MonotoneOptions) and options.direction in ("consistent", "contrast")
    )
    stages = curved if options.nested else 1
    networks = 8 * p * stages * (2 * _units(options, n, p) + curved + 16)  # on a wide table, far larger than the data
    return 32 * n * (p + m) + 32 * (n + 3 * p) * (m - curved) + working_bytes(options, n, p) + networks


def working_bytes(options: Options, n: int, p: int) -> float:
    """The memory that training one member takes beyond the data."""
    if not isinstance(options, NetworkOptions):
        return 40.0 * min(n, SEARCH_ROWS) * p + 600.0 * min(n, SEARCH_ROWS, max(256, GPU_CELLS // (4 * p))) * p
    k = _units(options, n, p)
    if isinstance(options, MonotoneOptions):
        rows = min(n, SEARCH_ROWS)
        return options.n_init * (64.0 * (rows + k) * (p + k) + (32 * rows + 112 * k) * p)
    if isinstance(options, FreeformOptions):
        return 120.0 * options.n_init * ((min(n, TRAINING_ROWS) + k) * (p + k) + 20 * p * k)
    return 4.0 * n * p + 56.0 * (min(n, GPU_CELLS // k) * (p + k) + 1.5 * p * k)


def cpu_seconds(options: Options, n: int, p: int) -> float:
    """The time that one stage of one member takes on a CPU."""
    if not isinstance(options, NetworkOptions):
        return 3e-6 * min(n, SEARCH_ROWS) * p
    width = p + _units(options, n, p)
    if isinstance(options, MonotoneOptions):
        return 3e-9 * (n + 12 * options.n_init * min(n, SEARCH_ROWS)) * width
    if isinstance(options, FreeformOptions):
        return 5e-6 * options.n_init * min(n, TRAINING_ROWS) * width
    assert isinstance(options, PublishedOptions)
    return 5e-9 * options.epochs * n * width


def _units(options: NetworkOptions, n: int, p: int) -> int:
    return units_for(options.hidden_units, n, p) if isinstance(options, MonotoneOptions) else options.hidden_units
