"""Plots in matplotlib, of the numbers in `fsdam.figures`.

Each draws on `ax`, or on a new figure, and returns it. Further keywords, such as `title` and
`xlabel`, go to `Axes.set`. A plot shows at most 5,000 rows, drawn at random, and 60 variables.
"""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fsdam.support.messages import InputError

from . import figures

if TYPE_CHECKING:
    from fsdam.resampling.bootstrap import Bootstrap
    from fsdam.resampling.stability import Stability
    from fsdam.resampling.validation import Validation

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
BLUE, RED, GREY = COLOURS[0], COLOURS[1], "#666666"
MARKERS = "o^sDv"


def mse(model: Any, *, ax: Axes | None = None, color: str = BLUE, **labels: Any) -> Axes:
    """The training error against the number of components, beside PCA's."""
    data, ax = figures.errors(model), _axes(ax)
    ax.plot(data.components, data.mse, "o-", color=color, label="Nonlinear")
    ax.plot(data.components, data.pca_mse, "^--", color=GREY, label="Linear PCA")
    ax.set_ylim(bottom=0)
    return _finish(_counted(ax), "Number of components", "Mean squared error", labels)


def history(model: Any, *, ax: Axes | None = None, **labels: Any) -> Axes:
    """Each stage's loss as it trained."""
    data, ax = figures.history(model), _axes(ax)
    for j, (name, loss) in enumerate(zip(data.names, data.loss.T, strict=True)):
        ax.plot(data.iterations, loss, ".-", color=COLOURS[j % 8], label=name if j < len(COLOURS) else None)
    return _finish(_counted(ax), "Iteration", "Loss", labels)


def curves(
    model: Any,
    X: Any = None,
    component: int = 1,
    *,
    variables: Any = None,
    bootstrap: "Bootstrap | None" = None,
    color: str = RED,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str = "Value, in the variable's own units",
) -> Figure:
    """Each variable's curve against one component, over the rows of X, with a bootstrap's bands."""
    data = figures.curves(model, X, component, variables, bootstrap)
    across = math.ceil(math.sqrt(len(data.names)))
    down = math.ceil(len(data.names) / across)
    figure = plt.figure(figsize=(2.4 * across + 0.5, 2.1 * down + 0.5), layout="constrained")
    for j, name in enumerate(data.names):
        ax = figure.add_subplot(down, across, j + 1)
        ax.plot(data.scores, data.values[:, j], ".", color=GREY, **_dots(len(data.scores)))
        if data.lower is not None and data.upper is not None:
            ax.fill_between(data.grid, data.lower[:, j], data.upper[:, j], color=color, alpha=0.3, lw=0, zorder=2)
        ax.plot(data.grid, data.curves[:, j], color=color, lw=2)
        ax.set_title(_text(textwrap.fill(name, 24)), fontsize=9)
        ax.tick_params(labelsize=8)
    figure.supxlabel(data.label + data.note if xlabel is None else xlabel)
    figure.supylabel(ylabel)
    if title is not None:
        figure.suptitle(title)
    return figure


def scatter(
    model: Any,
    X: Any,
    variables: Sequence[Any],
    n_components: int = 1,
    *,
    ax: Axes | None = None,
    color: str = RED,
    **labels: Any,
) -> Axes:
    """Two variables, with their reconstruction from the first components over them."""
    data, ax = figures.scatter(model, X, variables, n_components), _axes(ax)
    dots = _dots(len(data.values))
    ax.plot(*data.values.T, ".", color=GREY, label="Observed", **dots)
    style, look = ("-", {"lw": 2}) if n_components == 1 else (".", dots)
    ax.plot(*data.fitted.T, style, color=color, label=f"From {n_components} component(s)", **look)
    return _finish(ax, _text(data.names[0]), _text(data.names[1]), labels)


def correlations(model: Any, *, ax: Axes | None = None, cmap: str = "RdBu_r", **labels: Any) -> Axes:
    """A heat map of the variables' Spearman correlations with the components, by cluster."""
    data = figures.correlation_map(model)
    p, m = data.correlations.shape
    ax = _axes(ax, (2.5 + 0.6 * m + 0.08 * max(map(len, data.names)), max(3, 1 + 0.22 * p)))
    image = ax.imshow(data.correlations, cmap=cmap, vmin=-1, vmax=1, aspect="auto")
    for (i, j), value in np.ndenumerate(data.correlations):
        shade = "white" if abs(value) > 0.6 else "black"
        ax.text(j, i, f"{value:z.2f}", ha="center", va="center", fontsize=8, color=shade)
    for i in range(1, p):
        if data.clusters[i] != data.clusters[i - 1]:
            ax.axhline(i - 0.5, color="black", lw=1)
    ax.set_xticks(range(m), data.components)
    ax.set_yticks(range(p), list(map(_text, data.names)), fontsize=9)
    ax.figure.colorbar(image, ax=ax, label="Spearman correlation")
    return _finish(ax, "Component" + data.note, "", labels)


def scores(
    model: Any,
    X: Any,
    components: Sequence[int] | None = None,
    *,
    group: Any = None,
    normal: bool = False,
    ax: Axes | None = None,
    colors: Sequence[str] = COLOURS,
    **labels: Any,
) -> Axes:
    """The rows' scores, coloured by `group`; with `normal`, after the inverse normal transform."""
    data, ax = figures.scores(model, X, components, normal), _axes(ax)
    if len(data.labels) == 1:
        _groups(ax, np.c_[data.rows, data.scores], data.rows, group, len(X), colors)
        return _finish(ax, "Row", data.labels[0], labels)
    _groups(ax, data.scores, data.rows, group, len(X), colors)
    return _finish(ax, data.labels[0], data.labels[1], labels)


