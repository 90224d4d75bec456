"""The fences, beyond which a marker's working scale flattens."""

import numpy as np

from .entries import Request
from .evidence import Evidence
from .plan import SIDES, Scales
from .sorted import FEWEST_CELLS, Sorted

REACH = 0.5  # of the span from the 5% to the 95% quantile, beyond those: 3.3 standard deviations of a normal marker
UNSURE = 30  # cells, at which those quantiles are so unsure that the fences are twice as far out
WIDTH = 1 / 20  # of the flattening, over the distance between the fences: a tenth of that span
USUAL = 2.0  # interquartile ranges beyond the quartiles, which for a normal marker is at the fences


def decide(
    evidence: Evidence, request: Request, measured: Sorted, scales: Scales
) -> tuple[Scales, np.ndarray, np.ndarray]:
    """The scales, with each plain log holding out to its fence; the fences; and the widths."""
    plain = scales.logged & (scales.shift == 0)
    wanted = request.continuous | np.isfinite(request.fences).any(0)
    quantiles, size = _central(evidence, measured, wanted)
    low, high = y = scales.apply(quantiles)
    usable = (size >= FEWEST_CELLS) & (high > low)
    y = np.where(usable, y + SIDES * REACH * (1 + (UNSURE / size.clip(1)) ** 2) * (high - low), SIDES * np.inf)
    own = np.where(usable, np.where(plain, scales.undo(y), scales.invert(y)), y)
    fences = np.where(np.isnan(request.fences), np.where(request.continuous, own, SIDES * np.inf), request.fences)
    fences = np.where(request.ordinal, SIDES * np.inf, _rounded(fences))
    scales = scales._replace(edge=np.where(plain & (fences[0] > 0), np.minimum(scales.edge, fences[0]), scales.edge))
    # A user may give one fence alone. The width is then measured from where the other would be, or the data end.
    both = np.where(np.isfinite(fences), fences, np.where(usable, own, measured.ends()))
    width = WIDTH * np.abs(np.diff(scales.apply(both), axis=0)[0])
    return scales, fences, np.where(width > 0, width, 1)


def _rounded(x: np.ndarray) -> np.ndarray:
    """To 13 digits, so that a reader of CSV files who misses the last bit gives the very same fit."""
    unit = 10.0 ** (12 - np.floor(np.log10(np.abs(x).clip(1e-280, 1e280))))
    return np.round(x * unit) / unit


def _central(evidence: Evidence, measured: Sorted, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 5% and the 95% quantile, and the number of cells behind them.

    A value that most cells have, such as a count of 0, would leave no span. It counts once.
    """
    low, middle, high = measured.quantiles(0.05, 0.5, 0.95)
    size = measured.size
    if len(tied := np.flatnonzero(wanted & (2 * measured.ties(middle) > size))):
        x, (least, most) = evidence.numbers(tied), measured.ends()[:, tied]
        others = Sorted.of(np.where((x >= least) & (x <= most) & (x != middle[tied]), x, np.nan), evidence.weights)
        theirs = others.quantiles(0.05, 0.95)
        low[tied], high[tied], size[tied] = (
            np.fmin(theirs[0], middle[tied]),
            np.fmax(theirs[1], middle[tied]),
            others.size,
        )
    return np.stack([low, high]), size


def usual(measured: Sorted, scales: Scales, fences: np.ndarray) -> np.ndarray:
    """Ends like the fences, but from the quartiles too, so that they hold with many rows far out."""
    low, high = y = scales.apply(measured.quantiles(0.25, 0.75))
    ends = np.where(high > low, scales.invert(y + SIDES * USUAL * (high - low)), SIDES * np.inf)
    return np.where(np.isfinite(fences), SIDES * np.minimum(SIDES * ends, SIDES * fences), fences)
