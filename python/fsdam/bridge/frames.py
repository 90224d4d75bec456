"""R's results and callbacks, where the engine takes them as pandas objects."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from fsdam.support.messages import InputError, word


def bootstrap(parts: dict[str, Any]) -> SimpleNamespace:
    """Enough of a bootstrap for a summary or a plot."""
    return SimpleNamespace(
        components=pd.DataFrame(parts["components"]).set_index("component"),
        correlations=pd.DataFrame(parts["correlations"]),
        bands=parts["bands"],
        fit_mse=np.ravel(parts["fit_mse"]),
    )


def diagnosis(parts: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(parts["columns"], parts["index"])


def statistic(callback: Callable[..., dict[str, Any]], takes_model: bool) -> Callable[..., Any]:
    """An R function that takes plain arrays, and gives its `values` and their `names`, or its `error`."""

    def with_model(rows: np.ndarray, weights: np.ndarray, scores: Any, clusters: np.ndarray, model: Any) -> Any:
        columns = list(scores.columns)
        reply = callback(rows.astype(np.int32), weights, scores.to_numpy(), columns, clusters.astype(np.int32), model)
        if "error" in reply:
            raise InputError(f"{word('statistic')} stopped: {reply['error']}")
        return pd.Series(reply["values"], reply["names"]) if reply["names"] else reply["values"]

    def without(rows: np.ndarray, weights: np.ndarray, scores: Any, clusters: np.ndarray) -> Any:
        return with_model(rows, weights, scores, clusters, None)

    return with_model if takes_model else without
