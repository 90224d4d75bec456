"""Errors and warnings, worded for the language that the user called from."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from itertools import islice
from types import MappingProxyType
from typing import NamedTuple


class InputError(ValueError):
    """Data or an argument that cannot be used."""


class InputTypeError(InputError, TypeError):
    """Data of a kind that cannot be used."""


class DimensionError(InputError):
    """More components than the data have dimensions."""


class DataWarning(UserWarning):
    """Part of the data could not take part in the fit."""


class Notice(UserWarning):
    """A choice that was made for the user, and is no fault. R shows it as a message."""


class UnfinishedWarning(UserWarning):
    """Training stopped at `max_iter` while it was still improving."""


class Dialect(NamedTuple):
    """How a language spells our names, counts positions, and names unnamed columns."""

    words: Mapping[str, str] = MappingProxyType({})
    first: int = 0
    column_prefix: str = "x"


PYTHON = Dialect()
dialect: ContextVar[Dialect] = ContextVar("dialect", default=PYTHON)


def word(name: str) -> str:
    """An argument, function or constant, as the user would type it."""
    return f"`{dialect.get().words.get(name, name)}`"


def position(index: int) -> int:
    return int(index) + dialect.get().first


def shown(value: object) -> str:
    """A value that the user passed."""
    if value is None or isinstance(value, bool):
        return word(str(value))
    if isinstance(value, float):
        return word("NaN") if value != value else f"{value:g}"
    return f'"{value}"' if isinstance(value, str) else f"{value!s:.60}"


def listing(names: Iterable[object]) -> str:
    return ", ".join(shown(name) for name in names)


def abridged(items: Iterable[str], count: int, most: int) -> str:
    """The first few of so many items, and the number of the others."""
    return ", ".join(islice(items, most)) + f" and {count - most:,} more" * (count > most)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, however deep in the package the cause was found."""
    frame, level, package = sys._getframe(), 1, os.path.dirname(os.path.dirname(__file__))
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
