"""Resampling results that print and draw themselves. The numbers come from `fsdam.resampling`."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fsdam.resampling import bootstrap as bootstrapping
from fsdam.resampling import intervals
from fsdam.resampling import stability as restarting
from fsdam.resampling import validation as validating
from fsdam.support.messages import abridged, shown, word

from .display import Tables
from .overview import MOST_COMPONENTS, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# What is printed fits on a page; the fields hold everything.
MOST_VARIABLES = 18
MOST_COUNTS = 20
MOST_NAMES = 10
FIRM = 0.8  # the share of replicates that must reproduce a component


def _returning[Shown, **Arguments](
    kind: Callable[..., Shown], compute: Callable[Arguments, Any]
) -> Callable[Arguments, Shown]:
    """`compute`, with its result as a `kind`."""

    @wraps(compute)
    def run(*positional: Arguments.args, **named: Arguments.kwargs) -> Shown:
        return kind(**vars(compute(*positional, **named)))

    run.__module__ = __name__
    return run


class Bootstrap(bootstrapping.Bootstrap, Tables):
    def heading(self) -> list[str]:
        count, reproduced = len(self.mse), self.components.reproduced
        lines = [f"Bootstrap of {count:,} replicates, with {100 * self.level:g}% intervals"]
        if self.statistic is not None and (failed := self.statistic.failed.max()):
            lines.append(f"The statistic failed in up to {failed:,} replicates, which its intervals leave out.")
        if self.statistic_level is not None and self.statistic_level < self.level:
            lines.append(
                f"The statistic's intervals are only {self.statistic_level:.0%} ones: they are the range of its "
                f"replicates. {100 * self.level:g}% needs at least {intervals.fewest_replicates(self.level):,}."
            )
        alike = f"{FIRM:.0%} of the replicates (|Spearman| of {bootstrapping.REPRODUCED} or more)"
        if len(shaky := reproduced.index[reproduced < FIRM]):
            return [*lines, f"{abridged(shaky, len(shaky), MOST_NAMES)}: reproduced in under {alike}."]
        return [*lines, f"Every component is reproduced in at least {alike}."]

    def tables(self) -> dict[str, pd.DataFrame]:
        first = self.components.head(MOST_COMPONENTS)
        components = first[["explained", "explained_lower", "explained_upper", "agreement", "reproduced", "swapped"]]
        pairs = self.correlations.dropna().assign(size=lambda table: table.estimate.abs())
        own = pairs.loc[pairs.groupby("variable", sort=False)["size"].idxmax()].sort_values("size", ascending=False)
        groups = [own[own.component == name] for name in first.index]
        each = MOST_VARIABLES if len(own) <= MOST_VARIABLES else MOST_VARIABLES // len(groups)
        leading = pd.concat([group.head(each) for group in groups]).drop(columns="size").set_index("variable")
        tables = {} if self.statistic is None else {"Statistic": self.statistic}
        which = (
            "Each variable"
            if len(leading) == len(own)
            else f"The leading {len(leading)} of {len(own):,} variables, each"
        )
        return tables | {
            "Components" + f", the first {len(first)}" * (len(first) < len(self.components)): components.rename(
                columns=lambda name: name.removeprefix("explained_")
            ),
            f"{which} with its own component (Spearman)": leading,
        }

    def plot(self, **style: Any) -> Axes:
        """Variance explained, with intervals."""
        from fsdam import plots

        return plots.intervals(self, **style)


class Stability(restarting.Stability, Tables):
    def heading(self) -> list[str]:
        return [f"Agreement (|Spearman|) of each component with {len(self.mse):,} fits from random starts"]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"Components": self.components}

    def plot(self, **style: Any) -> Axes:
        """Each start's agreement, by component."""
        from fsdam import plots

        return plots.agreement(self, **style)


class Validation(validating.Validation, Tables):
    @property
    def _chosen(self) -> pd.DataFrame:
        """The errors with the chosen ridge, by number of components."""
        errors = self.errors if self.alpha is None else self.errors[self.errors.alpha == self.alpha]
        return errors.drop_duplicates("n_components").set_index("n_components")

    def heading(self) -> list[str]:
        if not self.n_components:
            return ["Cross-validation on masked cells chooses 0 components: the markers do not predict one another."]
        return [self._answer(), self._gain(), *([self._lone()] if self.unpredicted else [])]

    def _answer(self) -> str:
        ridge = f", with alpha = {self.alpha:g}" if self.errors.alpha.nunique() > 1 else ""
        if self.still_falling:
            answer = (
                f"Cross-validation on masked cells made no choice: the error was still falling at "
                f"{counted(self.n_components, 'component')}, the most asked for{ridge}. "
                f"Raise {word('n_components')}, or leave it out."
            )
        else:
            answer = f"Cross-validation on masked cells chooses {counted(self.n_components, 'component')}{ridge}."
        if self.n_leading < self.n_components - 2:
            gains = self.null_error - self._chosen.error
            share = gains[self.n_leading] / gains[self.n_components]
            first = "The first holds" if self.n_leading == 1 else f"The first {self.n_leading} hold"
            answer += f" {first} {share:.0%} of their gain."
        return answer

    def _gain(self) -> str:
        """Curves are judged at the leading components. With many, linear PCA spends the later ones on the bends."""
        errors, k = self._chosen, self.n_leading
        ours, pca = (1 - errors[name] / self.null_error for name in ("error", "pca_error"))
        clear = abs(errors.over_pca[k]) > 2 * errors.over_pca_se[k]
        verdict = "The curves help." if ours[k] > pca[k] else "The curves do not help."
        sentences = [
            f"With {counted(k, 'component')}, the model predicts {ours[k]:.1%} of the hidden cells' variance, "
            f"and linear PCA {pca[k]:.1%}.",
            verdict if clear else "That is no clear difference.",
        ]
        if (m := self.n_components) > k:
            sentences.append(f"With {m}, they predict {ours[m]:.1%} and {pca[m]:.1%}.")
        return " ".join(sentences)

    def _lone(self) -> str:
        given = self.lone.component[self.unpredicted]
        sentence = f"The other markers do not predict {abridged(map(shown, given.index), len(given), MOST_NAMES)}."
        if len(held := given.dropna()) == len(given):
            them = "them" if len(held) > 1 else "it"
            sentence += f" A fit of {self.n_advised} components holds {them} too, in {', '.join(held)}."
        elif len(held):
            places = ", ".join(f"{shown(name)} in {component}" for name, component in held.items())
            sentence += f" A fit of {self.n_advised} components also holds {places}."
        if len(held) < len(given):
            sentence += f" Analyse {'each of the rest' if len(held) else 'each'} as a single marker."
        return sentence

    def tables(self) -> dict[str, pd.DataFrame]:
        table = self._chosen[["error", "se", "gain", "gain_se", "pca_error"]]
        if len(table) > MOST_COUNTS:
            counts = np.array(table.index)
            nearest = np.minimum(
                abs(counts - self.n_components) * 2, counts
            )  # the first few, and those about the choice
            table = table.iloc[np.sort(nearest.argsort(kind="stable")[:MOST_COUNTS])]
        return {f"Error on held-out cells, by number of components (with none, {self.null_error:.3f})": table}

    def plot(self, **style: Any) -> Axes:
        """The error and its standard error, beside PCA's."""
        from fsdam import plots

        return plots.validation(self, **style)


bootstrap = _returning(Bootstrap, bootstrapping.bootstrap)
stability = _returning(Stability, restarting.stability)
cross_validate = _returning(Validation, validating.cross_validate)
