"""Warnings about a training table that can be fitted, but perhaps not as its owner meant."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from fsdam.support.messages import DataWarning, abridged, listing, shown, warn, word

from . import numbering, text
from .covariates import Term, nested
from .table import Columns, Table

MOST_NAMED = 20


def warn_of_table(table: Table, columns: Columns, values: np.ndarray, gaps: bool) -> None:
    """Of the rows that are fitted. `values` has the columns that are."""
    names = [columns.names[j] for j in columns.kept]
    _warn_of_left_out(columns, censored=table.sides is not None)
    if gaps:
        _warn_of_strangers(values, names)
    if ids := [names[j] for j in numbering.among_markers(values, names) if columns.kept[j] not in columns.levels]:
        warn(
            f"Fitted as markers, though they look like row, sample or barcode numbers: {_some(ids)}. "
            f"If they are, leave them out of {word('X')}.",
            DataWarning,
        )
    _warn_of_order(columns)
    for term in columns.terms:
        if term.levels is None:
            _warn_of_trend(term, table.covariates[term.name].values, values)
    for preserved, groups in nested(columns.terms, table.covariates):
        _warn_of_nesting(preserved, groups, len(np.unique(table.covariates[preserved.name].values)))


def _some(names: Sequence[str]) -> str:
    return abridged(map(shown, names), len(names), MOST_NAMED)


def _warn_of_left_out(columns: Columns, censored: bool) -> None:
    if empty := list(compress(columns.names, columns.empty)):
        warn(f"Columns with no number in them are left out of the fit: {_some(empty)}.", DataWarning)
    if constant := list(compress(columns.names, np.isfinite(columns.constants))):
        which = "Constant columns" + ", and those hardly ever within their limits," * censored
        warn(f"{which} are left out of the fit, and rebuilt as they are: {listing(constant)}.", DataWarning)


def _warn_of_strangers(values: np.ndarray, names: Sequence[str]) -> None:
    """Name two sets of markers that no row has together, if there are any."""
    if not np.isnan(values[:1000]).any(1).all():  # a row has them all
        return
    seen = ~np.isnan(values)
    counts = seen.sum(0)
    sparse = np.flatnonzero(counts + counts.min() <= len(values))  # two others must share a row
    bits = np.packbits(seen[:, sparse].T, axis=1)

    def strangers(j: int) -> np.ndarray:
        return np.flatnonzero(~(bits & bits[j]).any(1))

    for j in np.argsort(counts[sparse], kind="stable")[:200]:
        if len(others := strangers(j)):
            one, other = ([names[k] for k in sparse[group[:20]]] for group in (strangers(others[0]), others))
            warn(
                f"No row has both one of {listing(one)} and one of {listing(other)}. "
                "How those sets relate is inferred from the other markers alone, if there are any.",
                DataWarning,
            )
            return


def _warn_of_order(columns: Columns) -> None:
    """Name the ordered factors whose levels are numbers, or dilutions such as "1:40", that neither rise nor fall."""

    def disordered(levels: Sequence[str]) -> bool:
        parsed = text.parse([level.replace("1:", "").replace("1/", "") for level in levels])
        numbers = parsed.numbers + parsed.sides * 1e-9 * np.abs(parsed.numbers)  # "<10" is just under 10
        steps = np.diff(numbers[~np.isnan(numbers)])
        return bool((steps > 0).any() and (steps < 0).any())

    if found := [j for j, levels in columns.levels.items() if disordered(levels)]:
        levels = columns.levels[found[0]]
        warn(
            f"The levels of {_some([columns.names[j] for j in found])} are numbers out of order, as in "
            f"{abridged(levels, len(levels), 6)}, and are fitted in that order. Put the levels in order, or give the "
            "numbers themselves.",
            DataWarning,
        )


def _warn_of_trend(term: Term, numbers: np.ndarray, markers: np.ndarray) -> None:
    if numbering.is_label(term.name, numbers, markers):
        warn(
            f"The covariate {shown(term.name)} is taken as a trend, but its {len(np.unique(numbers)):,} values look "
            "like labels. Give plate numbers as text or a factor. Give participant numbers to "
            f"{word('regress')} as its {word('subject')}, which keeps the differences between participants.",
            DataWarning,
        )


def _warn_of_nesting(preserved: Term, groups: Term, n_values: int) -> None:
    name, group = shown(preserved.name), shown(groups.name)
    if n_values == len(groups.levels or ()):
        outcome = f"has one {group} for each of its values, so the two cannot be told apart. The scores keep both."
    else:
        outcome = (
            f"is constant within each {group}, so its differences in the scores include those groups' own, and a "
            f"test on the scores is too bold. Test it with {word('regress')}."
        )
    warn(f"The preserved column {name} {outcome}", DataWarning)
