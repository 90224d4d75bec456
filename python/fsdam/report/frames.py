"""A fit's plan, its covariates' effects and a table's diagnosis, as data frames."""

from typing import Any

import numpy as np
import pandas as pd

from fsdam.model.fitted import Model
from fsdam.model.uses import diagnosing
from fsdam.plan.entries import COUNTS, columns_of
from fsdam.support import checks
from fsdam.support.messages import position


class PlanFrame(pd.DataFrame):  # type: ignore[misc]
    """A data frame like any other, which prints briefly, and without the rules that no marker has."""

    @property
    def _constructor(self) -> type[PlanFrame]:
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


def diagnose(model: Model, X: Any, cells: bool = False) -> pd.DataFrame:
    """Rows go by X's own index, if it has one."""
    table, index = model.read(X), X.index if isinstance(X, pd.DataFrame) else None
    if not checks.flag("cells", cells):
        return pd.DataFrame(diagnosing.rows_table(model, table), index)
    rows, markers, expected, reasons = diagnosing.suspect_cells(model, table)
    columns = {
        "row": rows + position(0) if index is None else index[rows].to_flat_index(),
        "marker": np.array(model.columns.names, dtype=object)[markers],
        "value": table.values[rows, markers],
        "expected": expected,
        "reason": reasons,
    }
    return pd.DataFrame(columns)
