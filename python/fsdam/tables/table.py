"""A user's table as markers and covariates."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fsdam.support.messages import PYTHON, InputError, dialect, listing, position, word

from . import cells
from .cells import Covariate
from .covariates import Term
from .source import Coding, Source, from_array

EMPTY = np.inf  # the `constant` of a variable that has no value in any training row
UNREAD = -1


def all_missing(values: np.ndarray) -> np.ndarray:
    """Of each row. Its first cells mostly show at once that they are not."""
    empty = np.ones(len(values), bool)
    for column in values.T[:3]:
        empty &= np.isnan(column)
    empty[empty] = np.isnan(values[empty]).all(1)
    return empty


class Table(NamedTuple):
    """n rows of p markers. `values` may be the user's own memory: never write to it."""

    # NaN if missing; in a censored cell its limit, which for "<LOD" is NaN until a plan has marked the table; in an
    # ordinal cell the level's number, from 1.
    values: np.ndarray
    names: tuple[str, ...] | None
    sides: np.ndarray | None = None  # int8: -1 below the limit, +1 above it, otherwise 0; None if all would be 0
    levels: Mapping[int, tuple[str, ...]] = {}  # each ordinal marker's labels, lowest first
    covariates: Mapping[str, Covariate] = {}
    # Where the user's table has each marker, and how it stores those that are not plain numbers.
    places: Sequence[int] = ()  # UNREAD for a column that was empty in the training rows
    codings: Mapping[int, Coding] = {}
    coded: np.ndarray | None = None  # the cells that hold a code such as -999; None if there is none
    shifts: np.ndarray | None = None  # (n, p) what plates that were calibrated add, on each marker's scale

    @property
    def measurements(self) -> np.ndarray:
        """`values` without the codes."""
        return self.values if self.coded is None else np.where(self.coded, np.nan, self.values)

    @property
    def empty_rows(self) -> np.ndarray:
        """Which rows have no marker at all, as those have that a spreadsheet leaves."""
        empty = all_missing(self.values)
        return empty if self.sides is None else empty & ~self.sides.any(1)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.names or _default_names(self.values.shape[1])

    def take(self, rows: np.ndarray | slice) -> Table:
        covariates = {name: each._replace(values=each.values[rows]) for name, each in self.covariates.items()}
        sides, coded, shifts = (None if each is None else each[rows] for each in (self.sides, self.coded, self.shifts))
        return self._replace(values=self.values[rows], sides=sides, coded=coded, shifts=shifts, covariates=covariates)

    def at_limits(self, ends: np.ndarray) -> Table:
        """With the cells such as "<LOD" censored at these `ends` (2, p), where those are finite."""
        if self.sides is None or not (named := (self.sides != 0) & np.isnan(self.values)).any():
            return self
        values, ends = self.values.copy(order="K"), np.where(np.isfinite(ends), ends, np.nan)
        values[named] = ends[(self.sides[named] > 0).astype(int), named.nonzero()[1]]
        return self._replace(values=values)


class Columns(NamedTuple):
    """The markers that a model was fitted to."""

    names: tuple[str, ...]
    named: bool  # whether the user gave those names
    constants: np.ndarray  # each constant variable's value, or EMPTY; NaN for those that vary
    levels: Mapping[int, tuple[str, ...]] = {}  # each ordinal marker's labels, lowest first
    terms: tuple[Term, ...] = ()  # the covariates, the preserved ones last

    @property
    def kept(self) -> np.ndarray:
        """Positions of the variables that take part in the fit."""
        return np.flatnonzero(np.isnan(self.constants))

    @property
    def empty(self) -> np.ndarray:
        return np.asarray(self.constants == EMPTY)

    @property
    def rebuilt(self) -> np.ndarray:
        """What the variables that are left out of the fit are rebuilt as."""
        return np.where(self.empty, np.nan, self.constants)

    @property
    def numbered(self) -> bool:
        """Whether the names are a frame's integer labels, which scikit-learn replaces by x0, x1, ..."""
        return all(name.removeprefix("-").isdecimal() for name in self.names)

    def narrow(self, values: np.ndarray) -> np.ndarray:
        kept = self.kept
        return values if len(kept) == len(self.names) else values[..., kept]

    def widen(self, values: np.ndarray, fill: float | None = None) -> np.ndarray:
        """Put the constant variables back along the last axis: as `fill`, or as their values."""
        if values.shape[-1] == len(self.names):
            return values
        wide = np.empty((*values.shape[:-1], len(self.names)), values.dtype)
        wide[...] = self.rebuilt if fill is None else fill
        wide[..., self.kept] = values
        return wide

    def with_constants(self, values: np.ndarray, table: Table | None = None) -> np.ndarray:
        """Values (..., P) with the constant variables at their constants, or at their censored cells' own limits."""
        if (varying := np.isnan(self.constants)).all():
            return values
        declared = table is not None and table.sides is not None and table.sides != 0
        return np.where(
            varying, values, self.rebuilt if table is None else np.where(declared, table.values, self.rebuilt)
        )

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

    def each(self, given: Any, usual: Any, argument: str) -> list[Any]:
        """A value for every variable, from one for all or from a mapping; `usual` where that gives none."""
        if not isinstance(given, dict):
            return [usual if given is None else given] * len(self.names)
        values = [usual] * len(self.names)
        for place, value in zip(self.locate(given, argument), given.values(), strict=True):
            values[place] = usual if value is None else value
        return values


