"""Whole numbers that name rows, samples or participants, and measure nothing."""

import re
from collections.abc import Sequence

import numpy as np

MOST_ROWS = 20_000  # that are looked at
OUTER_COLUMNS = 50  # at either end of a wide table are looked at: among thousands of counts, some pass by chance
FEWEST_VALUES = 10
LARGEST = 1e13  # of 13 digits, as a barcode has at most; far larger floats are whole for want of precision
# Words of a column's name; and whole names, among them those that readers of CSV files give to the rows' own.
_WORDS = {"id", "ptid", "pid", "eid", "subjid", "usubjid", "seqn", "barcode"}
_NAMES = re.compile(r"(sample|specimen|subject|patient|participant|row)(id|no|nr|num|number)?|unnamed0")
_PADDED = re.compile(r"0\d+")


def is_written_so(texts: Sequence[str], n: int) -> bool:
    """Whether n cells with these distinct texts are padded with zeros, or numbered one by one."""
    return any(map(_PADDED.fullmatch, texts)) or (len(texts) == n and all(map(str.isdecimal, texts)))


def is_named_so(name: str) -> bool:
    words = [each.lower() for each in re.findall(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|\d+", name)]
    return not _WORDS.isdisjoint(words) or _NAMES.fullmatch("".join(words)) is not None


def among_markers(values: np.ndarray, names: Sequence[str]) -> list[int]:
    """The columns that are named as IDs are, or that count the rows, or that are barcodes.

    If most columns count the rows, they are ranks; and if most are as large as barcodes, they are intensities.
    """
    p = values.shape[1]
    outer = np.flatnonzero(np.minimum(np.arange(p), np.arange(p)[::-1]) < OUTER_COLUMNS)
    named, counting, barcodes, large = [], [], [], np.fmax.reduce(values[:64, outer]) >= 1e5
    for j in outer[~(values[:64, outer] % 1 > 0).any(0)].tolist():
        x = values[:MOST_ROWS, j]
        x = x[~np.isnan(x)]
        if (x % 1).any() or len(distinct := np.unique(x)) < FEWEST_VALUES or np.abs(x).max() > LARGEST:
            continue
        once = len(distinct) == len(x)
        if is_named_so(names[j]):
            named.append(j)
        # A measurement with so many neighbouring values would have some of them twice.
        elif (once and (np.diff(distinct) == 1).sum() >= min(0.75 * len(x), 30)) or _in_turn(x):
            counting.append(j)
        elif once and distinct[0] >= 1e5 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}"):
            barcodes.append(j)
    few = len(outer) / 2
    return sorted(named + counting * (len(counting) <= few) + barcodes * int(large.sum() <= few))


def _in_turn(x: np.ndarray) -> bool:
    """Whether x rises down the table at an even pace. A marker that it is sorted by has tails, and uneven steps."""
    if ((steps := np.diff(x)) < 0).any() or len(steps := steps[steps > 0]) < 2 * FEWEST_VALUES:
        return False
    low, high = np.quantile(x, [0.25, 0.75])
    regular = np.mean(steps == np.median(steps)) > 0.75 or len(steps) + 1 == len(x) >= 100
    return bool(regular and 0.4 < (high - low) / np.ptp(x) < 0.6)


def is_label(name: str, numbers: np.ndarray, markers: np.ndarray) -> bool:
    """Whether a covariate's numbers name groups: by its name, or by how the `markers` (n, p) differ between them.

    Take the share of each group's rows that are above a marker's median. Between neighbouring values a trend hardly
    moves, so the squared differences of those shares are what chance gives, but for the groups' own effects.
    """
    numbers = numbers[:MOST_ROWS]
    distinct, group, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    if (distinct % 1).any() or len(distinct) <= 3:
        return False
    if is_named_so(name):
        return True
    some = markers[: len(numbers), :: -(-markers.shape[1] // 50)]
    high = (some > np.fmin.reduce(np.sort(some, axis=0)[len(some) // 2 :])).T
    shares = np.array([np.bincount(group, marker) for marker in high]) / sizes
    chance = high.var(1)[:, None] * (1 / sizes[1:] + 1 / sizes[:-1])
    # An age at enrolment carries its few participants' effects too, so the bar is high. It is three standard errors
    # for numbers that are given out in turn, or each to as many rows.
    serial = len(distinct) < 0.75 * len(numbers) and (_in_turn(numbers) or np.mean(sizes == np.median(sizes)) > 0.5)
    bar = min(2.5, 1 + 3 * (3 / len(distinct)) ** 0.5) if serial else 2.5
    return bool(np.square(np.diff(shares)).sum() > bar * chance.sum())
