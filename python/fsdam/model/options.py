"""Each method's options: their defaults and their checks."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar

from fsdam.engine.factors.estimation.method import Joint
from fsdam.support import checks
from fsdam.support.messages import InputError, listing, word
from fsdam.support.resources import check_device
from fsdam.tables.table import Columns

DEFAULT_SEED = 1  # as in R, so that a plain fit is repeatable and the same in both
TRANSFORMATIONS = ("auto", "none", "log")
MOST_UNITS = 4096
MOST_STARTS = 1000
MOST_FLEXIBILITY = 10
MOST_ITERATIONS = 10**8


@dataclass(kw_only=True)
class Options:
    """What all methods take."""

    estimator: ClassVar[str]
    takes_cells: ClassVar[bool] = False  # gaps, limits and ordinal levels, besides measured numbers
    takes_share: ClassVar[bool] = False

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

    def settled(self, columns: Columns) -> "Options":
        """A copy that means the same in any language and at any later time: variables are given by name."""
        return replace(self, random_state=checks.seed(DEFAULT_SEED if self.random_state is None else self.random_state))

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
        if hasattr(self.transformation, "items"):
            kinds = (*TRANSFORMATIONS, "ordinal")
            self.transformation = _mapping(
                "transformation", self.transformation, lambda name, kind: checks.choice(name, kind, kinds)
            )
        elif self.transformation is not None:
            self.transformation = checks.choice("transformation", self.transformation, TRANSFORMATIONS)
        self.lower, self.upper = _limits("lower", self.lower), _limits("upper", self.upper)
        self.adjust, self.preserve = _names("adjust", self.adjust), _names("preserve", self.preserve)
        if both := [name for name in self.adjust or () if name in (self.preserve or ())]:
            raise InputError(f"{listing(both)} cannot be in both {word('adjust')} and {word('preserve')}.")

    def settled(self, columns: Columns) -> Options:
        named = {name: _by_name(name, getattr(self, name), columns) for name in ("transformation", "lower", "upper")}
        return Options.settled(replace(self, **named), columns)

    def transformations(self, columns: Columns) -> list[str]:
        """For each variable. An ordered factor is ordinal unless it is named."""
        usual = self.usual_transformation if self.standardize else "none"
        named = isinstance(self.transformation, dict)
        kinds = columns.each(self.transformation, usual, "transformation")
        own = columns.locate(self.transformation, "transformation") if named else []
        return ["ordinal" if j in columns.levels and j not in own else kind for j, kind in enumerate(kinds)]


def _mapping(name: str, given: Any, check: Callable[[str, Any], Any]) -> dict[str | int, Any]:
    """A value for each of some variables, which go by name or by position."""
    return {
        key if isinstance(key, str) else checks.whole(name, key, 0, 2**31): check(name, value)
        for key, value in given.items()
    }


def _limits(name: str, given: Any) -> float | dict[str | int, float] | None:
    def limit(name: str, value: Any) -> float | None:
        if value is None or (isinstance(value, Real) and not math.isfinite(value)):
            return None
        if not checks.is_number(value):
            raise checks.refuse(name, "a number, or numbers for variables by name", value)
        return float(value)

    return _mapping(name, given, limit) if hasattr(given, "items") else limit(name, given)


def _names(name: str, given: Any) -> list[str] | None:
    if given is None:
        return None
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(each, str | Integral) and not isinstance(each, bool) for each in names):
        raise checks.refuse(name, "names of columns of the table", given)
    return list(dict.fromkeys(map(str, names))) or None


def _by_name(name: str, given: Any, columns: Columns) -> Any:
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


@dataclass(kw_only=True)
class MonotoneOptions(RestartedOptions):
    estimator = "FSDAM"
    takes_share = True

    direction: Any = "consistent"
    hidden_units: int = 64
    alpha: float | None = None
    max_iter: int = 100
    tol: float = 0.03

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha is not None:
            self.alpha = checks.nonnegative("alpha", self.alpha)
        if not hasattr(self.direction, "items"):
            named = ("consistent", "contrast", "increasing")
            if not (isinstance(self.direction, str) and self.direction in named):
                allowed = f"one of {listing(named)}, or give +1, -1 or 0 for variables by name"
                raise checks.refuse("direction", allowed, self.direction)
            return
        self.direction = _mapping("direction", self.direction, lambda name, sign: checks.whole(name, sign, -1, 1))

    def settled(self, columns: Columns) -> Options:
        return ObservedOptions.settled(replace(self, direction=_by_name("direction", self.direction, columns)), columns)

    def title(self) -> str:
        direction = self.direction if isinstance(self.direction, str) else "given"
        return f"FS-DAM, exact method, {direction} directions"


@dataclass(kw_only=True)
class FreeformOptions(RestartedOptions):
    estimator = "NonlinearPCA"
    usual_transformation = "none"

    architecture: str = "simultaneous"
    hidden_units: int = 16
    alpha: float = 40.0
    max_iter: int = 10_000
    tol: float = 0.005

    def __post_init__(self) -> None:
        super().__post_init__()
        self.architecture = checks.choice(
            "architecture", self.architecture, ("simultaneous", "sequential", "hierarchical")
        )
        self.alpha = checks.nonnegative("alpha", self.alpha)

    @property
    def nested(self) -> bool:
        return self.architecture == "sequential"

    def title(self) -> str:
        return f"Nonlinear PCA, {self.architecture}"


@dataclass(kw_only=True)
class FactorOptions(IteratedOptions):
    estimator = "MonotoneFactors"
    standardize: ClassVar[bool] = True  # type: ignore[misc]  # no option: each marker has its own noise and so its unit

    rotation: str = Joint.rotation
    flexibility: float = Joint.flexibility
    max_iter: int = Joint.max_iter
    tol: float = Joint.tol

    def __post_init__(self) -> None:
        super().__post_init__()
        self.rotation = checks.choice("rotation", self.rotation, ("varimax", "oblimin", "none"))
        self.flexibility = checks.nonnegative("flexibility", self.flexibility)
        if self.flexibility > MOST_FLEXIBILITY:
            raise checks.refuse("flexibility", f"at most {MOST_FLEXIBILITY}", self.flexibility)

    @property
    def nested(self) -> bool:
        return False

    def title(self) -> str:
        rotation = "unrotated" if self.rotation == "none" else f"{self.rotation} rotation"
        found = ", number found by parallel analysis and BIC" * (self.n_components is None)
        return f"{'Monotone' if self.flexibility else 'Linear'} factor analysis, {rotation}{found}"


@dataclass(kw_only=True)
class PublishedOptions(NetworkOptions):
    estimator = "PublishedFSDAM"

    architecture: str = "stepwise"
    constraint: str = "grid"
    hidden_units: int = 100
    epochs: int = 10_000
    tau1: float = 10.0
    tau2: float = 1.0
    tau3: float = 0.0
    reduction: str = "mean"
    early_stop: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.architecture = checks.choice("architecture", self.architecture, ("stepwise", "sequential"))
        self.constraint = checks.choice(
            "constraint", self.constraint, ("grid", "observed", "differences", "clamp", "none")
        )
        self.reduction = checks.choice("reduction", self.reduction, ("mean", "sum"))
        self.epochs = checks.whole("epochs", self.epochs, 1, MOST_ITERATIONS)
        self.early_stop = checks.flag("early_stop", self.early_stop)
        for name in ("tau1", "tau2", "tau3"):
            setattr(self, name, checks.nonnegative(name, getattr(self, name)))
        if self.tau3 and self.constraint != "grid":
            grid = 'constraint="grid"'
            raise InputError(f"{word('tau3')} weighs a second grid of slopes, and needs {word(grid)}.")

    def title(self) -> str:
        return f'FS-DAM, published method, {self.architecture}, constraint "{self.constraint}"'


KINDS: dict[str, type[Options]] = {
    kind.estimator: kind for kind in (MonotoneOptions, FreeformOptions, FactorOptions, PublishedOptions)
}
