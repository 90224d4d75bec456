"""From a user's table to a matrix of numbers, and back."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fsdam.support.messages import PYTHON, InputError, InputTypeError, dialect, listing, position, shown, word


class Foreign(NamedTuple):
    """A column that does not hold numbers."""

    kind: str
    values: Sequence[Any]


class Table(NamedTuple):
    """Numbers, NaN where missing. `values` may be the user's own memory: never write to it."""

    values: np.ndarray
    names: tuple[str, ...] | None
    foreign: Mapping[int, Foreign] = {}  # by position; only in a table that `read` has yet to see

    @property
    def labels(self) -> tuple[str, ...]:
        prefix = dialect.get().column_prefix
        return self.names or tuple(f"{prefix}{position(j)}" for j in range(self.values.shape[1]))


class Columns(NamedTuple):
    """The variables that a model was fitted to."""

    names: tuple[str, ...]
    named: bool  # whether the user gave those names
    constants: np.ndarray  # each constant variable's value, NaN for the others

    @property
    def kept(self) -> np.ndarray:
        """Positions of the variables that take part in the fit."""
        return np.flatnonzero(np.isnan(self.constants))

    def narrow(self, values: np.ndarray) -> np.ndarray:
        kept = self.kept
        return values if len(kept) == len(self.names) else values[..., kept]

    def widen(self, values: np.ndarray, fill: float | None = None) -> np.ndarray:
        """Put the constant variables back along the last axis: as `fill`, or as their values."""
        if values.shape[-1] == len(self.names):
            return values
        wide = np.empty((*values.shape[:-1], len(self.names)), values.dtype)
        wide[...] = self.constants if fill is None else fill
        wide[..., self.kept] = values
        return wide

    def locate(self, keys: Iterable[Any], argument: str) -> list[int]:
        """Positions of variables given by name or by position."""
        first = dialect.get().first
        places: dict[Any, int] = {key: j for j, name in enumerate(self.names) for key in (name, j + first)}
        if self.named and dialect.get() is PYTHON:  # a frame's labels can be integers, and then come first
            places |= {int(name): j for j, name in enumerate(self.names) if name.isdecimal()}
        if unknown := [key for key in keys if key not in places]:
            raise InputError(
                f"{word(argument)} has {listing(unknown)}, which the data does not. Give positions from {first} "
                f"to {len(self.names) - 1 + first}, or these names: {listing(self.names[:50])}."
            )
        return [places[key] for key in keys]


def read(data: Any, like: Columns | None = None, owner: str = "the model") -> Table:
    """Check and convert a table. With `like`, take those columns: by name if both sides have names."""
    names = data.names if isinstance(data, Table) else tuple(map(str, data.columns)) if _is_frame(data) else None
    places = _matching(names, like)
    if isinstance(data, Table):
        table = data
        if places is not None:
            foreign = {j: data.foreign[place] for j, place in enumerate(places) if place in data.foreign}
            table = Table(data.values[:, places], None, foreign)
    else:
        table = _from_array(data) if names is None else _from_frame(data, places)
    table = table._replace(names=names if like is None else like.names)
    if like is not None and table.values.shape[1] != len(like.names):
        words = dialect.get().words  # unquoted: scikit-learn's checks look for this very sentence
        raise InputError(
            f"{words.get('X', 'X')} has {table.values.shape[1]} features, but {words.get('model', owner)} is expecting "
            f"{len(like.names)} features as input. Without names on both sides, columns go by position."
        )
    _refuse_foreign(table)
    _refuse_infinite(table)
    return table


def _is_frame(data: Any) -> bool:
    return all(hasattr(data, name) for name in ("shape", "columns", "dtypes"))


def _matching(names: tuple[str, ...] | None, like: Columns | None) -> list[int] | None:
    """Where the wanted columns are; None if they are all the columns, in order."""
    if names is None or (like is not None and (not like.named or names == like.names)):
        return None
    counts = Counter(names)
    if repeated := [name for name in (counts if like is None else like.names) if counts[name] > 1]:
        raise InputError(f"{word('X')} has more than one column named {listing(repeated)}. Give each its own name.")
    if like is None:
        return None
    if absent := [name for name in like.names if name not in counts]:
        raise InputError(f"{word('X')} lacks columns that the model was fitted to: {listing(absent)}.")
    places = {name: j for j, name in enumerate(names)}
    return [places[name] for name in like.names]


def _from_frame(frame: Any, places: list[int] | None) -> Table:
    if places is not None:
        frame = frame.iloc[:, places] if hasattr(frame, "iloc") else frame[:, places]
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        return Table(frame.to_numpy(np.float64), None)
    series = [frame[name] for name in frame.columns]
    factors = {j for j, column in enumerate(series) if str(column.dtype).lower().startswith(("categ", "enum"))}
    table = _from_columns([column.to_numpy() for column in series], len(frame))
    return table._replace(foreign={**table.foreign, **{j: Foreign("a factor", series[j].to_numpy()) for j in factors}})


