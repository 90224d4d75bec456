"""The plan as users read and write it: a row for each marker."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fsdam.support.messages import InputError, listing, shown, word
from fsdam.tables.source import label

from .plan import SIDES, Plan

ENDS = {"limits": ("lower", "upper"), "ties": ("floor", "ceiling"), "fences": ("low_fence", "high_fence")}
NUMBERS = ("lower", "floor", "ceiling", "upper", "low_fence", "high_fence")
COUNTS = ("n_floor", "n_ceiling", "n_far", "n_codes")
DECISIONS = ("scale", *NUMBERS, "codes")
_UNNAMED = re.compile(r"|X(\.\d+)?|Unnamed: \d+|\.\.\.\d+")  # what readers of CSV files call a column with no heading
_SHIFTED = re.compile(r"log\( *x *(?:([+-]) *((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) *)?\)")

# One marker's decisions by column. An absent one is left to the data, and None means that there is no such rule.
Entry = dict[str, Any]


class Request(NamedTuple):
    """What the user asked for. Masks are (p,). An end (2, p) is NaN where it is left to the data."""

    auto: np.ndarray  # the scale is to be chosen
    as_given: np.ndarray  # "none" by itself, and not as an entry's scale: nothing is to be decided
    ordinal: np.ndarray
    shifts: np.ndarray  # of the logs that were asked for; NaN for the other markers
    limits: np.ndarray
    ties: np.ndarray
    fences: np.ndarray
    codes: dict[int, list[float]]  # of the markers for which they were given

    @classmethod
    def of(cls, asked: Sequence[str | Entry], declared: np.ndarray) -> Request:
        """From each marker's scale or entry, and the `declared` limits, which overrule an entry's."""
        entries = {j: each for j, each in enumerate(asked) if isinstance(each, dict)}
        scales = np.array([each["scale"] if isinstance(each, dict) else each for each in asked], object)
        shifts, ends = {name: shift_of(name) for name in set(scales)}, np.full((len(ENDS), 2, len(asked)), np.nan)
        for j, entry in entries.items():
            for (kind, side), name in np.ndenumerate(list(ENDS.values())):
                if name in entry:
                    ends[kind, side, j] = SIDES[side, 0] * np.inf if entry[name] is None else entry[name]
        limits, ties, fences = ends
        overruled = np.isfinite(declared) & ~np.isclose(declared, limits, rtol=1e-13, atol=0)
        limits[overruled], ties[overruled] = declared[overruled], np.nan
        masks = scales == "auto", np.array([each == "none" for each in asked], bool), scales == "ordinal"
        codes = {j: entry["codes"] for j, entry in entries.items() if "codes" in entry}
        return cls(*masks, np.array([shifts[name] for name in scales]), limits, ties, fences, codes)

    @property
    def continuous(self) -> np.ndarray:
        """The markers whose floors, ceilings and fences are found from the data, unless they were given."""
        return ~self.as_given & ~self.ordinal

    @property
    def seeks_codes(self) -> np.ndarray:
        return ~self.as_given & ~np.isin(np.arange(len(self.auto)), list(self.codes))


def scale_names(plan: Plan) -> list[str]:
    """Each marker's scale as a paper would give it."""
    names = np.where(plan.scales.logged, "log", "none").astype(object)
    for j in np.flatnonzero(plan.scales.shift):
        size = abs(shift := plan.scales.shift[j])
        digits = 8 if float(f"{size:.8g}") == size else 3
        names[j] = f"log(x {'+' if shift > 0 else '-'} {float(f'{size:.{digits}g}'):.8g})"
    names[plan.levels.items().columns] = "ordinal"
    return list(names)


def shift_of(scale: str) -> float:
    """NaN if the scale is no log."""
    found = _SHIFTED.fullmatch("log(x)" if scale == "log" else scale)
    return math.nan if found is None else float(found[1] + found[2]) if found[1] else 0.0


