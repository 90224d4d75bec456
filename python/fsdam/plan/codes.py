"""Codes for a missing value, such as 999 or -99: the only numbers that are ever taken as gaps."""

import math

import numpy as np

from .entries import Request
from .evidence import Evidence
from .plan import SIDES, open_ends
from .sorted import TRIM, Sorted

_DIGITS = range(2, 9)
_NINES = [round(10.0**k - last, 2) for k in _DIGITS for last in (1, 0.1, 0.01)]
_OTHERS = [10.0**k - last for k in _DIGITS for last in (2, 3)] + [int(d * k) for k in _DIGITS for d in "678"]
NINES = np.array([-9, *_NINES, *np.negative(_NINES)])
CANDIDATES = np.array([*NINES, -8, -7, *_OTHERS, *np.negative(_OTHERS)])
REMOTE = 5  # ranges of the other values


def decide(evidence: Evidence, request: Request) -> tuple[dict[int, list[float]], np.ndarray]:
    """The codes of the markers that have any; and the ends (2, p) at which what looks like one is an assay's cap."""
    cells, caps = evidence.cells, open_ends(len(request.shifts))
    # Only typos can lie beyond a code, so one shows among the outermost cells.
    outermost = np.arange(math.ceil(TRIM * cells.values.shape[1]) + 1)[:, None]
    ends = cells.at(np.concatenate([cells.start + outermost, cells.stop - 1 - outermost]))
    suspects = np.flatnonzero(request.seeks_codes & np.isin(ends, CANDIDATES).any(0)).tolist()
    found = {j: own for j in suspects if (own := _codes(cells.values[j, : cells.stop[j]], request.limits[:, j]))}
    if continuous := [j for j in found if request.continuous[j]]:
        rows = evidence.without(found).predicted
        for j in continuous:
            caps[:, j] = _caps(evidence.numbers([j])[rows.rows, 0], found[j], rows.from_others[j])
    return {j: [code for code in own if code not in caps[:, j]] for j, own in found.items()} | request.codes, caps


def as_table(codes: dict[int, list[float]], p: int) -> np.ndarray:
    table = np.full((max(map(len, codes.values()), default=0), p), np.nan)
    for j, own in codes.items():
        table[: len(own), j] = own
    return table


def _codes(x: np.ndarray, limits: np.ndarray) -> list[float]:
    """A candidate is a code if it is negative and the marker is not, but for typos that it outnumbers; or if it stands
    apart from the other values. A marker's own detection limit is none.

    It stands apart if it is further from them than their range, typos aside. A long tail can do that by chance, so
    it must also outnumber by two the values that come halfway to it, or else be remote with one such at most.
    """
    candidate = np.isin(x, CANDIDATES) & ~np.isin(x, limits)
    others = x[~candidate]
    if not len(others) or others[0] == others[-1]:
        return []
    typos = math.ceil(TRIM * len(others)) if len(others) > 4 else 0
    low, high = others[[typos, -1 - typos]]
    if low == high:  # a rare sign
        low, high = others[[0, -1]]
    codes, negative = [], np.sum(others < 0)
    for code, count in zip(*np.unique(x[candidate], return_counts=True), strict=True):
        distance = max(code - high, low - code) / (high - low)
        rivals = np.sum(others > (code + low) / 2 if code > high else others < (code + high) / 2)
        apart = distance > 1 and (count >= rivals + 2 or (distance > REMOTE and rivals <= 1))
        if apart or (code < 0 <= low and (not negative or count >= negative + 2)):
            codes.append(float(code))
    return codes


def plausible_range(cells: Sorted) -> np.ndarray:
    """The cells' range and as far again either way, but not across 0. New rows' codes are known by lying outside it."""
    low, high = cells.ends().clip(-1e300, 1e300)
    ends = np.stack([np.where(low >= 0, 0, 2 * low - high), 2 * high - low])
    # Outwards to two digits, so that a saved model does not give the extreme participants' values away.
    step = 10 ** (np.floor(np.log10(np.abs(ends).clip(1e-300))) - 1)
    return np.where(high > low, SIDES * np.ceil(SIDES * ends / step) * step, SIDES * np.inf)


def _caps(x: np.ndarray, codes: list[float], predicted: np.ndarray) -> np.ndarray:
    """Which of a marker's `codes` are the two ends of its assay's range, such as a Ct of 99 for "undetermined".

    A cap is the only code on its side, and its rows are where the other markers say: their `predicted` values, in
    standard deviations, average further out than those of the outermost quarter of the measured cells, and beyond
    chance.
    """
    measured, found = ~np.isnan(x) & ~np.isin(x, codes), open_ends(1)[:, 0]
    for side in (-1, 1) if measured.any() else ():
        own = [code for code in codes if side * (code - np.median(x[measured])) > 0]
        if len(own) == 1 and (rows := x == own[0]).any():
            outer = measured & (side * x >= np.quantile(side * x[measured], 0.75))
            if (side * predicted[rows]).mean() > max((side * predicted[outer]).mean(), 3 / math.sqrt(rows.sum())):
                found[int(side > 0)] = own[0]
    return found
