"""A diagnosis as a data frame, of the rows or of the suspect cells."""

from typing import Any

import numpy as np
import pandas as pd

from fsdam.model.fitted import Model
from fsdam.model.uses import diagnosing
from fsdam.support import checks
from fsdam.support.messages import position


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
