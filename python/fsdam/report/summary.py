"""A fitted model's figures as data frames."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fsdam.figures import clusters, require_same_fit
from fsdam.model.fitted import Model
from fsdam.model.joint.structure import structure

from .display import Tables

if TYPE_CHECKING:
    from fsdam.resampling.bootstrap import Bootstrap


@dataclass(frozen=True, repr=False)
class Summary(Tables):
    """What a model found.

    Attributes
    ----------
    description : the method and the data, in words.
    components : `mse`, variance `explained` and its `cumulative` sum, and `pca_cumulative`. The published
        recipe adds `falling_slopes`, the share of slopes at the training rows that break monotonicity.
    variables : each one's `cluster` (the component that it follows most), its Spearman `correlation` with
        it, the share of its variance `explained`, its `transformation`, its `missing` cells, its shares `at_floor`
        and `at_ceiling`, and the `wild` cells that were set aside.
    correlations : Spearman, variables by components.
    loadings, factor_correlations : of a joint model, whose `variables` also have their `uniqueness`; else None.
    """

    description: list[str]
    components: pd.DataFrame
    variables: pd.DataFrame
    correlations: pd.DataFrame
    loadings: pd.DataFrame | None = None
    factor_correlations: pd.DataFrame | None = None

    def heading(self) -> list[str]:
        return self.description

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"Components": self.components, "Variables": self.variables}
        if self.loadings is None:
            return tables | {"Spearman correlations": self.correlations}
        tables["Loadings"] = self.loadings
        if not np.allclose(np.asarray(self.factor_correlations), np.eye(len(self.components))):
            tables["Factor correlations"] = self.factor_correlations
        return tables


def summarise(model: Model, bootstrap: "Bootstrap | None" = None) -> Summary:
    report, names = model.report, pd.Index(model.columns.names, name="variable")
    components = pd.DataFrame(
        {
            "mse": report.mse[1:],
            "explained": model.explained_ratio,
            "cumulative": model.explained_ratio.cumsum(),
            "pca_cumulative": 1 - report.pca_mse[1:] / report.pca_mse[0],
        },
        pd.Index(model.component_names, name="component"),
    )
    if not np.isnan(report.falling).all():
        components["falling_slopes"] = report.falling
    own, each = clusters(model), np.arange(len(names))
    variables = pd.DataFrame(
        {
            "cluster": [model.component_names[j] if j >= 0 else None for j in own],
            "correlation": report.correlations[own, each],
            "explained": report.explained[-1],
            "transformation": model.transformations,
            "missing": report.missing.astype(int),
            "at_floor": report.at_floor,
            "at_ceiling": report.at_ceiling,
            "wild": report.wild.astype(int),
        },
        names,
    )
    if bootstrap is not None:
        require_same_fit(model, bootstrap.fit_mse)
        components = components.join(bootstrap.components.drop(columns=["explained", "cumulative"]))
        variables.insert(1, "support", bootstrap.correlations.support.to_numpy().reshape(len(names), -1)[each, own])
    tables = [pd.DataFrame(report.correlations.T, names, components.index)]
    if (joint := structure(model)) is not None:
        variables.insert(list(variables).index("explained") + 1, "uniqueness", joint.uniquenesses)
        tables += [
            pd.DataFrame(joint.loadings, names, components.index),
            pd.DataFrame(joint.factor_correlations, components.index, components.index),
        ]
    return Summary(model.describe(), components, variables, *tables)
