"""A fit's plan, and its covariates' effects, as data frames."""

import numpy as np
import pandas as pd

from fsdam.model.fitted import Model
from fsdam.plan.entries import COUNTS, columns_of


class PlanFrame(pd.DataFrame):  # type: ignore[misc]
    """A data frame like any other, which prints briefly, and without the rules that no marker has."""

    @property
    def _constructor(self) -> type["PlanFrame"]:
        return PlanFrame

    def _printed(self) -> pd.DataFrame:
        text = pd.DataFrame(self).astype(object).map(_briefly)
        return text.loc[:, ~text.isin(["", "0"]).all() | ((text == "0").any() & ~text.columns.isin(COUNTS))]

    def __repr__(self) -> str:
        return str(self._printed().to_string(max_rows=pd.get_option("display.max_rows")))

    def _repr_html_(self) -> str | None:
        return self._printed()._repr_html_()


def _briefly(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if np.isnan(value) else f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def plan_frame(model: Model) -> PlanFrame:
    return PlanFrame(columns_of(model.plan), pd.Index(model.columns.names, name="marker"))


def effects_frame(model: Model) -> pd.DataFrame | None:
    """A row for each adjusted group or trend, and a column for each marker; None if nothing is adjusted for."""
    if (found := model.effects()) is None:
        return None
    index = pd.MultiIndex.from_arrays([found.covariates, found.levels], names=["covariate", "level"])
    return pd.DataFrame(found.values, index, pd.Index(model.columns.names))
