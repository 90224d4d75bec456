"""Plots of the fit itself."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fsdam import figures

from .canvas import BLUE, COLOURS, GREY, Plot, axes, counted, finish, text


def mse(model: Any, *, ax: Axes | None = None, color: str = BLUE, **labels: Any) -> Plot:
    """The scree plot: the training error against the number of components, beside PCA's."""
    data, ax = figures.errors(model), axes(ax)
    size = 6 if len(data.components) <= 30 else 3
    ax.plot(data.components, data.mse, "o-", color=color, ms=size, label="Nonlinear")
    ax.plot(data.components, data.pca_mse, "^--", color=GREY, ms=size, label="Linear PCA")
    ax.set_ylim(bottom=0)
    return finish(counted(ax), "Number of components", "Mean squared error", labels, data.note)


def history(model: Any, *, ax: Axes | None = None, **labels: Any) -> Plot:
    """Each stage's loss as it trained."""
    data, ax = figures.history(model), axes(ax)
    for j, (name, loss) in enumerate(zip(data.names, data.loss.T, strict=True)):
        ax.plot(data.iterations, loss, ".-", color=COLOURS[j % 8], label=name if j < len(COLOURS) else None)
    return finish(counted(ax), "Iteration", "Loss", labels)


def correlations(
    model: Any,
    *,
    variables: Any = None,
    n_variables: int = 60,
    ax: Axes | None = None,
    cmap: str = "RdBu_r",
    **labels: Any,
) -> Plot:
    """A heat map of Spearman correlations with the components: of `variables`, or of the strongest, by cluster."""
    data = figures.correlation_map(model, variables, n_variables)
    return _heat_map(data, data.correlations, "Spearman correlation", -1, ax, cmap, labels)


def covariates(
    model: Any, X: Any, *, variables: Any = None, ax: Axes | None = None, cmap: str = "Reds", **labels: Any
) -> Plot:
    """A heat map of the share of each component's rank variance that each of X's other columns holds."""
    data = figures.covariate_map(model, X, variables)
    return _heat_map(data, data.shares, "Share of rank variance", 0, ax, cmap, labels)


def _heat_map(
    data: figures.CorrelationMap | figures.CovariateMap,
    values: np.ndarray,
    label: str,
    least: float,
    ax: Axes | None,
    cmap: str,
    labels: dict[str, Any],
) -> Plot:
    p, m = values.shape
    ax = axes(ax, (2.5 + 0.5 * m + 0.07 * max(map(len, data.names)), max(3, 1.4 + 0.16 * p)))
    image = ax.imshow(values, cmap=cmap, vmin=least, vmax=1, aspect="auto")
    for (i, j), value in np.ndenumerate(values):
        if not np.isnan(value):
            shade = "white" if abs(value) > 0.6 else "black"
            ax.text(j, i, f"{value:z.2f}", ha="center", va="center", fontsize=8, color=shade, in_layout=False)
    for count in data.dividers:
        ax.axhline(count - 0.5, color="black", lw=1)
    ax.set_xticks(range(m), data.components)
    ax.set_yticks(range(p), list(map(text, data.names)), fontsize=8)
    ax.tick_params(length=0)
    ax.figure.colorbar(image, ax=ax, label=label, shrink=min(1, 20 / p))
    return finish(ax, "Component", "", labels, data.note)
