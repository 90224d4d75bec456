"""Covariates as a fit knows them, and a table's covariates in those terms."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fsdam.support.messages import InputError, listing, position, shown, word

from .cells import Covariate
from .labels import key, labelled
from .source import decode, label

MOST_LEVELS = 2000  # of all covariates together
FEW_NUMBERS = 12  # whole numbers with no more values than this, five rows to each, name groups: plates 1 to 8
SMALL_GROUP = 10
COMMON = (0.05, 5)  # the share and the number of rows that make a preserved level worth knowing in new rows


class Term(NamedTuple):
    """A covariate: groups with these `levels`, or else a number, which is standardised."""

    name: str
    preserved: bool
    levels: tuple[str, ...] | None = None
    centre: float = 0.0
    scale: float = 1.0
    common: int = 0  # how many of a preserved term's levels are; they come first
    small: bool = False  # whether most of an adjusted term's groups have at most SMALL_GROUP rows, as participants do


def terms_of(
    found: Mapping[str, Covariate], preserve: Sequence[str], weights: np.ndarray, empty: np.ndarray
) -> tuple[Term, ...]:
    """From the training table's covariates, the preserved ones last. The `empty` rows may lack them."""
    terms = tuple(
        _term(name, found[name], name in preserve, weights, empty) for name in sorted(found, key=preserve.__contains__)
    )
    if (count := sum(len(term.levels or ()) for term in terms)) > MOST_LEVELS:
        raise InputError(f"The covariates have {count:,} levels in all, and the limit is {MOST_LEVELS:,}.")
    return terms


def _term(name: str, covariate: Covariate, preserved: bool, weights: np.ndarray, empty: np.ndarray) -> Term:
    refuse_missing(name, covariate.values, empty)
    if not (present := ~np.isnan(covariate.values)).all():
        covariate, weights = covariate._replace(values=covariate.values[present]), weights[present]
    (values, levels), n = covariate, len(weights)
    if levels is None:
        distinct = np.unique(values)
        if len(distinct) > min(FEW_NUMBERS, n / 5) or (distinct % 1).any():
            centre = float(np.average(values, weights=weights))
            return Term(
                name, preserved, None, centre, float(np.average(np.abs(values - centre), weights=weights)) or 1.0
            )
        levels = tuple(sorted(map(label, distinct)))
    if len(levels) == n:
        raise InputError(
            f"The covariate {shown(name)} has a level for every row, as an ID has, and would account for everything. "
            "Leave it out."
        )
    term = Term(name, preserved, levels)
    sizes = np.bincount(encoded(term, covariate).astype(np.intp))
    if not preserved:
        return term._replace(small=bool(np.median(sizes) <= SMALL_GROUP))
    common = sizes >= max(COMMON[0] * n, COMMON[1])
    return term._replace(levels=tuple(levels[j] for j in np.argsort(~common, kind="stable")), common=int(common.sum()))


def refuse_missing(name: str, values: np.ndarray, empty: np.ndarray | None = None) -> None:
    """Except in the `empty` rows, which get no score."""
    if len(rows := np.flatnonzero(np.isnan(values) if empty is None else np.isnan(values) & ~empty)):
        raise InputError(
            f"The covariate {shown(name)} is missing in {len(rows):,} row(s), first in row {position(rows[0])}. "
            "Fill it in, or leave those rows out."
        )


def new_levels(term: Term, covariate: Covariate) -> list[str]:
    if term.levels is None:
        return []
    (places, labels), unknown = labelled(*covariate), np.isnan(encoded(term, covariate))
    return sorted(labels[int(place)] for place in np.unique(places[unknown & ~np.isnan(places)]))


def require_known(
    terms: Sequence[Term], found: Mapping[str, Covariate], empty: np.ndarray, calibrating: bool = False
) -> None:
    """Refuse new rows whose covariates cannot be adjusted for."""
    for term in terms:
        if term.levels is None and term.name in found and found[term.name].labels is not None:
            raise InputError(f"The covariate {shown(term.name)} was numbers in the training rows, and here it is not.")
        if term.preserved:
            continue
        refuse_missing(term.name, found[term.name].values, empty)
        if not calibrating and (unknown := new_levels(term, found[term.name])):
            raise InputError(
                f"{shown(term.name)} has levels that the model has not seen: {listing(unknown[:10])}. "
                f"Learn them from their rows with {word('calibrate')} first."
            )


def encoded(term: Term, covariate: Covariate) -> np.ndarray:
    """Standardised numbers, or positions among the term's levels; NaN for what is missing or unknown."""
    if term.levels is None:
        return (covariate.values - term.centre) / term.scale
    cells, labels = labelled(*covariate)
    places = {key(level): place for place, level in reversed(list(enumerate(term.levels)))}
    return decode(cells, [places.get(key(each), np.nan) for each in labels])


def nested(terms: Sequence[Term], found: Mapping[str, Covariate]) -> list[tuple[Term, Term]]:
    """Each preserved covariate that is constant within the levels of an adjusted one, with that one."""

    def constant_within(values: np.ndarray, groups: np.ndarray) -> bool:
        _, first, which = np.unique(groups, return_index=True, return_inverse=True)
        return bool((values == values[first][which]).all() and np.ptp(values) > 0)

    pairs = ((a, b) for a in terms if a.preserved for b in terms if b.levels and not b.preserved)
    return [(a, b) for a, b in pairs if constant_within(found[a.name].values, found[b.name].values)]


def remembered(term: Term) -> Term:
    """A term as a fitted model keeps it. A preserved one forgets its rare levels, which could be participants."""
    return term._replace(levels=term.levels[: term.common]) if term.preserved and term.levels is not None else term