def read(
    data: Any,
    like: Columns | None = None,
    owner: str = "the model",
    covariates: Iterable[Any] = (),
    optional: Iterable[Any] = (),
) -> Table:
    """Check and convert a table; one that has been read passes through.

    The columns named in `covariates` must be there, and those in `optional` may be. The markers are all the others, or
    with `like` those of a fitted model: by name if both sides have names.
    """
    if isinstance(data, Table):
        return data
    header, take, width = open_table(data)
    present = [name for name in map(str, optional) if name in (header or ())]
    set_apart = tuple(dict.fromkeys([*map(str, covariates), *present]))
    covariate_places = _places(header or (), set_apart, "named as covariates")
    places = [j for j in range(width) if j not in covariate_places]
    names = None if header is None else tuple(header[j] for j in places)
    if header is not None and names is not None and like is None:
        places = _places(header, names, "")
    elif header is not None and like is not None and like.named:
        wanted = iter(_places(header, list(compress(like.names, ~like.empty)), "that the model was fitted to"))
        places = [UNREAD if empty else next(wanted) for empty in like.empty.tolist()]
    if like is not None:
        _require_width(len(places), like, owner)
        names = like.names
    markers = _taken(take, places)
    values, sides, levels = cells.markers(
        markers, names or _default_names(len(places)), None if like is None else like.levels
    )
    found = cells.covariates(take(covariate_places), set_apart) if set_apart else {}
    return Table(values, names, sides, levels, found, places, markers.codings)


def _taken(take: Callable[[Sequence[int]], Source], places: list[int]) -> Source:
    """With gaps for the UNREAD columns, which a table may lack, or fill with anything."""
    if UNREAD not in places:
        return take(places)
    where = [j for j, place in enumerate(places) if place != UNREAD]
    some = take([places[j] for j in where])
    values = np.full((len(some.values), len(places)), np.nan, order="F")
    values[:, where] = some.values
    return Source(values, None, {where[j]: coding for j, coding in some.codings.items()})


def read_columns(data: Any, names: Sequence[str], which: str) -> dict[str, Covariate]:
    """Some columns of a table, as covariates. `which` says in a message why they are wanted."""
    header, take, _ = open_table(data)
    return cells.covariates(take(_places(header or (), names, which)), names)


def open_table(data: Any) -> tuple[tuple[str, ...] | None, Callable[[Sequence[int]], Source], int]:
    """A table's column names if it has any, a function that takes some of its columns, and their number."""
    if (header := frame_names(data)) is None:
        source = data if isinstance(data, Source) else from_array(data)
        return source.names, source.take, source.values.shape[1]
    from . import frames

    return header, partial(frames.take, data), len(header)


def frame_names(data: Any) -> tuple[str, ...] | None:
    """A data frame's column names; None for anything else."""
    if isinstance(data, np.ndarray | Source):
        return None
    from . import frames

    return frames.names_of(data)


def _default_names(p: int) -> tuple[str, ...]:
    return _numbered(dialect.get().column_prefix, position(0), p)


@lru_cache(1)
def _numbered(prefix: str, first: int, p: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{j + first}" for j in range(p))


def _places(header: Sequence[str], wanted: Sequence[str], which: str) -> list[int]:
    if not wanted:
        return []
    counts = Counter(header)
    if repeated := [name for name in dict.fromkeys(wanted) if counts[name] > 1]:
        raise InputError(f"{word('X')} has more than one column named {listing(repeated)}. Give each its own name.")
    if absent := [name for name in wanted if name not in counts]:
        raise InputError(f"{word('X')} lacks columns {which}: {listing(absent)}.")
    places = {name: j for j, name in enumerate(header)}
    return [places[name] for name in wanted]


def _require_width(p: int, like: Columns, owner: str) -> None:
    if p != len(like.names):
        words = dialect.get().words  # unquoted: scikit-learn's checks look for this very sentence
        raise InputError(
            f"{words.get('X', 'X')} has {p} features, but {words.get('model', owner)} is expecting "
            f"{len(like.names)} features as input. Without names on both sides, columns go by position."
        )


def some_rows(n: int, most: int, seed: int = 0) -> np.ndarray:
    """The positions of at most `most` of n rows, drawn at random, in order."""
    return np.sort(np.random.default_rng(seed).choice(n, min(n, most), replace=False))


def require_numbers(table: Table) -> None:
    """For the published recipe, which takes nothing but measured numbers."""
    gaps = np.isnan(table.values)
    unusable = {
        "ordered categories": sorted(table.levels),
        'censored values such as "<0.5"': [] if table.sides is None else np.flatnonzero(table.sides.any(0)),
        f"missing values ({word('NaN')})": np.flatnonzero(gaps[~table.empty_rows].any(0) & ~gaps.all(0)),
    }
    for kind, columns in unusable.items():
        if len(columns):
            labels = table.labels
            raise InputError(
                f"The published recipe cannot take {kind}, which these columns have: "
                f"{listing(labels[j] for j in columns)}. Use {word('FSDAM')}, which does."
            )
