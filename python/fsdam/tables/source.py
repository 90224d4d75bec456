"""Columns as the user stored them, before anything is decided about what they mean."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fsdam.support.messages import InputError, InputTypeError, word

# The kinds of column besides plain numbers, as messages and R name them. Any other kind is unusable.
LOGICAL, TEXT, FACTOR, ORDERED = "logical values", "text", "a factor", "an ordered factor"
LABELLED = (LOGICAL, TEXT, FACTOR, ORDERED)


class Coding(NamedTuple):
    """What a column holds, if not plain numbers. Its cells are then positions in `labels`, from 0."""

    kind: str
    labels: Sequence[str] = ()


TRUTH = Coding(LOGICAL, ("FALSE", "TRUE"))


class Source(NamedTuple):
    """Numbers and codes, NaN where missing. `values` may be the user's own memory: never write to it."""

    values: np.ndarray
    names: tuple[str, ...] | None = None
    codings: Mapping[int, Coding] = {}

    def take(self, places: Sequence[int]) -> Source:
        if len(places) == self.values.shape[1] and list(places) == list(range(len(places))):
            return self
        codings = {j: self.codings[place] for j, place in enumerate(places) if place in self.codings}
        return Source(self.values[:, places], None, codings)


def label(value: Any) -> str:
    """A category's name, spelt the same whether R or Python stored it, and as an integer or a float."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return TRUTH.labels[int(value)]
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def decode(codes: np.ndarray, meanings: Any) -> np.ndarray:
    """Each cell's entry in `meanings`, NaN where it is missing."""
    return np.append(meanings, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def from_array(data: Any) -> Source:
    if hasattr(data, "toarray"):
        raise InputTypeError(f"{word('X')} is sparse, which is not supported. Convert it with toarray().")
    # A frame that narwhals cannot read would lose its names here, and then be matched by position.
    if hasattr(type(data), "columns") or (array := np.asarray(data)).ndim == 0:
        raise InputTypeError(f"{word('X')} must be a data frame or an array, not {type(data).__name__}.")
    if array.ndim != 2:
        raise InputError(
            f"{word('X')} must be a table of rows and columns, not {array.ndim}-dimensional. "
            "Reshape your data: one row is X.reshape(1, -1)."
        )
    if array.dtype.kind in "US":  # a list of rows with some text in it: find where
        array = np.asarray(data, dtype=object)
    if array.dtype.kind in "biuf":
        array = array.astype(np.float64, copy=False)
    if np.ma.isMaskedArray(data):
        array = np.where(np.ma.getmaskarray(data), np.nan, array)
    return Source(array) if array.dtype == np.float64 else from_columns(map(encode, array.T), array.shape)


def from_columns(columns: Iterable[tuple[np.ndarray, Coding | None]], shape: tuple[int, ...]) -> Source:
    values, codings = np.empty(shape, order="F"), {}
    for j, (cells, coding) in enumerate(columns):
        values[:, j] = cells
        if coding is not None:
            codings[j] = coding
    return Source(values, None, codings)


def encode(cells: np.ndarray) -> tuple[np.ndarray, Coding | None]:
    """One column of any NumPy type, as numbers or codes."""
    from pandas import factorize, isna

    if cells.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {word('X')} must hold real numbers.")
    values = np.full(len(cells), np.nan)
    if cells.ndim > 1:
        return values, Coding("several values in each cell")
    present = ~isna(cells)
    types = set(map(type, cells[present])) if cells.dtype == object else {cells.dtype.type}
    odd = [each for each in types if each is np.timedelta64 or not issubclass(each, Real | Decimal | np.bool_)]
    if not odd:
        values[present] = cells[present]
        return values, TRUTH if types and types <= {bool, np.bool_} else None
    if any(issubclass(each, Mapping) for each in odd):  # scikit-learn's checks look for these words
        return values, Coding("a mapping, but a float() argument must be a string or a number")
    if any(issubclass(each, str) for each in odd):
        texts = cells[present] if types == {str} else np.array([label(cell) for cell in cells[present]], object)
        values[present], labels = factorize(texts)
        return values, Coding(TEXT, labels.tolist())
    dated = any(hasattr(each, "isoformat") for each in odd) or cells.dtype.kind in "mM"
    return values, Coding("dates or times" if dated else odd[0].__name__)
