"""The plot of a diagnosis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fsdam import figures

from .canvas import GREY, RED, Plot, axes, finish, text


def diagnosis(result: Any, *, n_rows: int = 20, ax: Axes | None = None, color: str = RED, **labels: Any) -> Plot:
    """From `model.diagnose(X)`: every row's distance, and under it the most distant rows by name."""
    data = figures.diagnosis(result, n_rows)
    letters = max(map(len, data.names)) + max(map(len, data.details))
    ax, heights = axes(ax, (4.5 + 0.06 * letters, 1.5 + 0.2 * len(data.names))), -np.arange(len(data.names))
    sizes = np.where(data.points[:, 1] > -1, 6, 25)
    for own, shade, shape in ((~data.outlying, GREY, "o"), (data.outlying, color, "D")):
        x, y = data.points[own].T
        ax.scatter(x, y, sizes[own], color=shade, marker=shape, lw=0, alpha=0.8, zorder=2)
    ax.set_yticks(heights, list(map(text, data.names)), fontsize=8)
    ax.set_ylim(heights[-1] - 0.7, 0.7)
    ax.grid(axis="y", color="#DDDDDD", lw=0.6)
    right = ax.secondary_yaxis("right")
    right.set_ticks(heights, list(map(text, data.details)), fontsize=8)
    right.tick_params(length=0)
    return finish(ax, data.label, "", labels, data.note)
