"""Each row's diagnosis as a data frame."""

from typing import Any

import pandas as pd

from fsdam.model.fitted import Model
from fsdam.model.uses import diagnosing


def diagnose(model: Model, X: Any) -> pd.DataFrame:
    """With X's own index, if it has one."""
    return pd.DataFrame(diagnosing.diagnose(model, model.read(X)), X.index if isinstance(X, pd.DataFrame) else None)
