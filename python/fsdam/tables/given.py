"""A table's other columns, on which multiple imputation is conditional."""

from itertools import compress
from typing import Any

import numpy as np

from fsdam.support import checks
from fsdam.support.messages import DataWarning, InputError, Notice, abridged, listing, shown, warn, word

from .source import LABELLED, Coding
from .table import Columns, Table, open_table

ROWS_PER_TERM = 5  # in a level, and in the table for each term of the regression


def given_columns(data: Any, table: Table, model: Columns, given: Any) -> np.ndarray:
    """The `given` columns of `data`, or by default all that are usable, as uncorrelated terms of unit variance."""
    header, take, _ = open_table(data)
    adjusted, preserved = ([term.name for term in model.terms if term.preserved == kind] for kind in (False, True))
    markers, taken = set(table.places), {*adjusted, *compress(model.names, model.empty)}
    others = {name: j for j, name in enumerate(header or ()) if j not in markers and name not in taken}
    asked = list(others) if given is None else [name for name in checks.names("given", given) if name not in adjusted]
    if absent := [name for name in asked if name not in others]:
        raise InputError(f"{word('given')} names {listing(absent)}, which is no other column of {word('X')}.")
    if given is None and (lacking := [name for name in preserved if name not in others]):
        warn(
            f"{word('X')} lacks {listing(lacking)}, which the fit preserved. The draws know nothing of it, so a "
            "regression on it in the completed tables is pulled towards 0.",
            DataWarning,
        )
    source, n = take([others[name] for name in asked]), len(table.values)
    terms, used, unused = [np.empty((n, 0))], list[str](), list[str]()
    for j, name in enumerate(asked):
        own = _terms(source.values[:, j], source.codings.get(j))
        fits = own.shape[1] and ROWS_PER_TERM * (own.shape[1] + sum(each.shape[1] for each in terms)) < n
        terms += [own] * bool(fits)
        (used if fits else unused).append(name)
    reason = "constant, an ID, a date, or more than these rows can bear"
    if given is not None and unused:
        raise InputError(f"The draws cannot be {word('given')} {listing(unused)}: each is {reason}.")
    if given is None and asked:
        sentences = (
            f"The draws are conditional on {abridged(map(shown, used), len(used), 20)}. " * bool(used),
            f"They ignore {abridged(map(shown, unused), len(unused), 20)}: {reason}. " * bool(unused),
        )
        warn(f"{''.join(sentences).replace('They', 'The draws', not used)}{word('given')} chooses.", Notice)
    return _whitened(np.hstack(terms))


def _terms(cells: np.ndarray, coding: Coding | None) -> np.ndarray:
    """A number, or an indicator of each level that is not rare. Where a number is missing, an indicator of that too."""
    missing = ~np.isfinite(cells)
    if missing.all() or (coding is not None and coding.kind not in LABELLED):
        return np.empty((len(cells), 0))
    if coding is None:
        scaled = cells / (np.abs(cells[~missing]).max() or 1)
        terms = np.c_[np.where(missing, scaled[~missing].mean(), scaled), missing]
    else:
        levels, counts = np.unique(cells[~missing], return_counts=True)
        if len(common := levels[counts >= ROWS_PER_TERM]) > checks.MOST_LEVELS:
            return np.empty((len(cells), 0))
        terms = (cells[:, None] == common).astype(float)
    return terms[:, np.ptp(terms, axis=0) > 0]


def _whitened(terms: np.ndarray) -> np.ndarray:
    if not terms.shape[1]:
        return terms
    standardised = (terms - terms.mean(0)) / terms.std(0)
    variances, axes = np.linalg.eigh(np.einsum("ij,ik->jk", standardised, standardised) / len(terms))
    return np.einsum("ij,jk->ik", standardised, axes[:, variances > 1e-8] / np.sqrt(variances[variances > 1e-8]))
