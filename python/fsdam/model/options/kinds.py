"""Each method's own options: their defaults and their checks."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from fsdam.engine.factors.method import Joint, identified
from fsdam.support import checks
from fsdam.support.messages import InputError, listing, word
from fsdam.tables.table import Columns

from .shared import (
    MOST_ITERATIONS,
    IteratedOptions,
    NetworkOptions,
    ObservedOptions,
    Options,
    RestartedOptions,
    by_name,
    by_variable,
)

MOST_FLEXIBILITY = 10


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
        self.direction = by_variable("direction", self.direction, lambda name, sign: checks.whole(name, sign, -1, 1))

    def settled(self, columns: Columns) -> Options:
        return ObservedOptions.settled(replace(self, direction=by_name("direction", self.direction, columns)), columns)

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
    joint = True
    standardize: ClassVar[bool] = True  # type: ignore[misc]  # no option: each marker has its own noise and so its unit

    rotation: str = Joint.rotation
    flexibility: Any = 1.0
    max_iter: int = Joint.max_iter
    tol: float = Joint.tol

    def __post_init__(self) -> None:
        super().__post_init__()
        self.rotation = checks.choice("rotation", self.rotation, ("varimax", "oblimin", "none"))
        given = [checks.nonnegative("flexibility", each) for each in np.ravel(np.array(self.flexibility, object))]
        if len(given) not in (1, 2) or max(given) > MOST_FLEXIBILITY:
            allowed = f"at most {MOST_FLEXIBILITY}: one number, or one for the curves and one for the links"
            raise checks.refuse("flexibility", allowed, self.flexibility)
        self.flexibility = given[0] if len(given) == 1 else tuple(given)

    @property
    def flexibilities(self) -> tuple[float, float]:
        """Of the curves, and of the links."""
        return self.flexibility if isinstance(self.flexibility, tuple) else (self.flexibility, self.flexibility)

    @property
    def nested(self) -> bool:
        return False

    def most_components(self, p: int) -> int:
        return max(identified(p), 1)

    def title(self) -> str:
        rotation = "unrotated" if self.rotation == "none" else f"{self.rotation} rotation"
        found = ", number found by parallel analysis and BIC" * (self.n_components is None)
        return f"{'Monotone' if any(self.flexibilities) else 'Linear'} factor analysis, {rotation}{found}"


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
