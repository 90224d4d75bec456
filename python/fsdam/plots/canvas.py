"""What the plots share."""

import textwrap
from collections.abc import Callable
from typing import Any, cast

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
BLUE, RED, GREY = COLOURS[0], COLOURS[1], "#666666"
LETTERS_PER_INCH = 16  # in a caption


class Plot(Axes):
    """The type of what a plot returns: axes that have their figure's `savefig`."""

    savefig: Callable[..., None]


def axes(ax: Axes | None, size: tuple[float, float] = (6, 4.5)) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def counted(ax: Axes) -> Axes:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def finish(ax: Axes, xlabel: str, ylabel: str, labels: dict[str, Any], note: str = "") -> Plot:
    """Add the key, the caption and the labels, of which the user's come first."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    settings = {"xlabel": xlabel, "ylabel": ylabel, "caption": text(note), **labels}
    figure, plot = cast(Figure, ax.get_figure(root=True)), cast(Plot, ax)
    _caption(ax, ax.xaxis.label, wrapped(settings.pop("caption"), ax.bbox.width / figure.dpi))
    ax.set(**settings)
    plot.savefig = figure.savefig
    return plot


def _caption(ax: Axes, above: Text, note: str) -> None:
    if note:
        look: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": 8, "color": GREY}
        ax.annotate(note, (0.5, 0), (0, -4), xycoords=("axes fraction", above), textcoords="offset points", **look)


def wrapped(note: str, inches: float) -> str:
    return textwrap.fill(note, max(20, int(LETTERS_PER_INCH * inches)))


def dots(count: int, size: float = 1) -> dict[str, Any]:
    """A look in which so many points stay readable."""
    width, alpha = (5, 0.75) if count <= 1000 else (3.5, 0.6)
    return {"ms": max(width * size, 2.5), "alpha": alpha, "mew": 0}


def text(name: str) -> str:
    """A user's name, kept from being read as mathematics."""
    return name.replace("$", r"\$")
