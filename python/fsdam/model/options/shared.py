"""The options that several methods take: their defaults and their checks."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from fsdam.plan.entries import Entry, checked_entry, checked_scale, entries_of
from fsdam.support import checks
from fsdam.support.messages import InputError, listing, word
from fsdam.support.resources import check_device
from fsdam.tables.table import Columns, frame_names

DEFAULT_SEED = 1  # as in R, so that a plain fit is repeatable and the same in both
MOST_UNITS = 4096
MOST_STARTS = 1000
MOST_ITERATIONS = 10**8


@dataclass(kw_only=True)
class Options:
    """What all methods take."""

    estimator: ClassVar[str]
    takes_cells: ClassVar[bool] = False  # gaps, limits and ordinal levels, besides measured numbers
    takes_share: ClassVar[bool] = False
    joint: ClassVar[bool] = False  # whether the components are fitted together, as factors

    n_components: Any = None
    standardize: bool = True
    device: str = "auto"
    random_state: Any = None
    verbose: bool | None = None

    def __post_init__(self) -> None:
        if self.share is not None:
            self.n_components = float(self.share)
        elif self.takes_share and isinstance(self.n_components, float) and self.n_components == 1:
            raise InputError("`n_components` is 1.0. Give 1 for one component, or None for all of the variance.")
        elif self.n_components is not None:
            if not (checks.is_number(self.n_components) and self.n_components == int(self.n_components) >= 1):
                shares = ", or a share of variance between 0 and 1" * self.takes_share
                raise checks.refuse("n_components", f"a whole number, 1 or more{shares}", self.n_components)
            self.n_components = int(self.n_components)
        self.standardize = checks.flag("standardize", self.standardize)
        self.device = check_device(self.device)
        if self.verbose is not None:
            self.verbose = bool(self.verbose) if isinstance(self.verbose, int) else checks.flag("verbose", self.verbose)

    @property
    def share(self) -> float | None:
        """The share of variance to explain, if that is how the components are counted."""
        asked = self.n_components
        return asked if self.takes_share and checks.is_number(asked) and 0 < asked < 1 else None

    @property
    def count(self) -> int | None:
        """The number of components, if that is how they are counted."""
        return self.n_components if self.share is None else None

    @property
    def nested(self) -> bool:
        """Whether a fit holds the fits with fewer components."""
        return True

    def most_components(self, p: int) -> int:
        """That p variables determine."""
        return p

    def settled(self, columns: Columns) -> Options:
        """A copy that means the same in any language and at any later time: variables are given by name."""
        return replace(self, random_state=checks.seed(DEFAULT_SEED if self.random_state is None else self.random_state))

    def parameters(self) -> dict[str, Any]:
        """By the estimators' documented names."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def title(self) -> str:
        raise NotImplementedError


@dataclass(kw_only=True)
class NetworkOptions(Options):
    """What the autoencoders take."""

    hidden_units: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.hidden_units = checks.whole("hidden_units", self.hidden_units, 1, MOST_UNITS)


@dataclass(kw_only=True)
class ObservedOptions(Options):
    """What the methods with an observation model take."""

    takes_cells = True
    usual_transformation: ClassVar[str] = "auto"

    transformation: Any = None
    lower: Any = None
    upper: Any = None
    adjust: Any = None
    preserve: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.transformation = _transformation(self.transformation)
        self.lower, self.upper = _limits("lower", self.lower), _limits("upper", self.upper)
        self.adjust, self.preserve = _names("adjust", self.adjust), _names("preserve", self.preserve)
        if both := [name for name in self.adjust or () if name in (self.preserve or ())]:
            raise InputError(f"{listing(both)} cannot be in both {word('adjust')} and {word('preserve')}.")

    def settled(self, columns: Columns) -> Options:
        named = {name: by_name(name, getattr(self, name), columns) for name in ("transformation", "lower", "upper")}
        return Options.settled(replace(self, **named), columns)

    def limits(self, columns: Columns, n: int) -> np.ndarray:
        """The declared limits (2, p) for a table of n rows."""
        for name in ("lower", "upper"):
            given = getattr(self, name)
            if (
                isinstance(given, dict)
                and len(given) == n != len(columns.names)
                and not set(given) & set(columns.names)
            ):
                raise _limits_by_row(name)
        return np.array([columns.each(self.lower, -np.inf, "lower"), columns.each(self.upper, np.inf, "upper")])

    def transformations(self, columns: Columns) -> list[str | Entry]:
        """For each variable, its scale or its row of a plan. An ordered factor is ordinal unless it is named.

        "none" for all variables takes the numbers as they come. For one of them it is a scale, as "log" is.
        """
        usual, given = self.usual_transformation if self.standardize else "none", self.transformation
        if isinstance(given, list):
            given = by_position("transformation", given, columns)
        kinds = columns.each(given, usual, "transformation")
        own = set(columns.locate(given, "transformation")) if isinstance(given, dict) else set()
        if usual != "none":
            kinds = [{"scale": kind} if j in own and kind == "none" else kind for j, kind in enumerate(kinds)]
        for j in columns.levels:
            if j not in own:
                kinds[j] = "ordinal"
            elif isinstance(kinds[j], dict) and kinds[j]["scale"] == "auto":
                kinds[j] = kinds[j] | {"scale": "ordinal"}
        return kinds


