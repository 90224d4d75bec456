"""A fitted model's figures as data frames, and the page that is printed of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fsdam.figures.selection import clusters, require_same_fit
from fsdam.model.fitted import Model

from .display import MOST_ROWS, Tables
from .overview import MOST_COMPONENTS, largest, leading_strengths, overview

if TYPE_CHECKING:
    from fsdam.resampling.bootstrap import Bootstrap

MOST_LEADERS = 5  # printed for each component of a large panel
SHORT_NAMES = {
    "transformation": "scale",
    "at_floor": "floor",
    "at_ceiling": "ceiling",
    "uniqueness": "unique",
    "wild": "far",
}


@dataclass(frozen=True, repr=False)
class Summary(Tables):
    """What a model found. It prints a page; its fields hold every component and every variable.

    Attributes
    ----------
    answer : what the leading components explain, and what qualifies that, in words.
    description : the method and the data, in words.
    n_leading : the components that `variables` is about. If no number was given, these are the ones before the first
        that explains under 3% of the variance, or under 0.7 of one variable's.
    components : `mse`, variance `explained` and its `cumulative` sum, and `pca_cumulative`. The published
        recipe adds `falling_slopes`, the share of slopes at the training rows that break monotonicity. The default
        search adds `tie`, roughly the chance that the next-best axis would explain more in another sample.
    variables : each one's `cluster` (the component that it follows most), its Spearman `correlation` with
        it, the share of its variance `explained`, its `transformation`, its `missing` cells, its shares `at_floor`
        and `at_ceiling`, and its `wild` cells: codes, and those beyond the plan's fences.
    leaders : the variables that are printed for each component: all of a panel of 20 or fewer, or else the strongest.
    correlations : Spearman, variables by components.
    covariates, covariate_shares : with `adjust`, each covariate's `share` of the variance on average, and its `largest`
        share and in which `variable`; and all the shares, variables by covariates. Otherwise None.
    loadings, factor_correlations : of a joint model, whose `variables` also have their `uniqueness`; else None.
    """

    answer: list[str]
    description: list[str]
    n_leading: int
    components: pd.DataFrame
    variables: pd.DataFrame
    leaders: pd.DataFrame
    correlations: pd.DataFrame
    covariates: pd.DataFrame | None = None
    covariate_shares: pd.DataFrame | None = None
    loadings: pd.DataFrame | None = None
    factor_correlations: pd.DataFrame | None = None

    def heading(self) -> list[str]:
        return self.answer

    def tables(self) -> dict[str, pd.DataFrame]:
        shown = min(self.n_leading, MOST_COMPONENTS)
        components = self.components[:shown]
        resampled = [name for name in components if name.endswith(("_lower", "_upper"))]
        # PCA's share counts each marker's own noise, which factors leave out, so the two are not set side by side.
        hidden = [*resampled, "tie", "agreement", "swapped", *["pca_cumulative"] * (self.loadings is not None)]
        tables = {"Components": components.drop(columns=hidden, errors="ignore")}
        if resampled:
            tables["Bootstrap intervals"] = components[resampled]
        if self.factor_correlations is not None and not np.allclose(
            correlations := self.factor_correlations.iloc[:shown, :shown], np.eye(shown)
        ):
            tables["Factor correlations"] = correlations
        if self.covariates is not None:
            tables["Covariates"] = self.covariates
        # A column that would say the same of every variable is left to the footing.
        dull = [name for name in ("missing", "at_floor", "at_ceiling", "wild") if not self.leaders[name].any()]
        dull += ["transformation"] * bool((self.variables.transformation == "none").all())
        leaders = self.leaders.drop(columns=dull).rename(columns={"component": "", **SHORT_NAMES})
        leaders[""] = leaders[""].mask(leaders[""].duplicated(), "")
        count, p = self.leaders.variable.nunique(), len(self.variables)
        return tables | {"Variables" if count == p else f"Leading variables ({count} of {p:,})": leaders}

    def footing(self) -> list[str]:
        return [*self.description, "The fields `components`, `variables` and `correlations` hold the full tables."]


def summarise(model: Model, bootstrap: Bootstrap | None = None) -> Summary:
    report, names, k = model.report, pd.Index(model.columns.names, name="variable"), model.n_leading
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
    if not np.isnan(report.ties).all():
        components["tie"] = report.ties
    own, each = clusters(model), np.arange(len(names))
    variables = pd.DataFrame(
        {
            "cluster": np.array([*model.component_names, None])[own],
            "correlation": report.correlations[own, each],
            "explained": report.explained[k],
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
        support = bootstrap.correlations.support.to_numpy().reshape(len(names), -1)
        variables.insert(1, "support", support[each, own])
    tables = {"correlations": pd.DataFrame(report.correlations.T, names, components.index), **_covariates(model, names)}
    if (structure := model.structure()) is not None:
        variables.insert(list(variables).index("explained") + 1, "uniqueness", structure.uniquenesses)
        tables["loadings"] = pd.DataFrame(structure.loadings, names, components.index)
        tables["factor_correlations"] = pd.DataFrame(structure.factor_correlations, components.index, components.index)
    words = overview(model)
    return Summary(words.answer, words.details, k, components, variables, _leaders(model, variables), **tables)


def _covariates(model: Model, names: pd.Index) -> dict[str, pd.DataFrame]:
    if not (adjusted := [term.name for term in model.columns.terms if not term.preserved]):
        return {}
    shares = pd.DataFrame(model.report.covariate_shares.T, names, pd.Index(adjusted, name="covariate"))
    table = pd.DataFrame({"share": shares.mean(), "largest": shares.max(), "variable": shares.idxmax()})
    return {"covariates": table, "covariate_shares": shares}


def _leaders(model: Model, variables: pd.DataFrame) -> pd.DataFrame:
    """A small panel's variables under the component that each follows most; otherwise each component's strongest."""
    measure, strengths = leading_strengths(model)
    own = np.abs(strengths).argmax(0)
    chosen = [largest(row * (own == j), MOST_ROWS + 1) or largest(row, 1) for j, row in enumerate(strengths)]
    if sum(map(len, chosen)) > MOST_ROWS:
        chosen = [largest(row, min(MOST_LEADERS, MOST_ROWS // len(strengths))) for row in strengths]
    j, v = np.repeat(range(len(chosen)), list(map(len, chosen))), np.concatenate(chosen).astype(int)
    table = variables.iloc[v].drop(columns=["cluster", "correlation"]).reset_index()
    table.insert(0, "component", np.array(model.component_names)[j])
    table.insert(2, measure, strengths[j, v])
    if "support" in table:  # it is of a variable's own cluster
        table["support"] = table.support.where(variables.cluster.to_numpy()[v] == table.component)
    return table
