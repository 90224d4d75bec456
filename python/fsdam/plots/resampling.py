"""Plots of cross-validation, the bootstrap and random starts."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .canvas import BLUE, COLOURS, GREY, RED, Plot, axes, counted, finish

if TYPE_CHECKING:
    from fsdam.resampling.bootstrap import Bootstrap
    from fsdam.resampling.stability import Stability
    from fsdam.resampling.validation import Validation


def validation(result: Validation, *, ax: Axes | None = None, **labels: Any) -> Plot:
    """The error on held-out cells from 0 components up, plus and minus its standard error, beside PCA's."""
    ax, tables = axes(ax), list(result.errors.fillna({"alpha": -1}).groupby("alpha", sort=False))
    counts = np.r_[0, tables[0][1].n_components]

    def draw(errors: Any, se: Any, style: str, color: str, name: str) -> None:
        size = 6 if len(counts) <= 30 else 3
        ax.errorbar(counts, np.r_[result.null_error, errors], np.r_[0, se], fmt=style, color=color, ms=size, label=name)

    for j, (alpha, table) in enumerate(tables):
        draw(table.error, table.se, "o-", COLOURS[j % 8], "Nonlinear" if len(tables) == 1 else f"alpha = {alpha:g}")
    draw(table.pca_error, table.pca_se, "^--", GREY, "Linear PCA")
    ax.axvline(result.n_components, color="black", ls=":", label="Still falling" if result.still_falling else "Chosen")
    return finish(counted(ax), "Number of components", "Error on held-out cells", labels)


def intervals(result: Bootstrap, *, ax: Axes | None = None, **labels: Any) -> Plot:
    """Variance explained, with bootstrap intervals."""
    ax, table = axes(ax), result.components
    for column, name, colour in (("explained", "Each component", BLUE), ("cumulative", "Cumulative", RED)):
        places = np.arange(len(table)) + (0.08 if column == "cumulative" else -0.08)
        ax.vlines(places, table[f"{column}_lower"], table[f"{column}_upper"], color=colour)
        ax.plot(places, table[column], "o", color=colour, label=name)
    ax.set_xticks(range(len(table)), table.index)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return finish(ax, "Component", f"Variance explained, with {100 * result.level:g}% intervals", labels)


def agreement(result: Stability, *, ax: Axes | None = None, color: str = BLUE, **labels: Any) -> Plot:
    """Each random start's agreement with the main fit."""
    ax, (count, m) = axes(ax), result.agreement.shape
    ax.plot(np.arange(m) + np.linspace(-0.2, 0.2, count)[:, None], result.agreement, "o", color=color, alpha=0.6)
    ax.set_xticks(range(m), result.components.index)
    ax.set_ylim(0, 1.03)
    return finish(ax, "Component", "|Spearman| with the main fit", labels)