def columns_of(plan: Plan) -> dict[str, Any]:
    """An entry is NaN, or empty text, where there is no such rule."""
    ends = {name: end for field, pair in ENDS.items() for name, end in zip(pair, getattr(plan, field), strict=True)}
    # Under a plain log 0 is always a floor, which is worth showing only where it is what censors some cells.
    unused = (plan.counts[0] == 0) | (plan.imputed[0] > 0) | (plan.limits[0] > 0)
    ends["floor"] = np.where((ends["floor"] == 0) & plan.scales.logged & unused, np.nan, ends["floor"])
    codes = [""] * len(plan.width)
    for j in np.flatnonzero(~np.isnan(plan.codes).all(0)):
        codes[j] = " ".join(f"{code:.15g}" for code in plan.codes[:, j] if not np.isnan(code))
    counts = {
        name: row if np.isnan(row).any() else row.astype(np.int32)
        for name, row in zip(COUNTS, plan.counts, strict=True)
    }
    numbers = {name: np.where(np.isfinite(ends[name]), ends[name], np.nan) for name in NUMBERS}
    return {"scale": scale_names(plan), **numbers, "codes": codes, **counts}


def entries_of(columns: Mapping[str, Sequence[Any]], names: Sequence[Any] | None) -> dict[str, Entry]:
    """From a plan's columns, and the names of its rows if it has any.

    A CSV file leaves those names in the column `marker`, or in one with no heading. It may add empty rows and columns.
    """
    unnamed = [name for name in columns if _UNNAMED.fullmatch(name)]
    if "marker" in columns:
        names = columns["marker"]
    elif filled := [name for name in unnamed if not all(map(_is_empty, columns[name]))]:
        names = columns[filled[-1]]
    columns = {name: column for name, column in columns.items() if name not in ("marker", *unnamed)}
    if names is None or columns.keys().isdisjoint(DECISIONS):
        raise InputError(
            f"{word('transformation')} is a table but no plan, which has its markers as row names, and columns such "
            "as `scale`."
        )
    rows = [(name, {key: column[i] for key, column in columns.items()}) for i, name in enumerate(names)]
    rows = [(label(name), row) for name, row in rows if not all(map(_is_empty, (name, *row.values())))]
    if twice := [name for name, count in Counter(name for name, _ in rows).items() if count > 1]:
        raise InputError(f"The plan in {word('transformation')} has more than one row for {listing(twice[:10])}.")
    return dict(rows)


def checked_scale(scale: Any, marker: Any = None) -> str:
    scale = scale.strip() if isinstance(scale, str) else scale
    if not (isinstance(scale, str) and (scale in ("auto", "none", "ordinal") or math.isfinite(shift_of(scale)))):
        whose = "" if marker is None else f", for {shown(marker)},"
        allowed = '"auto", "none", "log", "ordinal", or a shifted log as in "log(x + 5)"'
        raise InputError(f"{word('transformation')}{whose} must be one of {allowed}, not {shown(scale)}.")
    return scale


def checked_entry(marker: Any, given: Mapping[str, Any]) -> Entry:
    """With plain numbers, lists and None, as a saved model holds it."""
    if unknown := [name for name in given if name not in (*DECISIONS, *COUNTS)]:
        raise InputError(
            f"The plan in {word('transformation')} has columns that mean nothing: {listing(unknown)}. "
            f"Its columns are {listing(DECISIONS)}."
        )

    def numbers(name: str) -> list[float]:
        value = given[name]
        parts = re.split(r"[\s;]+|,\s*", value.strip()) if isinstance(value, str) else np.ravel(value).tolist()
        try:
            found = [float(part) for part in parts if not _is_empty(part)]
        except TypeError, ValueError:
            found = [math.nan] * 2
        if np.isnan(found).any() or (len(found) > 1 and name != "codes"):
            kind = "numbers with spaces between" if name == "codes" else "a number"
            raise InputError(f"The plan's `{name}` for {shown(marker)} must be {kind}, or empty, not {shown(value)}.")
        return [number for number in found if math.isfinite(number)]

    entry: Entry = {name: next(iter(numbers(name)), None) for name in NUMBERS if name in given}
    if "codes" in given:
        entry["codes"] = numbers("codes")
    scale = given.get("scale", "auto")
    entry["scale"] = "none" if _is_empty(scale) else checked_scale(scale, marker)
    for low, high in (*ENDS.values(), ("lower", "ceiling"), ("floor", "upper")):
        if entry.get(low) is not None and entry.get(high) is not None and entry[low] >= entry[high]:
            raise InputError(f"The plan's `{low}` for {shown(marker)} must be below its `{high}`.")
    return entry


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, Real) and math.isnan(value)) or str(value).strip() in ("", "NA", "<NA>")