def _from_array(data: Any) -> Table:
    if hasattr(data, "toarray"):
        raise InputTypeError(f"{word('X')} is sparse, which is not supported. Convert it with toarray().")
    array = np.asarray(data)
    if array.ndim == 0:
        raise InputTypeError(f"{word('X')} must be a data frame or an array, not {type(data).__name__}.")
    if array.ndim != 2:
        raise InputError(
            f"{word('X')} must be a table of rows and columns, not {array.ndim}-dimensional. "
            "Reshape your data: one row is X.reshape(1, -1)."
        )
    if array.dtype.kind in "US":  # a list of rows with some text in it: find where
        array = np.asarray(data, dtype=object)
    if array.dtype.kind not in "biuf":
        return _from_columns(list(array.T), len(array))
    values = array.astype(np.float64, copy=False)
    return Table(np.where(np.ma.getmaskarray(data), np.nan, values) if np.ma.isMaskedArray(data) else values, None)


def _from_columns(columns: Sequence[np.ndarray], n: int) -> Table:
    from pandas import isna  # noqa: PLC0415 - slow to import, and plain matrices do without

    values, foreign = np.full((n, len(columns)), np.nan, order="F"), {}
    for j, column in enumerate(columns):
        if column.dtype.kind == "c":
            raise InputError(f"Complex data not supported: {word('X')} must hold real numbers.")
        present = ~isna(column)
        kinds = set(map(type, column[present])) if column.dtype == object else {column.dtype.type}
        odd = [kind for kind in kinds if kind is np.timedelta64 or not issubclass(kind, Real | Decimal | np.bool_)]
        if not odd:
            values[present, j] = column[present]
        elif any(issubclass(kind, str) for kind in odd):
            foreign[j] = Foreign("text", column[present].tolist())
        elif any(issubclass(kind, Mapping) for kind in odd):
            foreign[j] = Foreign("a mapping, but a float() argument must be a string or a number", ())
        else:
            foreign[j] = Foreign("dates or times" if column.dtype.kind in "mM" else odd[0].__name__, ())
    return Table(values, None, foreign)


def _refuse_foreign(table: Table) -> None:
    if not table.foreign:
        return
    labels = table.labels
    lines = [f"- {shown(labels[j])} holds {_describe(column)}" for j, column in sorted(table.foreign.items())]
    raise InputTypeError(
        f"Every column of {word('X')} must be numeric. Leave out IDs, dates and groups, and mend markers:\n"
        + "\n".join(lines)
    )


def _describe(column: Foreign) -> str:
    """A column's kind, its first value that is not a number, and what to do about that value."""
    texts = (value.strip() for value in column.values if isinstance(value, str))
    first = next((text for text in texts if text and not _is_number(text)), None)
    if first is None and not len(column.values):
        return column.kind
    if first is None:
        return column.kind + (", all of it numbers: convert it if it is a marker" if column.kind == "text" else "")
    advice = ""
    if first.startswith(("<", "≤")):
        advice = ". A value below a detection limit is not missing: use the limit, or half of it"
    elif first.startswith((">", "≥")):
        advice = ". A value above an assay's range is not missing: use the limit"
    elif _is_number(first.replace(",", "")):
        advice = ". Read the file again, saying whether its comma marks decimals or thousands"
    return f"{column.kind}, such as {shown(first[:40])}{advice}"


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _refuse_infinite(table: Table) -> None:
    infinite = np.isinf(table.values)
    if not infinite.any():
        return
    labels, rows = table.labels, infinite.argmax(0)
    found = [
        f"{table.values[rows[j], j]:g} in column {shown(labels[j])}, row {position(rows[j])}"
        for j in np.flatnonzero(infinite.any(0))
    ]
    raise InputError(
        f"{word('X')} has infinite values: {'; '.join(found)}. "
        "If they come from log(0), replace the zeros by half the detection limit first."
    )


def some_rows(n: int, most: int, seed: int = 0) -> np.ndarray:
    """The positions of at most `most` of n rows, drawn at random, in order."""
    return np.sort(np.random.default_rng(seed).choice(n, min(n, most), replace=False))


def refuse_gaps(table: Table) -> None:
    """For the published recipe, which has no way to take them."""
    if (incomplete := np.isnan(table.values).any(0)).any():
        names = [name for name, flagged in zip(table.labels, incomplete, strict=True) if flagged]
        raise InputError(
            f"The published recipe cannot take missing values ({word('NaN')}), which these columns have: "
            f"{listing(names)}. Use {word('FSDAM')}, which does."
        )


def with_columns(data: Any, columns: Mapping[int, np.ndarray]) -> Any:
    """A copy of a pandas or polars frame with the columns at some positions replaced."""
    if hasattr(data, "iloc"):
        data = data.copy()
        for j, values in columns.items():
            data.isetitem(j, values)
        return data
    series = type(data.to_series(0))
    return data.with_columns([series(data.columns[j], values) for j, values in columns.items()])


def with_gaps_filled(data: Any, like: Columns, observed: np.ndarray, filled: np.ndarray) -> Any:
    """`filled` in the form that `data` came in; a frame keeps its other columns as they are."""
    if not _is_frame(data):
        return filled
    places = _matching(tuple(map(str, data.columns)), like) or range(len(like.names))
    return with_columns(data, {places[j]: filled[:, j] for j in np.flatnonzero(np.isnan(observed).any(0))})
