"""What a marker's or a covariate's stored cells mean, and the refusal of those that mean nothing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fsdam.support.messages import InputError, InputTypeError, listing, position, shown, word

from . import numbering, text
from .labels import key, labelled
from .source import FACTOR, LABELLED, LOGICAL, ORDERED, TEXT, Coding, Source, decode

Levels = Mapping[int, tuple[str, ...]]  # each ordinal marker's labels from lowest to highest, by position


class Covariate(NamedTuple):
    """Numbers, or else positions in `labels`, from 0; NaN where missing."""

    values: np.ndarray
    labels: tuple[str, ...] | None = None  # those that occur, sorted by code point


def markers(source: Source, names: Sequence[str], known: Levels | None) -> tuple[np.ndarray, np.ndarray | None, Levels]:
    """The values, sides and levels of a `Table`. `known` has a fitted model's levels, and is None at fitting."""
    codings = {j: coding for j, coding in source.codings.items() if coding.kind != LOGICAL}
    levels = {j: _named(c.labels) for j, c in codings.items() if c.kind == ORDERED} if known is None else known
    parsed = {
        j: text.parse(c.labels) for j, c in codings.items() if j not in levels and c.kind in (TEXT, FACTOR, ORDERED)
    }
    censored = any(each.sides.any() for each in parsed.values())
    assayed = any(each.assayed and not each.unreadable.any() for each in parsed.values())
    values = np.array(source.values, order="F") if codings or levels else source.values
    sides = np.zeros(values.shape, np.int8) if censored else None
    faults = {j: coding.kind for j, coding in codings.items() if coding.kind not in (TEXT, FACTOR, ORDERED)}
    for j, each in parsed.items():
        codes = source.values[:, j]
        if fault := _fault(codes, codings[j], each, known is not None, assayed):
            faults[j] = fault
        values[:, j] = decode(codes, each.numbers)
        if sides is not None:
            sides[:, j] = np.nan_to_num(decode(codes, each.sides))
    if faults:
        raise InputTypeError(
            f"Every marker in {word('X')} must be numeric or ordered. Leave out IDs, dates and groups; mend markers:\n"
            + "\n".join(f"- {shown(names[j])} holds {fault}" for j, fault in sorted(faults.items()))
        )
    for j, labels in levels.items():
        values[:, j] = _level_numbers(source.values[:, j], source.codings.get(j), labels, names[j])
    _refuse_infinite(values, names, ". If they come from log(0), give the values without the log")
    return values, sides if sides is not None and sides.any() else None, levels


def _named(labels: Iterable[str]) -> tuple[str, ...]:
    """Without the empty label, which a reader of files gives to missing text. "None" and "NA" can be real levels."""
    return tuple(dict.fromkeys(each for each in labels if each.strip()))


def _fault(codes: np.ndarray, coding: Coding, parsed: text.Parsed, known: bool, assayed: bool) -> str | None:
    """Why a column of labels is no marker, if it is not.

    Labels that are all numbers may be IDs or groups. They are a marker if the model has a marker of that name, or if
    they are text in a table with `assayed` text such as "<0.5", which was evidently read as text throughout.
    """
    used = codes[~np.isnan(codes)].astype(np.intp)
    numeric = ~np.isnan(parsed.numbers[used])
    if (unreadable := parsed.unreadable[used]).any():
        return f"{coding.kind}, {text.complaint(coding.labels[int(used[unreadable.argmax()])], bool(numeric.any()))}"
    if known or parsed.assayed or not numeric.any():
        return None
    if assayed and coding.kind == TEXT and not numbering.is_written_so(coding.labels, len(used)):
        return None
    return f"{coding.kind}, all of it numbers: convert it if it is a marker"


def _level_numbers(cells: np.ndarray, coding: Coding | None, levels: Sequence[str], name: str) -> np.ndarray:
    """1 ... L, by label: the order and the number of levels in new rows do not matter."""
    codes, labels = labelled(cells, None if coding is None else coding.labels)
    ranks: dict[str | float, float] = {text.number(level): rank for rank, level in enumerate(levels, 1)}
    ranks |= {spelling(level): rank for spelling in (key, str) for rank, level in enumerate(levels, 1)}
    ranks = {name: rank for name, rank in ranks.items() if name == name}  # a level that is no number gave NaN
    found = decode(
        codes, [ranks.get(each) or ranks.get(key(each)) or ranks.get(text.number(each), np.nan) for each in labels]
    )
    unmatched = map(int, np.unique(codes[np.isnan(found) & ~np.isnan(codes)]))
    if unknown := [labels[code] for code in unmatched if not text.is_blank(labels[code])]:
        raise InputError(
            f"{shown(name)} has levels that the model was not fitted to: {listing(unknown[:10])}. "
            f"Its levels are {listing(levels)}."
        )
    return found


def covariates(source: Source, names: Sequence[str]) -> dict[str, Covariate]:
    _refuse_infinite(source.values, names, "")
    return {name: _covariate(source.values[:, j], source.codings.get(j), name) for j, name in enumerate(names)}


def _covariate(cells: np.ndarray, coding: Coding | None, name: str) -> Covariate:
    if coding is None:
        return Covariate(cells)
    if coding.kind not in LABELLED:
        raise InputTypeError(
            f"The covariate {shown(name)} holds {coding.kind}. Make it numbers for a trend, or text for groups."
        )
    # Of several spellings of one label, the commonest stands for all.
    counts, spelling = np.bincount(cells[~np.isnan(cells)].astype(np.intp)), dict[str, str]()
    for place in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        spelling.setdefault(key(coding.labels[place]), coding.labels[place].strip())
    labels = sorted(_named(spelling.values()))
    places = {key(each): place for place, each in enumerate(labels)}
    return Covariate(decode(cells, [places.get(key(each), np.nan) for each in coding.labels]), tuple(labels))


def _refuse_infinite(values: np.ndarray, names: Sequence[str], advice: str) -> None:
    infinite = np.isinf(values)
    if not infinite.any():
        return
    rows = infinite.argmax(0)
    found = [
        f"{values[rows[j], j]:g} in column {shown(names[j])}, row {position(rows[j])}"
        for j in np.flatnonzero(infinite.any(0)).tolist()
    ]
    raise InputError(f"{word('X')} has infinite values: {'; '.join(found)}{advice}.")
