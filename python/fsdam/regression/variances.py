"""How the factors vary between subjects, within them, and between plates."""

import numpy as np
import pandas as pd

from fsdam.engine.regression.method import Regression
from fsdam.model.fitted import component_names
from fsdam.support.messages import InputError, shown, word

from .design import Design
from .study import Study


def require_told_apart(study: Study, found: Regression) -> None:
    for name, variation in zip(study.grouping_names, found.plates, strict=True):
        if not variation.df:
            raise InputError(
                f"The formula's terms account for every difference between the levels of {shown(name)}, as when each "
                "arm has one plate, so their effects cannot be told from the plates'. To take the plates as equal, "
                f"fit the model without it in {word('adjust')}."
            )


def table(study: Study, found: Regression, random: Design | None) -> pd.DataFrame:
    """Variances on each factor. A subject's slope also has its correlation with their intercept."""
    axes, structural, mixing = found.axes[0].numpy(), found.structural, study.random.mixing
    # (r, m, d): what each random column's coefficient on each factor takes from a subject's standard normal effects
    loadings = np.einsum("rs,sad,ab->rbd", mixing, structural.between[0].numpy(), axes)
    none, rows = np.full(len(axes), np.nan), []
    for j, (name, own) in enumerate(zip(random.names if random else [], loadings, strict=False)):
        lengths = np.linalg.norm(own, axis=1) * np.linalg.norm(loadings[0], axis=1)
        correlation = (own * loadings[0]).sum(1) / lengths.clip(1e-12) if j else none
        rows.append(("between subjects", name, np.square(own).sum(1), correlation))
    within = "within subjects" if len(mixing) else "between rows"
    rows.append((within, "", np.square(axes.T @ structural.within[0].numpy()).sum(1), none))
    for name, variation in zip(study.grouping_names, found.plates, strict=True):
        rows.append((f"between levels of {name}", "", (axes.T @ variation.between.numpy() @ axes).diagonal(), none))
    cells = [
        (component, source, term, variance[j], correlation[j])
        for j, component in enumerate(component_names(len(axes)))
        for source, term, variance, correlation in rows
    ]
    return pd.DataFrame(cells, columns=["component", "source", "term", "variance", "correlation"])
