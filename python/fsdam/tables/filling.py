"""From imputed values back to the user's table, for Python and R alike."""

from typing import Any, NamedTuple

import numpy as np

from . import text
from .source import FACTOR, LOGICAL, ORDERED, TEXT, Coding, decode
from .table import UNREAD, Table, frame_names


class Changes(NamedTuple):
    """Whole columns to put into the user's table: numbers, or else codes with their coding."""

    places: np.ndarray  # (c,)
    values: np.ndarray  # (n, c)
    codings: dict[int, Coding]  # by place


def changes(table: Table, filled: np.ndarray, replaced: np.ndarray) -> Changes:
    """The columns that change when the `replaced` cells (n, p) of a table that `read` gave take their `filled` values.

    A marker stored as text becomes numbers even if none of its cells is replaced, so that every batch comes out alike.
    """
    changed, values, codings = replaced.any(0), np.where(replaced, filled, table.values), {}
    changed[[j for j, coding in table.codings.items() if coding.kind != LOGICAL and j not in table.levels]] = True
    places = np.array(table.places or range(len(changed)), np.int32)
    changed &= places != UNREAD
    for j in filter(changed.__getitem__, table.levels):
        values[:, j], coding = _as_stored(values[:, j], table.levels[j], table.codings.get(j))
        if coding is not None:
            codings[int(places[j])] = coding
    return Changes(places[changed], values if changed.all() else values[:, changed], codings)


def _as_stored(ranks: np.ndarray, levels: tuple[str, ...], stored: Coding | None) -> tuple[np.ndarray, Coding | None]:
    """An ordinal marker's level numbers 1 ... L in the type that its column has."""
    codes = ranks.round().clip(1, len(levels)) - 1
    if stored is None or stored.kind == LOGICAL:  # numbers, or a column with nothing in it
        numbers = np.array([text.number(level) for level in levels])
        return (codes, Coding(TEXT, levels)) if np.isnan(numbers).any() else (decode(codes, numbers), None)
    labels = list(levels)
    if stored.kind in (FACTOR, ORDERED):  # which keeps its own levels, unless it lacks some of the model's
        others = [each for each in stored.labels if each not in levels]
        labels = list(stored.labels) if set(levels) <= set(stored.labels) else labels + others
    return decode(codes, [labels.index(level) for level in levels]), Coding(stored.kind, labels)


def completed(data: Any, table: Table, filled: np.ndarray, replaced: np.ndarray) -> Any:
    """A copy of `data`, which `table` was read from, with the `changes`: a frame of its own class, or else an array."""
    if frame_names(data) is None and not table.levels:
        return np.where(replaced, filled, table.values)
    places, values, codings = changes(table, filled, replaced)
    columns = dict(zip(places.tolist(), values.T, strict=True))
    if frame_names(data) is not None:
        from . import frames

        return frames.with_columns(data, columns, codings)
    array = np.array(data, dtype=object)
    for place, column in columns.items():
        array[:, place] = decode(column, np.array(codings[place].labels, object)) if place in codings else column
    textual = codings or any(table.codings[j].kind != LOGICAL for j in table.levels if j in table.codings)
    return array if textual else array.astype(np.float64)
