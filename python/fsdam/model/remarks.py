"""Warnings of what a fit left unfinished or ill determined."""

from collections.abc import Sequence

import numpy as np

from fsdam.engine.observation.method import Remark
from fsdam.support.messages import DataWarning, UnfinishedWarning, listing, warn, word

from .fitted import Model


def warn_of_fit(model: Model, remarks: Sequence[Remark]) -> None:
    for remark in remarks:
        warn(_in_words(model, remark), DataWarning)
    if len(unfinished := np.flatnonzero(model.report.converged == 0)):
        names = ", ".join(model.component_names[j] for j in unfinished)
        warn(
            f"Training of {names} was still improving at {word('max_iter')}. Raise it, or {word('tol')}.",
            UnfinishedWarning,
        )


def _in_words(model: Model, remark: Remark) -> str:
    columns, m = model.columns, model.n_components
    fewer = f" Lower {word('n_components')}, or leave it to be found." * (m > 1)
    sets = "; ".join(listing(columns.names[columns.kept[j]] for j in markers) for markers in remark.markers)
    return {
        "unidentified": f"The correlations of {len(columns.kept)} marker(s) determine at most {remark.number} "
        f"factor(s), so the loadings of {m} are partly arbitrary.{fewer}",
        "unshared": f"The markers share only {remark.number} factor(s), and {m} were fitted: the rest say "
        f"little.{fewer}",
        "dependent": f"These markers are copies or sums of one another, or share their noise: {sets}. The model takes "
        "them for independent readings, so a factor can follow them alone, with standard errors that are too small. "
        "Leave out one of each set.",
    }[remark.kind]
