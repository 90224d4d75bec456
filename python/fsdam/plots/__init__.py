"""Plots in matplotlib, of the numbers in `fsdam.figures`.

Each returns its axes, which are `ax` or new; `curves` returns its figure. Either has `savefig`, so any plot is saved by
`plots.biplot(model, X).savefig("biplot.pdf")`. Further keywords, such as `title` and `xlabel`, go to `Axes.set`;
`caption` replaces the note under a plot. A plot shows at most 5,000 rows, drawn at random.
"""

from .canvas import COLOURS, Plot
from .fits import correlations, covariates, history, mse
from .markers import curves, scatter
from .resampling import agreement, intervals, validation
from .rows import biplot, diagnosis, scores

__all__ = [
    "COLOURS",
    "Plot",
    "agreement",
    "biplot",
    "correlations",
    "covariates",
    "curves",
    "diagnosis",
    "history",
    "intervals",
    "mse",
    "scatter",
    "scores",
    "validation",
]
