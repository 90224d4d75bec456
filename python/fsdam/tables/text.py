"""Numbers that a laboratory wrote as text: "3.2", "<0.5", "> 1e5"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsdam.support.messages import shown, word

# What R, pandas and spreadsheets write for a missing value.
BLANKS = frozenset({"", "na", "nan", "<na>", "n/a", "#n/a", "none", "null"})
_SIDES = {**dict.fromkeys("<≤≦⩽\uff1c", -1), **dict.fromkeys(">≥≧⩾\uff1e", 1)}
_CODE = re.compile(r"0\d+")


class Parsed(NamedTuple):
    """What each of a column's distinct texts says."""

    numbers: np.ndarray  # the value or the limit; NaN if blank or unreadable
    sides: np.ndarray  # -1 below the limit, +1 above it, otherwise 0
    unreadable: np.ndarray


def is_blank(text: str) -> bool:
    return text.strip().lower() in BLANKS


def number(text: str) -> float:
    """NaN if the text is not a number."""
    try:
        return np.nan if "_" in text else float(text.replace("\u2212", "-"))  # float() takes "1_2" for 12
    except ValueError:
        return np.nan


def parse(texts: Sequence[str]) -> Parsed:
    numbers = np.fromiter(map(number, texts), np.float64, len(texts))
    sides, unreadable = np.zeros(len(texts), np.int8), np.zeros(len(texts), bool)
    for i in np.flatnonzero(np.isnan(numbers)).tolist():
        if is_blank(text := texts[i].strip()):
            continue
        if text[0] in _SIDES and np.isfinite(limit := number(text[1:].removeprefix("="))):
            numbers[i], sides[i] = limit, _SIDES[text[0]]
        else:
            unreadable[i] = True
    return Parsed(numbers, sides, unreadable)


def looks_like_ids(texts: Sequence[str], n: int) -> bool:
    """Whether n rows with these distinct texts are padded with zeros, or numbered one by one."""
    return any(map(_CODE.fullmatch, texts)) or (len(texts) == n and all(map(str.isdecimal, texts)))


def complaint(text: str, among_numbers: bool) -> str:
    """An unreadable text, and what to do about it if its column seems to be a marker."""
    text, advice = text.strip(), ""
    if "," in text and not np.isnan(parse([text.replace(",", "")]).numbers[0]):
        advice = ". Read the file again, saying whether its comma marks decimals or thousands"
    elif text[0] in _SIDES:
        advice = f'. Write the limit as a number alone, as in "{"<0.5" if _SIDES[text[0]] < 0 else ">5000"}"'
    elif among_numbers:
        advice = f'. Write a value beyond a limit with that limit, as in "<0.5", and one not measured as {word("NaN")}'
    return f"such as {shown(text[:40])}{advice}"
