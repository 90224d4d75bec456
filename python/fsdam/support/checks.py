"""Checks of single arguments. Each returns the value in its plain form."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from .messages import InputError, listing, shown, word

MOST_LEVELS = 50  # of an ordinal marker, or of a column that draws are given


def refuse(name: str, allowed: str, value: object) -> InputError:
    return InputError(f"{word(name)} must be {allowed}, not {shown(value)}.")


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def whole(name: str, value: Any, least: int, most: int) -> int:
    if not (is_number(value) and value == int(value) and least <= value <= most):
        raise refuse(name, f"a whole number from {least:,} to {most:,}", value)
    return int(value)


def nonnegative(name: str, value: Any) -> float:
    if not (is_number(value) and value >= 0):
        raise refuse(name, "a number, 0 or more", value)
    return float(value)


def fraction(name: str, value: Any) -> float:
    if not (is_number(value) and 0 < value < 1):
        raise refuse(name, "a number between 0 and 1", value)
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refuse(name, f"{word('True')} or {word('False')}", value)
    return bool(value)


def choice(name: str, value: Any, allowed: Sequence[str]) -> str:
    if not (isinstance(value, str) and value in allowed):
        raise refuse(name, f"one of {listing(allowed)}", value)
    return str(value)


def names(name: str, given: Any) -> list[str]:
    """One name of a column, or several."""
    found = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(each, str | Integral) and not isinstance(each, bool) for each in found):
        raise refuse(name, "names of columns of the table", given)
    return list(dict.fromkeys(map(str, found)))


def one_per_row(name: str, values: np.ndarray, n: int) -> np.ndarray:
    if values.shape not in ((n,), (n, 1)):
        found = " by ".join(map(str, values.shape)) or "1"
        raise InputError(f"{word(name)} must have one value for each of the {n} rows, not {found}.")
    return values.reshape(n)


def seed(value: Any) -> int:
    """A seed from a `random_state`. None takes fresh entropy and leaves the global generators alone."""
    if value is None or isinstance(value, np.random.Generator | np.random.RandomState):
        source = np.random.default_rng() if value is None else value
        return int(source.random() * 2**31)
    return whole("random_state", value, 0, 2**32 - 1)
