"""Where an assay stops reading: its declared limits, and the floor and ceiling at which its values tie."""

import numpy as np

from fsdam.support.messages import InputError, listing, shown, word

from .entries import ENDS, Request
from .evidence import Evidence
from .plan import SIDES, Scales, inwards, normal_quantiles, outwards
from .sorted import FEWEST_CELLS, Sorted

PILE = 4  # cells, at the least, make a floor or a ceiling
# Of the depth: the share of the measured cells that are near a limit; the power, since the crowding goes on
# increasing beyond it; and the cells that a marker borrows from the others.
NEAR, STEEPER, BORROWED = 0.1, 1.25, 10
SUBSTITUTES = np.array([1 / 2, 2**-0.5])  # the shares of a limit that laboratories write for a non-detect


def decide(evidence: Evidence, request: Request, caps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The limits and the ties. `caps` are ties that looked like codes."""
    cells, written, table = evidence.cells, evidence.written, evidence.table
    limits = evidence.limits.copy()
    limits[:, list(table.levels)] = SIDES * np.inf
    _require_order(limits, table.labels)
    undeclared = request.continuous & np.isnan(request.limits[0])
    for j in np.flatnonzero(undeclared & (cells.ends()[0] < written.outermost[0])).tolist():
        limits[0, j] = _substituted(evidence, j)

    # A pile at or within a written limit is of measured values, as the first dilution of a titre is.
    ties = found = np.where(np.isfinite(caps), caps, piles(evidence))
    ties = np.where(request.continuous & ~(SIDES * ties <= SIDES * written.outermost), ties, SIDES * np.inf)
    # Where some cells lie beyond a declared limit, those at it were measured. Otherwise they are the non-detects.
    beyond = (SIDES * cells.ends() > SIDES * outwards(limits)) | (SIDES * written.outermost >= SIDES * limits)
    ties = np.where(beyond & np.isfinite(limits), SIDES * np.inf, SIDES * np.minimum(SIDES * ties, SIDES * limits))
    # A spreadsheet rounds a floor such as 0.5 / sqrt 2, which must still hold its pile.
    rounded = np.isclose(request.ties, found, rtol=1e-6, atol=0) & (SIDES * request.ties > SIDES * found)
    _require_cells(cells, request.ties, table.labels)
    return limits, np.where(np.isnan(request.ties), ties, np.where(rounded, found, request.ties))


def _substituted(evidence: Evidence, j: int) -> float:
    """Non-detects that are "<5" in some rows and 2.5 in others are all under a limit of 5. Otherwise -inf.

    The substitute is the marker's least value, and most of the numbers under the limit are it.
    """
    table, x = evidence.table, evidence.cells.values[j]
    assert table.sides is not None
    own = np.unique(table.values[table.sides[:, j] < 0, j])
    halved = np.isclose(x[0], own[:, None] * SUBSTITUTES, rtol=0.02, atol=0).any(1)
    return float(min(own[halved & (2 * np.sum(x == x[0]) > np.searchsorted(x, own))], default=-np.inf))


def _require_order(limits: np.ndarray, names: tuple[str, ...]) -> None:
    if len(crossed := np.flatnonzero(limits[0] >= limits[1])):
        low, high = limits[:, crossed[0]]
        raise InputError(
            f"{word('lower')} must be below {word('upper')}, but for {listing(names[j] for j in crossed[:10])} "
            f"it is not: {low:g} against {high:g}."
        )


def _require_cells(cells: Sorted, ties: np.ndarray, names: tuple[str, ...]) -> None:
    low, high = cells.ends()
    for side, j in np.argwhere(np.stack([ties[0] >= high, ties[1] <= low]) & (high > low))[:1]:
        raise InputError(
            f"The plan's `{ENDS['ties'][side]}` for {shown(names[j])}, {ties[side, j]:g}, would censor all of its "
            f"values, which run from {low[j]:g} to {high[j]:g}."
        )


def piles(evidence: Evidence) -> np.ndarray:
    """The values at which a continuous marker's cells pile up at either end, or infinities."""
    cells = evidence.cells
    ends, (low, high) = cells.trimmed(), cells.quantiles(0.05, 0.95)
    before, after = cells.below(ends), cells.up_to(ends)
    neighbours = cells.at(np.stack([after[0], before[1] - 1]))
    tied, beyond = after - before, np.stack([before[0] - cells.start, cells.stop - after[1]])
    # More than rounding would give, with next to nothing beyond; and not a rare value far out.
    piled = (
        (tied >= PILE) & (tied > 2 * cells.ties(neighbours)) & (tied >= 4 * beyond) & (cells.size - tied > 2 * beyond)
    )
    piled &= (tied >= 0.05 * cells.size) | (np.abs(ends - neighbours) / 3 < high - low)
    return np.where(piled & ~evidence.discrete, ends, SIDES * np.inf)


def measured(cells: Sorted, limits: np.ndarray, ties: np.ndarray) -> Sorted:
    """The cells that are censored by neither."""
    return cells.within(outwards(limits)).between(inwards(ties))


def nearest(evidence: Evidence, measured: Sorted, scales: Scales, ties: np.ndarray) -> np.ndarray:
    """What a tied cell or a "<LOD" is known to lie beyond: the nearest measured value, or a written limit before that.

    One typo would take all such cells with it. So a value does not count if it is further beyond the trimmed end than
    twice that end's distance from the quartile.
    """
    trimmed, quartiles = scales.apply(measured.trimmed()), scales.apply(measured.quantiles(0.25, 0.75))
    reach = np.where(trimmed != quartiles, scales.invert(3 * trimmed - 2 * quartiles), SIDES * np.inf)
    ends, written = measured.within(np.where(np.isnan(reach), SIDES * np.inf, reach)).ends(), evidence.written
    before = np.where(SIDES * written.outermost < SIDES * ties, SIDES * written.outermost, np.nan)
    found = SIDES * np.fmax(SIDES * ends, before)
    return np.where((np.isfinite(ties) | written.named) & ~np.isnan(found), found, ties)


def _beyond(cells: Sorted, inner: Sorted) -> list[Sorted]:
    return [cells._replace(stop=inner.start), cells._replace(start=inner.stop)]


def tally(evidence: Evidence, measured: Sorted, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of censored cells; and their shares, with those of piles that are taken as they come."""
    cells, written = evidence.cells, evidence.written
    counts = written.counts + [each.size for each in _beyond(cells, measured)]
    if (left := request.as_given | (np.isinf(request.ties) & (counts == 0) & ~request.ordinal)).any():
        measured = measured.between(np.where(left, piles(evidence), SIDES * np.inf))
    weights = written.weights + [each.weight for each in _beyond(cells, measured)]
    return counts, weights / (cells.weight + written.weights.sum(0)).clip(1e-300)


def depth(evidence: Evidence, measured: Sorted, scales: Scales, limits: np.ndarray) -> np.ndarray:
    """How far values lie beyond a declared limit, over what a normal marker's would: at most 1.

    Readings often crowd at an assay's background, and then those just inside the limit are close together too. On a
    normal plot of y, depth = (the slope from the limit over the NEAR cells / the slope over most cells)^STEEPER.
    """
    written, found = evidence.written, np.ones_like(limits)
    limit = np.where(np.isfinite(limits), limits, written.outermost)
    if not np.isfinite(limit).any():
        return found
    censored = written.weights + [each.weight for each in _beyond(evidence.cells, measured)]
    total = (measured.weight + censored.sum(0)).clip(1e-300)

    def slope(i: int, level: float) -> np.ndarray:
        """Up to the end of a run of tied values, so that rounding does not pass for crowding."""
        (value,) = measured.quantiles(1 - level if i else level)
        passed = measured._replace(start=measured.below(value)) if i else measured._replace(stop=measured.up_to(value))
        point = value / 2 + measured.at(passed.start - 1 if i else passed.stop) / 2
        shares = np.stack([censored[i], censored[i] + passed.weight]) / total
        rise = np.abs(
            np.diff(scales.apply(np.stack([np.where(np.isfinite(limit[i]), limit[i], point), point])), axis=0)
        )
        return rise[0] / np.diff(normal_quantiles(shares.clip(1e-6, 1 - 1e-6)), axis=0)[0].clip(1e-9)

    for i in (0, 1):
        if (own := np.isfinite(limit[i]) & (censored[i] > 0) & (measured.size >= FEWEST_CELLS)).any():
            logs = np.log((slope(i, NEAR)[own] / slope(i, 0.95)[own].clip(1e-300)).clip(0.1, 2))
            # A slope from k cells is known to a share 1 / sqrt(k), so each leans on the markers' mean.
            cells = NEAR * measured.size[own]
            logs = (cells * logs + BORROWED * (cells * logs).sum() / (cells.sum() + BORROWED)) / (cells + BORROWED)
            found[i, own] = np.exp(STEEPER * logs).clip(max=1)
    return found
