"""From imputed values back to the user's table, for Python and R alike."""

from typing import Any, NamedTuple

import numpy as np

from . import text
from .source import FACTOR, LOGICAL, ORDERED, TEXT, Coding, decode
from .table import Table, frame_names


class Change(NamedTuple):
    """A whole column to put into the user's table: numbers, or else codes with their coding."""

    place: int
    values: np.ndarray
    coding: Coding | None = None


def changes(table: Table, filled: np.ndarray, replaced: np.ndarray) -> list[Change]:
    """The columns that change when the `replaced` cells (n, p) of a table that `read` gave take their `filled` values.

    A marker stored as text becomes numbers even if none of its cells is replaced, so that every batch comes out alike.
    """
    found, places = [], table.places or range(table.values.shape[1])
    texts = [j for j, coding in table.codings.items() if coding.kind != LOGICAL and j not in table.levels]
    for j in sorted({*np.flatnonzero(replaced.any(0)).tolist(), *texts}):
        values = np.where(replaced[:, j], filled[:, j], table.values[:, j])
        if j in table.levels:
            found.append(Change(places[j], *_as_stored(values, table.levels[j], table.codings.get(j))))
        else:
            found.append(Change(places[j], values))
    return found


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
    found = changes(table, filled, replaced)
    codings = {change.place: change.coding for change in found if change.coding is not None}
    if frame_names(data) is not None:
        from . import frames  # noqa: PLC0415

        return frames.with_columns(data, {change.place: change.values for change in found}, codings)
    if not table.levels:
        return np.where(replaced, filled, table.values)
    array = np.array(data, dtype=object)
    for place, values, coding in found:
        array[:, place] = values if coding is None else decode(values, np.array(coding.labels, object))
    textual = codings or any(table.codings[j].kind != LOGICAL for j in table.levels if j in table.codings)
    return array if textual else array.astype(np.float64)
