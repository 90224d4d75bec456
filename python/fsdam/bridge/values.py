"""R's values as the engine takes them, and the engine's as R does."""

import dataclasses
from typing import Any

import numpy as np

from fsdam import figures
from fsdam.model import state
from fsdam.model.fitted import Model
from fsdam.plan.entries import columns_of
from fsdam.report.overview import describe, overview
from fsdam.support.resources import device_at_hand
from fsdam.tables.source import Coding, Source


def from_r(name: str, value: Any) -> Any:
    if name in ("X", "reference"):
        codings = {int(each["index"]): Coding(each["kind"], each["labels"]) for each in value["codings"]}
        # R's NA is a signalling NaN, which NumPy's arithmetic warns of and its fmin() does not skip.
        gaps = np.isnan(values := value["values"])
        values = np.where(gaps, np.nan, values) if gaps.any() else values
        return Source(values, None if value["names"] is None else tuple(value["names"]), codings)
    if name == "group":
        return figures.Group(**value)
    if name == "model":
        return state.restore(value["state"]).on(device_at_hand(value["device"]))
    return value


def plain(value: Any) -> Any:
    """Results as R takes them: a data frame becomes its columns, and a named tuple a dictionary."""
    if hasattr(value, "columns"):
        return {
            "frame_columns": {str(name): _column(value[name]) for name in value.columns},
            "frame_rows": None if value.index.name is None else [str(label) for label in value.index],
        }
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value


def _column(series: Any) -> Any:
    if series.dtype.kind in "fib":
        return series.to_numpy(np.int32 if series.dtype.kind == "i" else None)
    return {"text": series.fillna("").tolist(), "absent": series.isna().to_numpy()}


def described(model: Model) -> dict[str, Any]:
    report, size = model.report, model.rows.effective
    variances = -np.diff(report.mse) * len(model.columns.kept) * size / (size - 1)
    return {
        "state": state.export(model),
        "estimator": model.options.estimator,
        "description": describe(model),
        "overview": overview(model),
        "names": list(model.columns.names),
        "transformations": model.transformations,
        "covariates": [term.name for term in model.columns.terms],
        "named": model.columns.named,
        "components": model.component_names,
        "rows": model.rows,
        "report": report,
        "structure": model.structure(),
        "plan": columns_of(model.plan),
        "effects": model.effects(),
        "explained": model.explained_ratio,
        "cumulative": model.explained_ratio.cumsum(),
        "sdev": np.sqrt(variances.clip(0)),
    }


def with_page(result: Any) -> dict[str, Any]:
    """A result's fields, and what it prints."""
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    return {**fields, "display": result.page()}
