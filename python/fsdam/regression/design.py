"""What a regression is told of the rows: a formula's columns, the subjects and their weights."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fsdam.support.messages import InputError, listing, position, shown, word
from fsdam.tables.cells import Covariate
from fsdam.tables.covariates import Term, encoded, new_levels, refuse_missing
from fsdam.tables.labels import key
from fsdam.tables.source import label
from fsdam.tables.table import open_table, read_columns

ALIASED = 1e-7  # of a column's length, what the earlier columns may leave of it; as in R's lm
MOST_COLUMNS = 200
MOST_SLOPES = 4


class Design(NamedTuple):
    """A formula's model matrix."""

    values: np.ndarray  # (n, k)
    names: list[str]  # of its columns
    terms: list[str]  # the term that each column belongs to; "" for the intercept


def formula_columns(
    data: Any, names: Sequence[str], known: Mapping[str, Sequence[str] | None] | None = None
) -> dict[str, Covariate]:
    """The columns that a formula names, with a factor's levels in their own order and one spelling for each.

    New rows get the levels that are `known` from the fit, where None stands for numbers.
    """
    found, (header, take, _) = read_columns(data, names, "that the formula names"), open_table(data)
    for name, column in found.items():
        refuse_missing(name, column.values)
        levels = column.labels if known is None else known[name]
        if levels is None and column.labels is not None:
            raise InputError(f"The covariate {shown(name)} was numbers in the regression, and here it is not.")
        if levels is None:
            continue
        if known is None and (coding := take([(header or ()).index(name)]).codings[0]).kind.endswith("factor"):
            order = [key(label) for label in coding.labels]
            levels = sorted(levels, key=lambda level: order.index(key(level)))
        term = Term(name, False, tuple(levels))
        if unseen := new_levels(term, column):
            raise InputError(
                f"{shown(name)} has levels that the regression has not seen: {listing(unseen[:10])}. "
                f"Its levels are {listing(levels[:20])}."
            )
        if len(levels) < 2:
            raise InputError(f"The covariate {shown(name)} has only one level, {listing(levels)}. Leave it out.")
        found[name] = Covariate(encoded(term, column), term.levels)
    return found


def references(design: Design, variables: Mapping[str, Covariate]) -> list[str]:
    """For each column, where its term's columns are all 0, as "arm = placebo" or "day = 0"; "" if unclear."""
    found, terms = {}, np.array(design.terms)
    for term in filter(None, set(design.terms)):
        names = [name for name in variables if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", term)]
        if len(names) != 1:
            continue
        name, (values, labels) = names[0], variables[names[0]]
        plain = labels is None and term.strip("`") == name
        there = np.zeros(1) if plain else np.unique(values[~design.values[:, terms == term].any(1)])
        if len(there) == 1:
            found[term] = f"{name} = {label(there[0]) if labels is None else labels[int(there[0])]}"
    return [found.get(term, "") for term in design.terms]


class Basis(NamedTuple):
    """A design's columns, recombined: 1, and then terms that are uncorrelated and of unit variance over the rows."""

    values: np.ndarray  # (n, k)
    mixing: np.ndarray  # (k, k): values = design @ mixing, and so the design's coefficients are mixing @ these terms'


def basis_of(design: Design, weights: np.ndarray, argument: str, most: int) -> Basis:
    """By the QR decomposition of the rows that have weight. `weights` sum to 1."""
    x, k = design.values, len(design.names)
    if not 0 < k <= most:
        raise InputError(f"{word(argument)} gives {k:,} columns. It must give from 1 to {most}.")
    require_finite(design)
    triangle = np.linalg.qr(np.c_[x, np.ones(len(x))] * np.sqrt(weights)[:, None], "r")
    if np.count_nonzero(weights) <= k:
        raise InputError(f"{word(argument)} gives {k} columns, and only {np.count_nonzero(weights)} rows are measured.")
    if (aliased := ~(np.abs(triangle.diagonal()) > ALIASED * np.linalg.norm(triangle, axis=0)))[:k].any():
        raise InputError(
            f"{word(argument)} has aliased terms: in the measured rows, {shown(design.names[aliased.argmax()])} is "
            "constant or a combination of the terms before it. Leave it out, or merge levels that no row has."
        )
    if not aliased[k]:
        raise InputError(f"{word(argument)} needs its intercept. Take out the 0 or the - 1.")
    # The columns times the inverse triangle are orthonormal. Turn them so that the first is the constant.
    turn = np.linalg.qr(triangle[:k, k:], "complete")[0]
    mixing = np.linalg.solve(triangle[:k, :k], turn * np.sign(turn[:, 0] @ triangle[:k, k]))
    return Basis(x @ mixing, mixing)


def require_finite(design: Design) -> None:
    if len(cells := np.argwhere(~np.isfinite(design.values))):
        row, column = cells[0]
        raise InputError(f"The term {shown(design.names[column])} is not a finite number in row {position(row)}.")


def require_within(random: Design, subjects: np.ndarray, name: str) -> None:
    """A random slope must vary within somebody's measured rows."""
    _, first, which = np.unique(subjects, return_index=True, return_inverse=True)
    changes = np.abs(random.values - random.values[first][which]).max(0)
    steady = [
        column for column, term, change in zip(random.names, random.terms, changes, strict=True) if term and not change
    ]
    if steady:
        raise InputError(
            f"{listing(steady)} never varies within a level of {shown(name)}, so it can have no random slope. "
            f"Leave it out of {word('random')}."
        )


def require_subject_weights(weights: np.ndarray, subjects: np.ndarray, labels: Sequence[str]) -> None:
    """Subjects are what is sampled. A row with no weight is only left out."""
    rows = np.flatnonzero(weights)
    _, first, which = np.unique(subjects[rows], return_index=True, return_inverse=True)
    if (differ := ~np.isclose(weights[rows], weights[rows][first][which], 1e-6, 0)).any():
        raise InputError(
            f"{word('sample_weight')} differs between the rows of {shown(labels[subjects[rows][differ.argmax()]])}. "
            "Give each subject one weight, in all of their rows."
        )
