"""Plots of a regression."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fsdam.figures.regression import Coefficients, Trajectories

from .canvas import COLOURS, GREY, Plot, axes, finish, text, wrapped


def coefficients(found: Coefficients, *, ax: Axes | None = None, **labels: Any) -> Plot:
    """Each term's coefficient on each factor, with its interval."""
    k, m = found.estimate.shape
    ax = axes(ax, (6, max(2.5, 1.2 + k * (0.25 + 0.12 * m))))
    ax.axvline(0, color=GREY, lw=0.8)
    for j, name in enumerate(found.components):
        places, colour = np.arange(k) + 0.6 * ((j + 0.5) / m - 0.5), COLOURS[j % len(COLOURS)]
        ax.hlines(places, found.lower[:, j], found.upper[:, j], color=colour)
        ax.plot(found.estimate[:, j], places, "o", color=colour, label=name)
    ax.set_yticks(range(k), [text(term) for term in found.terms])
    ax.set_ylim(k - 0.5, -0.5)
    plot = finish(ax, found.label, "", labels)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return plot


def trajectories(found: Trajectories, *, caption: str | None = None, **labels: Any) -> Figure:
    """A panel for each factor, with each group's mean and band over the subjects' own lines."""
    m, means, own = len(found.components), found.means, found.subjects
    columns = min(m, 3) if m != 4 else 2
    size = (max(6, 4 * columns), 0.7 + 3.5 * math.ceil(m / columns))
    figure, panels = plt.subplots(math.ceil(m / columns), columns, figsize=size, layout="constrained", squeeze=False)
    colours, starts = np.array(COLOURS)[own.group], np.flatnonzero(np.diff(own.line, prepend=-1))
    for j, (name, ax) in enumerate(zip(found.components, panels.flat, strict=False)):
        if found.joined:
            lines = np.split(np.c_[own.x, own.y[:, j]], starts[1:])
            ax.add_collection(LineCollection(lines, colors=colours[starts].tolist(), linewidths=0.6, alpha=0.25))
        else:
            ax.scatter(own.x, own.y[:, j], 10, colours, alpha=0.25, linewidths=0)
        for g, group in enumerate(found.groups):
            at = means.group == g
            x, lower, upper = means.x[at], found.lower[at, j], found.upper[at, j]
            if found.ticks:  # nothing lies between levels, so they get bars, each group's beside the others'
                x = x + 0.06 * (g - (len(found.groups) - 1) / 2)
                ax.vlines(x, lower, upper, color=COLOURS[g], lw=2.2)
            else:
                ax.fill_between(x, lower, upper, color=COLOURS[g], alpha=0.3, lw=0)
            ax.plot(x, means.y[at, j], "o-" if found.ticks else "-", color=COLOURS[g], lw=2.2, label=text(group))
        if found.ticks:
            ax.set_xticks(range(len(found.ticks)), [text(tick) for tick in found.ticks])
        ax.set(**{"xlabel": text(found.along), "ylabel": f"{name}, in SDs", **labels})
    for ax in panels.flat[m:]:
        ax.remove()
    if found.by:
        panels[0, 0].legend(title=text(found.by), frameon=False)
    figure.supxlabel(wrapped(found.note if caption is None else caption, size[0]), fontsize=8, color=GREY)
    return figure
