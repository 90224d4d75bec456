"""Resampling results that print and draw themselves. The numbers come from `fsdam.resampling`."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import pandas as pd

from fsdam.resampling import bootstrap as bootstrapping
from fsdam.resampling import stability as restarting
from fsdam.resampling import validation as validating
from fsdam.support.messages import listing

from .display import Tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Arguments = ParamSpec("Arguments")
Shown = TypeVar("Shown")


def _returning(kind: Callable[..., Shown], compute: Callable[Arguments, Any]) -> Callable[Arguments, Shown]:
    """`compute`, with its result as a `kind`."""

    @wraps(compute)
    def run(*positional: Arguments.args, **named: Arguments.kwargs) -> Shown:
        return kind(**vars(compute(*positional, **named)))

    run.__module__ = __name__
    return run


class Bootstrap(bootstrapping.Bootstrap, Tables):
    def heading(self) -> list[str]:
        return [f"Bootstrap of {len(self.mse):,} replicates, with {100 * self.level:g}% intervals"]

    def tables(self) -> dict[str, pd.DataFrame]:
        strongest = self.correlations.dropna().assign(size=lambda table: table.estimate.abs())
        own = strongest.loc[strongest.groupby("variable", sort=False)["size"].idxmax()].drop(columns="size")
        return {
            "Variance explained": self.components,
            "Each variable with its own component": own.set_index("variable"),
        }

    def plot(self, **style: Any) -> "Axes":
        """Variance explained, with intervals."""
        from fsdam.plots import intervals  # noqa: PLC0415

        return intervals(self, **style)


class Stability(restarting.Stability, Tables):
    def heading(self) -> list[str]:
        return [f"Agreement (|Spearman|) of each component with {len(self.mse):,} fits from random starts"]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"Components": self.components}

    def plot(self, **style: Any) -> "Axes":
        """Each start's agreement, by component."""
        from fsdam.plots import agreement  # noqa: PLC0415

        return agreement(self, **style)


class Validation(validating.Validation, Tables):
    @property
    def _several_alphas(self) -> bool:
        return self.errors.alpha.nunique(dropna=False) > 1

    def heading(self) -> list[str]:
        lines = [f"Cross-validation on masked cells chooses {self.n_components} component(s)"]
        lines[0] += f", with alpha = {self.alpha:g}." if self._several_alphas and self.alpha is not None else "."
        if self.unpredicted:
            lines.append(f"The other markers do not predict {listing(self.unpredicted)}.")
            lines.append(f"Each of those needs a component of its own, which makes {self.n_advised}.")
        return lines

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "Error on held-out cells": self.errors
            if self._several_alphas
            else self.errors.drop(columns="alpha").set_index("n_components"),
            "Each variable's error as a share of its variance, by number of components": self.variables,
        }

    def plot(self, **style: Any) -> "Axes":
        """The error and its standard error, beside PCA's."""
        from fsdam.plots import validation  # noqa: PLC0415

        return validation(self, **style)


bootstrap = _returning(Bootstrap, bootstrapping.bootstrap)
stability = _returning(Stability, restarting.stability)
cross_validate = _returning(Validation, validating.cross_validate)
