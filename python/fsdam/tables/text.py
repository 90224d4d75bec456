"""Numbers that a laboratory wrote as text: "3.2", "3,2", "*3.2", "<0.5", "> 1e5", "<LOD"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsdam.support.messages import shown, word

# What R, pandas and spreadsheets write for a missing value.
BLANKS = frozenset({"", "na", "nan", "<na>", "n/a", "#n/a", "none", "null"})
# Bio-Plex writes these for no result, and a star before a value that it extrapolated.
NO_RESULT, EXTRAPOLATED = ("***", "---"), "*"
_SIDES = {**dict.fromkeys("<≤≦⩽\uff1c", -1), **dict.fromkeys(">≥≧⩾\uff1e", 1)}
# Limits by name, in lower case. ">LOD" is not among them: it means "detected".
_LIMITS = {
    -1: ("lod", "llod", "loq", "lloq", "llq", "lld", "dl", "mdl", "ql", "oor", "min"),
    1: ("ulod", "uloq", "ulq", "oor", "max"),
}
_WORDS = {**dict.fromkeys(("blq", "bloq", "bql", "bdl", "bld", "blod", "oor<"), -1), "alq": 1, "oor>": 1}
_WORDS |= {sign + name: side for sign, side in _SIDES.items() for name in _LIMITS[side]}
_GROUPED = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\s*")  # 1,250 or 1.250


class Parsed(NamedTuple):
    """What each of a column's distinct texts says."""

    numbers: np.ndarray  # the value or the limit; NaN if blank or unreadable, or if the limit is only named
    sides: np.ndarray  # -1 below the limit, +1 above it, otherwise 0
    unreadable: np.ndarray
    assayed: bool  # whether some are written as only a marker's cells are, and no ID or group is


def is_blank(text: str) -> bool:
    return text.strip().lower() in BLANKS


def number(text: str) -> float:
    """NaN if the text is not a number."""
    try:
        return np.nan if "_" in text else float(text.replace("\u2212", "-"))  # float() takes "1_2" for 12
    except ValueError:
        return np.nan


def parse(texts: Sequence[str]) -> Parsed:
    commas = "," in "".join(texts)
    dotted = [text.replace(",", ".") for text in texts] if commas else texts
    numbers = np.fromiter(map(number, dotted), np.float64, len(texts))
    sides, unreadable, assayed = np.zeros(len(texts), np.int8), np.zeros(len(texts), bool), commas
    for i in np.flatnonzero(np.isnan(numbers)).tolist():
        if not is_blank(dotted[i]):
            assayed = True
            if (found := _notation(dotted[i].strip())) is None:
                unreadable[i] = True
            else:
                numbers[i], sides[i] = found
    if commas:
        unreadable |= _thousands(texts, ~np.isnan(numbers), sides)
    return Parsed(numbers, sides, unreadable, assayed)


def _notation(text: str) -> tuple[float, int] | None:
    """The number and the side of a text that is no plain number; None if it has no known meaning."""
    if text in NO_RESULT:
        return np.nan, 0
    if text[0] in (*_SIDES, EXTRAPOLATED) and np.isfinite(value := number(text[1:].removeprefix("="))):
        return value, _SIDES.get(text[0], 0)
    side = _WORDS.get(re.sub(r"[\s.=]", "", text).lower())
    return None if side is None else (np.nan, side)


def _thousands(texts: Sequence[str], numeric: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The texts in which a comma or a point could mark thousands, as in "1,250".

    The column's decimal mark is the comma if more of its texts have one that cannot mark thousands, as "0,5" has, than
    have none. Only the other mark is then in doubt.
    """
    grouped = np.fromiter((_GROUPED.fullmatch(text) is not None for text in texts), bool, len(texts))
    comma = np.fromiter(("," in text for text in texts), bool, len(texts))
    decimal_comma = (numeric & comma & ~grouped).sum() > (numeric & ~comma & (sides == 0)).sum()
    return grouped & numeric & (comma != decimal_comma)


def complaint(text: str, among_numbers: bool) -> str:
    """An unreadable text, and what to do about it if its column seems to be a marker."""
    text, advice = text.strip(), ""
    if ("," in text or _GROUPED.fullmatch(text)) and not np.isnan(parse([re.sub("[.,]", "", text)]).numbers[0]):
        advice = (
            f". Its {'comma' if ',' in text else 'point'} could mark decimals or thousands, so convert the column first"
        )
    elif text[0] in _SIDES:
        advice = f'. Write the limit as a number alone, as in "{"<0.5" if _SIDES[text[0]] < 0 else ">5000"}"'
    elif among_numbers:
        advice = f'. Write a value under a limit as "<0.5" or "<LOD", and one that was not measured as {word("NaN")}'
    return f"such as {shown(text[:40])}{advice}"
