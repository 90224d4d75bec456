"""Plots of markers in their own units."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fsdam import figures

from .canvas import BLUE, GREY, RED, Plot, axes, dots, finish, text, wrapped

if TYPE_CHECKING:
    from fsdam.resampling.bootstrap import Bootstrap

_OPEN = {"color": BLUE, "mfc": "none", "mew": 0.6, "alpha": 0.6}
# One for each of figures.MARKS.
LOOKS: tuple[dict[str, Any], ...] = (
    {"marker": "o", "color": GREY, "alpha": 0.5},
    {"marker": "v", **_OPEN},
    {"marker": "^", **_OPEN},
    {"marker": "o", **_OPEN},
    {"marker": "x", "color": "black", "mew": 1.2, "ms": 5, "alpha": 1},
)


def curves(
    model: Any,
    X: Any = None,
    component: int = 1,
    *,
    variables: Any = None,
    n_variables: int = 16,
    bootstrap: Bootstrap | None = None,
    color: str = RED,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str = "Value, in the variable's own units",
    caption: str | None = None,
) -> Figure:
    """The curves of `variables`, or of those that follow a component most, with a bootstrap's bands.

    The rows of X are drawn as partial residuals: each is adjusted for the earlier components, or the other factors.
    """
    data = figures.curves(model, X, component, variables, bootstrap, n_variables)
    across = math.ceil(math.sqrt(len(data.names)))
    down = math.ceil(len(data.names) / across)
    figure = plt.figure(figsize=(max(4, 2.2 * across + 0.5), 1.8 * down + 1.2), layout="constrained")
    key: dict[str, Line2D] = {}
    for j, name in enumerate(data.names):
        ax = figure.add_subplot(down, across, j + 1)
        key |= _marked(ax, data.scores, data.values[:, j], data.marks[:, j], 0.6)
        if data.lower is not None and data.upper is not None:
            ax.fill_between(data.grid, data.lower[:, j], data.upper[:, j], color=color, alpha=0.3, lw=0, zorder=2)
        ax.plot(data.grid, data.curves[:, j], color=color, lw=2)
        _scale(ax, "y", data.axes[j])
        ax.set_title(text(textwrap.fill(name, 28)), fontsize=9)
        ax.tick_params(labelsize=8)
    note = wrapped(text(data.note) if caption is None else caption, 0.9 * figure.get_figwidth())
    room = "\n" * len(note.splitlines())  # the layout makes none for free text
    figure.supxlabel((data.label if xlabel is None else xlabel) + room, fontsize=10)
    figure.text(0.5, 0.05 / figure.get_figheight(), note, ha="center", va="bottom", fontsize=8, color=GREY)
    figure.supylabel(ylabel, fontsize=10)
    if names := [name for name in data.key[1:] if name in key]:
        look: dict[str, Any] = {"ncols": 3, "frameon": False, "fontsize": 8, "markerscale": 1.5, "columnspacing": 0.5}
        figure.legend([key[name] for name in names], names, loc="outside upper right", **look)
    if title is not None:
        figure.suptitle(title, **({"x": 0.02, "ha": "left"} if names else {}))  # beside the key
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
) -> Plot:
    """Two variables, with their reconstruction from the first components over them."""
    data, ax = figures.scatter(model, X, variables, n_components), axes(ax)
    _marked(ax, data.values[:, 0], data.values[:, 1], data.marks, 0.8)
    style, look = ("-", {"lw": 2}) if n_components == 1 else ("D", dots(len(data.rows), 0.6))
    ax.plot(*data.fitted.T, style, color=color, label=data.label, **look)
    for which, axis in zip("xy", data.axes, strict=True):
        _scale(ax, which, axis)
    return finish(ax, text(data.names[0]), text(data.names[1]), labels, data.note)


def _marked(ax: Axes, x: np.ndarray, y: np.ndarray, marks: np.ndarray, size: float) -> dict[str, Line2D]:
    """Draw each kind of point that there is, and return them by name."""
    drawn = {}
    for mark, (name, look) in enumerate(zip(figures.MARKS, LOOKS, strict=True)):
        if (own := marks == mark).any():
            (drawn[name],) = ax.plot(x[own], y[own], ls="", label=name, **dots(len(x), size) | look)
    return drawn


def _scale(ax: Axes, which: str, axis: figures.Axis) -> None:
    set_scale, ruler = (ax.set_xscale, ax.xaxis) if which == "x" else (ax.set_yscale, ax.yaxis)
    if axis.shift:
        least = 1e-3 * (axis.limits[0] + axis.shift)
        functions = lambda x: np.log(np.maximum(x + axis.shift, least)), lambda h: np.exp(h) - axis.shift
        set_scale("function", functions=functions)
    elif axis.log:
        set_scale("log")
    if len(axis.ticks):
        ruler.set_ticks(axis.ticks, list(map(text, axis.labels)))
        ruler.minorticks_off()
    ax.set(**{f"{which}lim": tuple(axis.limits)})
