"""Plots of the rows: their scores, and their diagnosis."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from fsdam import figures

from .canvas import COLOURS, GREY, RED, Plot, axes, dots, finish, text

SHAPES = "o^sDv"


def scores(
    model: Any,
    X: Any,
    components: Sequence[int] | int | None = None,
    *,
    group: Any = None,
    normal: bool = False,
    ellipses: bool = True,
    ax: Axes | None = None,
    colors: Sequence[str] = COLOURS,
    cmap: str = "viridis",
    **labels: Any,
) -> Plot:
    """The rows' scores on two components, or each group's distribution on one.

    Categories in `group` get `colors`, and numbers the scale `cmap`. `normal` applies the inverse normal transform.
    """
    data = figures.scores(model, X, components, normal, group, ellipses)
    ax = axes(ax, (_width(data.groups, 6) if data.boxes is None else max(3.5, 2 + len(data.boxes) ** 0.6), 4.5))
    _grouped(ax, data.points, data.groups, colors, cmap, key=data.boxes is None)
    if data.boxes is not None:
        boxes = [dict(zip(("whislo", "q1", "med", "q3", "whishi"), box, strict=True)) for box in data.boxes]
        ax.bxp(boxes, widths=0.3, showfliers=False, showcaps=False, medianprops={"color": "black", "lw": 2}, zorder=3)
        crowded = len(boxes) * max(map(len, data.box_labels)) > 11 * ax.bbox.width / ax.figure.dpi
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        ax.set_xticks(range(1, len(boxes) + 1), list(map(text, data.box_labels)), fontsize=9, **slant)
    return finish(ax, text(data.titles[0]), data.titles[1], labels, data.note)


def biplot(
    model: Any,
    X: Any,
    components: Sequence[int] = (1, 2),
    *,
    group: Any = None,
    normal: bool = False,
    ellipses: bool = True,
    variables: Any = None,
    n_variables: int = 15,
    ax: Axes | None = None,
    colors: Sequence[str] = COLOURS,
    cmap: str = "viridis",
    **labels: Any,
) -> Plot:
    """Scores, with arrows for the Spearman correlations of `variables`, or of those that lead each component."""
    data = figures.biplot(model, X, components, normal, group, ellipses, variables, n_variables)
    sides = data.places[:, 0] > 0
    letters = sum(max(map(len, np.array(data.names)[side]), default=0) for side in (sides, ~sides))
    ax = axes(ax, (_width(data.groups, 5.5 + 0.075 * letters), 6))
    _grouped(ax, data.scores, data.groups, colors, cmap)
    ax.add_patch(Circle((0, 0), data.reach, fill=False, ls=":", color=GREY))
    for name, tip, place, right in zip(data.names, data.tips, data.places, sides, strict=True):
        ax.annotate("", tuple(tip), (0, 0), arrowprops={"arrowstyle": "->", "shrinkA": 0, "shrinkB": 0})
        ax.plot(*zip(tip, place, strict=True), color="#BBBBBB", lw=0.6, zorder=1)
        ax.text(place[0], place[1], text(name), ha="left" if right else "right", va="center", fontsize=8)
        ax.update_datalim([(place[0] + (1 if right else -1) * 0.04 * len(name) * data.reach, place[1])])
    ax.set_aspect("equal", adjustable="box" if {"xlim", "ylim"} & set(labels) else "datalim")
    ax.autoscale_view()
    return finish(ax, data.labels[0], data.labels[1], labels, data.note)


def _width(groups: figures.Groups | None, inches: float) -> float:
    """With room for the key."""
    if groups is None:
        return inches
    return inches + _key_columns(groups) * (0.5 + 0.07 * max(map(len, groups.labels), default=4))


def _key_columns(groups: figures.Groups) -> int:
    return 1 + (len(groups.labels) > 20)


def _grouped(
    ax: Axes, points: np.ndarray, groups: figures.Groups | None, colors: Sequence[str], cmap: str, key: bool = True
) -> None:
    look = dots(len(points))
    if groups is None:
        ax.plot(*points.T, "o", color=colors[0], **look)
    elif not groups.labels:
        x, y = points.T
        shades = plt.get_cmap(cmap).with_extremes(bad="#BBBBBB")
        cloud = ax.scatter(x, y, look["ms"] ** 2, groups.values, cmap=shades, lw=0, plotnonfinite=True)
        ax.figure.colorbar(cloud, ax=ax, label=text(groups.name), shrink=0.7)
    else:
        marks, count = [], len(groups.labels)
        for g in range(count):
            shape = SHAPES[g % len(SHAPES)] if key else "o"
            marks += ax.plot(*points[groups.values == g].T, shape, color=colors[g % len(colors)], **look)
        for g, ellipse in enumerate(groups.ellipses):
            ax.plot(*ellipse.T, color=colors[g % len(colors)], lw=1.5)
        if key:
            place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": _key_columns(groups)}
            names, title = list(map(text, groups.labels)), text(groups.name)
            ax.legend(marks, names, title=title, frameon=False, fontsize=8, markerscale=1.5, alignment="left", **place)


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