def _transformation(given: Any) -> Any:
    """One scale for all variables, a list with one for each, or a scale or a plan's row for some."""
    if given is None:
        return None
    if isinstance(given, str):
        if checked_scale(given) == "ordinal":
            raise checks.refuse("transformation", '"auto", "none" or "log"; name the ordinal markers', given)
        return given
    if (header := frame_names(given)) is not None:
        index = getattr(given, "index", None)
        labelled = index is not None and (index.name is not None or not type(index).__name__.startswith("Range"))
        keys = given.columns if index is not None else header  # pandas' labels need not be text
        columns = {name: list(np.asarray(given[key], object)) for name, key in zip(header, keys, strict=True)}
        given = entries_of(columns, list(index) if index is not None and labelled else None)
    if not hasattr(given, "items"):
        return [checked_scale(scale) for scale in np.ravel(given).tolist()]
    return {
        _variable("transformation", key): (
            checked_entry(key, each) if hasattr(each, "items") else checked_scale(each, key)
        )
        for key, each in given.items()
    }


def by_position(name: str, values: list[Any], columns: Columns) -> dict[str, Any]:
    if len(values) != len(columns.names):
        raise InputError(f"{word(name)} has {len(values):,} values, and there are {len(columns.names):,} markers.")
    return dict(zip(columns.names, values, strict=True))


def _variable(name: str, key: Any) -> str | int:
    return key if isinstance(key, str) else checks.whole(name, key, 0, 2**31)


def by_variable(name: str, given: Any, check: Callable[[str, Any], Any]) -> dict[str | int, Any]:
    """A value for each of some variables, which go by name or by position."""
    return {_variable(name, key): check(name, value) for key, value in given.items()}


def _limits(name: str, given: Any) -> float | dict[str | int, float] | None:
    def limit(name: str, value: Any) -> float | None:
        if value is None or (isinstance(value, Real) and not math.isfinite(value)):
            return None
        if not checks.is_number(value):
            raise _limits_by_row(name) if np.ndim(value) else checks.refuse(name, "a number, or numbers by name", value)
        return float(value)

    if frame_names(given) is not None:
        raise _limits_by_row(name)
    return by_variable(name, given, limit) if hasattr(given, "items") else limit(name, given)


def _limits_by_row(name: str) -> InputError:
    sign, test = ("<", "lt") if name == "lower" else (">", "gt")
    return InputError(
        f"{word(name)} takes one limit, or one for each marker by name. Where limits differ between rows, write them "
        "into the cells. With a limit for each row, or a table of them:\n    X[markers] = X[markers].astype(object)"
        f'.mask(X[markers].{test}(limits, axis=0), "{sign}" + limits.astype(str), axis=0)'
    )


def _names(name: str, given: Any) -> list[str] | None:
    return None if given is None else checks.names(name, given) or None


def by_name(name: str, given: Any, columns: Columns) -> Any:
    if not isinstance(given, dict):
        return given
    names = [columns.names[j] for j in columns.locate(given, name)]
    if twice := sorted(each for each, count in Counter(names).items() if count > 1):
        raise InputError(f"{word(name)} gives {listing(twice)} both by name and by position.")
    return dict(zip(names, given.values(), strict=True))


@dataclass(kw_only=True)
class IteratedOptions(ObservedOptions):
    """What the methods that run until they converge take."""

    max_iter: int
    tol: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.max_iter = checks.whole("max_iter", self.max_iter, 1, MOST_ITERATIONS)
        self.tol = checks.nonnegative("tol", self.tol)


@dataclass(kw_only=True)
class RestartedOptions(IteratedOptions, NetworkOptions):
    """What the two autoencoders among those take."""

    n_init: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.n_init = checks.whole("n_init", self.n_init, 1, MOST_STARTS)
