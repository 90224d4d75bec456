"""Data frames of any library that narwhals knows: columns out of them, and back in."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from .source import FACTOR, ORDERED, TEXT, Coding, Source, encode, from_columns, label


def names_of(data: Any) -> tuple[str, ...] | None:
    """A frame's column names as text; None for anything else."""
    if is_pandas_dataframe(data):  # narwhals would refuse a repeated name, even among columns that are not wanted
        return tuple(map(str, data.columns))
    if nw.dependencies.is_pyarrow_table(data):
        return tuple(data.column_names)
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    return tuple(map(str, frame.columns)) if isinstance(frame, nw.DataFrame) else None


def take(data: Any, places: Sequence[int]) -> Source:
    if not is_pandas_dataframe(data):
        return from_columns(map(_encode, _columns(data, places)), (len(data), len(places)))
    # pandas converts plain numbers as one block, a hundred times faster than by column.
    chosen = data if list(places) == list(range(data.shape[1])) else data.iloc[:, list(places)]
    plain = np.array([isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in chosen.dtypes], bool)
    if plain.all():
        return Source(chosen.to_numpy(np.float64))  # a view, if they are floats and lie together
    others = np.flatnonzero(~plain).tolist()
    rest = from_columns(map(_encode, _columns(chosen, others)), (len(data), len(others)))
    values = np.empty(chosen.shape, order="F")
    values[:, plain], values[:, others] = chosen.iloc[:, plain].to_numpy(np.float64), rest.values
    return Source(values, None, {others[j]: coding for j, coding in rest.codings.items()})


def _columns(data: Any, places: Sequence[int]) -> list[nw.Series[Any]]:
    if is_pandas_dataframe(data):
        return [_pandas_column(data.iloc[:, place]) for place in places]
    if nw.dependencies.is_pyarrow_table(data):
        return [nw.from_native(data.column(place), series_only=True) for place in places]
    columns = list(nw.from_native(data, eager_only=True).iter_columns())
    return [columns[place] for place in places]


def _pandas_column(column: Any) -> nw.Series[Any]:
    series: nw.Series[Any] = nw.from_native(column, series_only=True)
    if series.dtype == nw.Categorical and column.dtype != "category":  # an Arrow dictionary, whose order pandas hides
        return nw.from_native(series.to_arrow().to_pandas(), series_only=True)
    return series


def _encode(series: nw.Series[Any]) -> tuple[np.ndarray, Coding | None]:
    if series.dtype not in (nw.Categorical, nw.Enum):
        return encode(series.to_numpy())
    codes, categories = _categories(series)
    ordered = series.dtype == nw.Enum or (series.implementation.is_pyarrow() and nw.is_ordered_categorical(series))
    return codes, Coding(ORDERED if ordered else FACTOR, [label(each) for each in categories])


def _categories(series: nw.Series[Any]) -> tuple[np.ndarray, list[Any]]:
    cells = series.to_list()
    # polars shares one list of categories among all its unordered columns.
    shared = series.implementation.is_polars() and series.dtype == nw.Categorical
    categories = (series.drop_nulls().unique(maintain_order=True) if shared else series.cat.get_categories()).to_list()
    codes = {category: code for code, category in enumerate(categories)}
    return np.array([codes.get(cell, np.nan) for cell in cells], np.float64), categories


def with_columns(data: Any, columns: Mapping[int, np.ndarray], codings: Mapping[int, Coding] = {}) -> Any:
    """A copy of a frame with the columns at some positions replaced, by numbers or else by codes with their coding."""
    olds = zip(codings, _columns(data, list(codings)), strict=True)
    labelled = {place: _series(old, columns[place], codings[place]) for place, old in olds}
    numbers = {place: values for place, values in columns.items() if place not in codings}
    if is_pandas_dataframe(data):
        return _pandas_with(data, numbers, labelled)
    frame = nw.from_native(data, eager_only=True)
    names = frame.columns
    news = labelled | {place: nw.new_series("", v, backend=frame.implementation) for place, v in numbers.items()}
    return frame.with_columns(series.alias(names[place]) for place, series in news.items()).to_native()


def _pandas_with(data: Any, numbers: Mapping[int, np.ndarray], labelled: Mapping[int, nw.Series[Any]]) -> Any:
    """Joined at once and by position: one column at a time takes minutes on a wide frame, and labels may repeat."""
    from pandas import DataFrame, concat

    kept = [place for place in range(data.shape[1]) if place not in numbers and place not in labelled]
    block = DataFrame(np.reshape(list(numbers.values()), (len(numbers), len(data))).T)
    parts = [data.iloc[:, kept].reset_index(drop=True), block, *(series.to_native() for series in labelled.values())]
    joined = concat(parts, axis=1, ignore_index=True).iloc[:, np.argsort([*kept, *numbers, *labelled])]
    return joined.set_axis(data.columns, axis=1).set_axis(data.index).__finalize__(data)


def _series(old: nw.Series[Any], values: np.ndarray, coding: Coding) -> nw.Series[Any]:
    backend = old.implementation
    stored = {} if coding.kind == TEXT else {label(each): each for each in _categories(old)[1]}
    categories = [stored.get(name, name) for name in coding.labels]  # 2 stays a number, and "2" text
    if coding.kind != TEXT and backend.is_pyarrow():  # narwhals cannot build a dictionary in a given order
        arrow = backend.to_native_namespace()
        indices = arrow.array(values, from_pandas=True).cast(old.to_native().type.index_type)
        array = arrow.DictionaryArray.from_arrays(indices, categories, ordered=coding.kind == ORDERED)
        return nw.from_native(arrow.chunked_array([array]), series_only=True)
    if coding.kind != TEXT and backend.is_pandas():
        pandas = backend.to_native_namespace()
        array = pandas.Categorical.from_codes(
            np.nan_to_num(values, nan=-1).astype(int), categories, coding.kind == ORDERED
        )
        return nw.from_native(pandas.Series(array), series_only=True)
    cells = [None if np.isnan(code) else categories[int(code)] for code in values]
    dtype = {ORDERED: nw.Enum(categories), FACTOR: nw.Categorical()}.get(coding.kind)
    return nw.new_series("", cells, dtype, backend=backend)
