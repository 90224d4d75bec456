"""How much of each component a table's other columns hold."""

from typing import Any, NamedTuple

import numpy as np

from fsdam.model.fitted import model_of
from fsdam.support import checks
from fsdam.support.messages import InputError, abridged, listing, word
from fsdam.tables.cells import covariates
from fsdam.tables.source import LABELLED
from fsdam.tables.table import open_table, some_rows

from .fits import MOST_MAPPED
from .selection import caption

MOST_ROWS = 50_000
MOST_SHOWN = 40
ROWS_PER_VALUE = 5  # a column of whole numbers that has so many is taken as groups, as plate numbers are


class CovariateMap(NamedTuple):
    names: list[str]
    components: list[str]
    shares: np.ndarray  # (columns, components)
    dividers: np.ndarray  # there are none
    note: str


def covariate_map(model: Any, X: Any, variables: Any = None) -> CovariateMap:
    """The adjusted R^2 of the scores' ranks on each of the `variables`, or on X's other columns, the largest first."""
    fitted, (header, take, _) = model_of(model), open_table(X)
    table = fitted.read(X)
    others = {name: j for j, name in enumerate(header or ()) if j not in set(table.places)}
    names = list(others) if variables is None else checks.names("variables", variables)
    if absent := [name for name in names if name not in others]:
        raise InputError(f"{word('variables')} names {listing(absent)}, which is no other column of {word('X')}.")
    rows, m = some_rows(len(table.values), MOST_ROWS), min(fitted.n_leading, MOST_MAPPED)
    scores, shares = fitted.transform(table.take(rows))[:, :m], {}
    for name in names:
        source = take([others[name]])
        if not np.isinf(source.values).any() and all(coding.kind in LABELLED for coding in source.codings.values()):
            values, labels = covariates(source, [name])[name]
            if (share := _share(scores, values[rows], labels is not None)) is not None:
                shares[name] = share
    if not shares:
        raise InputError(f"{word('X')} has no column of groups or numbers besides the markers. Give the whole table.")
    shown = sorted(shares, key=lambda name: -shares[name].max())[:MOST_SHOWN] if variables is None else list(shares)
    unusable = [name for name in names if name not in shares]
    note = caption(
        f"The {len(shown)} largest of {len(shares):,} columns." * (len(shown) < len(shares)),
        f"After adjusting for {', '.join(adjusted)}."
        if (adjusted := [t.name for t in fitted.columns.terms if not t.preserved])
        else "",
        f"Constant, IDs or dates: {abridged(unusable, len(unusable), 5)}." * bool(unusable),
    )
    return CovariateMap(
        shown, fitted.component_names[:m], np.array([shares[name] for name in shown]), np.empty(0), note
    )


def _share(scores: np.ndarray, values: np.ndarray, labelled: bool) -> np.ndarray | None:
    """Between groups, or along the ranks of a number; less what so many terms would hold by chance."""
    from scipy.stats import rankdata

    both = ~np.isnan(values) & ~np.isnan(scores[:, 0])
    distinct, group, sizes = np.unique(values[both], return_inverse=True, return_counts=True)
    n, grouped = len(group), labelled or (ROWS_PER_VALUE * len(distinct) <= len(group) and not (distinct % 1).any())
    terms = len(distinct) - 1 if grouped else 1
    if len(distinct) < 2 or n < 2 * (terms + 1):
        return None
    ranks = rankdata(scores[both], axis=0) - (n + 1) / 2
    if grouped:
        held = np.array([(np.bincount(group, each) ** 2 / sizes).sum() for each in ranks.T])
    else:
        own = rankdata(group) - (n + 1) / 2
        held = np.square((own[:, None] * ranks).sum(0)) / np.square(own).sum()
    return (1 - (1 - held / np.square(ranks).sum(0).clip(1)) * (n - 1) / (n - 1 - terms)).clip(0)