def biplot(
    model: Any,
    X: Any,
    components: Sequence[int] = (1, 2),
    *,
    group: Any = None,
    normal: bool = False,
    ax: Axes | None = None,
    colors: Sequence[str] = COLOURS,
    **labels: Any,
) -> Axes:
    """Scores, with arrows for the Spearman correlations of the variables that follow them most."""
    data = figures.biplot(model, X, components, normal)
    ax = _axes(ax, (6.5 + 0.13 * max(map(len, data.names)), 6))
    _groups(ax, data.scores, data.rows, group, len(X), colors)
    for name, tip, height in zip(data.names, data.reach * data.correlations, data.label_heights, strict=True):
        side = 1 if tip[0] >= 0 else -1
        place = (side * 1.1 * data.reach, height * data.reach)
        ax.annotate("", tuple(tip), (0, 0), arrowprops={"arrowstyle": "->", "color": "black", "shrinkB": 0})
        ax.plot(*zip(tip, place, strict=True), ":", color=GREY, lw=0.7)
        ax.text(*place, _text(name), ha="left" if side > 0 else "right", va="center", fontsize=8)
        ax.update_datalim([(place[0] + side * 0.055 * len(name) * data.reach, place[1])])
    ax.autoscale_view()
    return _finish(ax, data.labels[0], data.labels[1], labels)


def validation(result: "Validation", *, ax: Axes | None = None, **labels: Any) -> Axes:
    """The error on held-out cells, plus and minus its standard error, beside PCA's."""
    ax, tables = _axes(ax), list(result.errors.fillna({"alpha": -1}).groupby("alpha", sort=False))
    for j, (alpha, table) in enumerate(tables):
        name = "Nonlinear" if len(tables) == 1 else f"alpha = {alpha:g}"
        ax.errorbar(table.n_components, table.error, table.se, fmt="o-", color=COLOURS[j % 8], capsize=3, label=name)
    ax.errorbar(table.n_components, table.pca_error, table.pca_se, fmt="^--", color=GREY, capsize=3, label="Linear PCA")
    ax.axvline(result.n_components, color="black", ls=":", label="Chosen")
    return _finish(_counted(ax), "Number of components", "Error on held-out cells", labels)


def intervals(result: "Bootstrap", *, ax: Axes | None = None, **labels: Any) -> Axes:
    """Variance explained, with bootstrap intervals."""
    ax, table = _axes(ax), result.components
    for column, name, colour in (("explained", "Each component", BLUE), ("cumulative", "Cumulative", RED)):
        places = np.arange(len(table)) + (0.08 if column == "cumulative" else -0.08)
        ax.vlines(places, table[f"{column}_lower"], table[f"{column}_upper"], color=colour)
        ax.plot(places, table[column], "o", color=colour, label=name)
    ax.set_xticks(range(len(table)), table.index)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return _finish(ax, "Component", f"Variance explained, with {100 * result.level:g}% intervals", labels)


def agreement(result: "Stability", *, ax: Axes | None = None, color: str = BLUE, **labels: Any) -> Axes:
    """Each random start's agreement with the main fit."""
    ax, (count, m) = _axes(ax), result.agreement.shape
    ax.plot(np.arange(m) + np.linspace(-0.2, 0.2, count)[:, None], result.agreement, "o", color=color, alpha=0.6)
    ax.set_xticks(range(m), result.components.index)
    ax.set_ylim(0, 1.03)
    return _finish(ax, "Component", "|Spearman| with the main fit", labels)


def _groups(ax: Axes, points: np.ndarray, rows: np.ndarray, group: Any, n: int, colors: Sequence[str]) -> None:
    if group is None:
        ax.plot(*points.T, "o", color=colors[0], **_dots(len(rows)))
        return
    if len(group) != n:
        raise InputError(f"`group` must have one value for each of the {n} rows, not {len(group)}.")
    which, levels = pd.factorize(np.asarray(group)[rows], sort=True, use_na_sentinel=False)
    if len(levels) > len(COLOURS) * len(MARKERS):
        raise InputError(f"`group` has {len(levels)} values, too many to tell apart. Cut it into a few classes.")
    marks = []
    for j in range(len(levels)):
        marker, colour = MARKERS[j % len(MARKERS)], colors[j % len(colors)]
        marks += ax.plot(*points[which == j].T, marker, color=colour, **_dots(len(rows)))
    ax.legend(marks, [_text(str(level)) for level in levels], markerscale=1.5)


def _axes(ax: Axes | None, size: tuple[float, float] = (6, 4.5)) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def _counted(ax: Axes) -> Axes:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def _finish(ax: Axes, xlabel: str, ylabel: str, labels: dict[str, Any]) -> Axes:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    ax.set(**{"xlabel": xlabel, "ylabel": ylabel, **labels})
    return ax


def _dots(count: int) -> dict[str, Any]:
    return {"ms": 5, "alpha": 0.6, "mew": 0} if count <= 1000 else {"ms": 3, "alpha": 0.3, "mew": 0}


def _text(name: str) -> str:
    """A user's name, kept from being read as mathematics."""
    return name.replace("$", r"\$")
