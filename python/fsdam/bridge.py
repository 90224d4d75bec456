"""The only module that R calls. Double matrices and plain lists come in; arrays and plain lists go out."""

import dataclasses
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from fsdam.engine.machine.runtime import has_gpu, survive_fork
from fsdam.model.fitted import Model
from fsdam.model.options import KINDS, MonotoneOptions, Options
from fsdam.model.uses import calibrating, imputing
from fsdam.plan.entries import columns_of, entries_of
from fsdam.support.messages import Dialect, DimensionError, InputError, Notice, dialect, word
from fsdam.support.resources import device_at_hand
from fsdam.tables import filling
from fsdam.tables.source import Coding, Source

from . import __version__, figures
from .model import fitting, state
from .report.overview import describe, overview
from .support import checks

ERRORS = {"dimension": DimensionError, "input": InputError}
EAGER_CELLS = 10**6  # more reconstructed values than this are computed only when asked for


def call(verb: str, arguments: dict[str, Any], words: dict[str, str]) -> dict[str, Any]:
    """Run a verb. Warnings and errors come back as values, in R's `words`, for R to raise."""
    survive_fork()
    token = dialect.set(Dialect(words, first=1, column_prefix="V"))
    reply: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            reply["value"] = _plain(VERBS[verb](**{name: _from_r(name, v) for name, v in dict(arguments).items()}))
        except Exception as error:
            expected = isinstance(error, InputError | FloatingPointError | MemoryError | OSError)
            kinds = [name for name, kind in ERRORS.items() if isinstance(error, kind)] or ["engine"]
            reply["error"] = {"kinds": kinds, "message": str(error) if expected else f"{type(error).__name__}: {error}"}
        finally:
            dialect.reset(token)
    notices = [str(each.message) for each in caught if each.category is Notice]
    return {
        **reply,
        "notices": notices,
        "warnings": [str(each.message) for each in caught if each.category is not Notice],
    }


def _from_r(name: str, value: Any) -> Any:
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


def _plain(value: Any) -> Any:
    """Results as R takes them: a data frame becomes its columns, and a named tuple a dictionary."""
    if hasattr(value, "columns"):
        return {
            "frame_columns": {str(name): _column(value[name]) for name in value.columns},
            "frame_rows": None if value.index.name is None else [str(label) for label in value.index],
        }
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value


def _column(series: Any) -> Any:
    if series.dtype.kind in "fib":
        return series.to_numpy(np.int32 if series.dtype.kind == "i" else None)
    return {"text": series.fillna("").tolist(), "absent": series.isna().to_numpy()}


def _options(estimator: str, options: dict[str, Any]) -> Options:
    for name, value in options.items():
        if isinstance(value, dict) and "plan" in value:
            options[name] = entries_of(value["plan"], value["markers"])
        elif isinstance(value, dict):  # a vector by variable, whose names may be positions
            options[name] = dict(zip(value["variables"], value["values"], strict=True))
    if options.get("device") == "cuda:0" and not has_gpu(0):  # as in CRAN's FSDAM, whose default this is
        options["device"] = "cpu"
    if (count := options.get("n_components")) is not None:
        if not (checks.is_number(count) and count == int(count) >= 1):  # R has no shares of variance
            raise checks.refuse("n_components", "a whole number, 1 or more", count)
        options["n_components"] = int(count)
    return KINDS[estimator](**options)


def _described(model: Model) -> dict[str, Any]:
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


def fit(estimator: str, options: dict[str, Any], X: Source, sample_weight: Any = None) -> dict[str, Any]:
    model, scores = fitting.fit_and_score(_options(estimator, options), X, sample_weight)
    m = model.n_components
    prediction = [model.reconstruct(scores[:, : j + 1]) for j in range(m)] if m * X.values.size <= EAGER_CELLS else None
    return {**_described(model), "code": scores, "prediction": prediction}


def predict(model: Model, X: Source, kind: str, n_components: Any = None) -> Any:
    table = model.read(X)
    if kind == "imputed":
        return filling.changes(table, imputing.impute(model, table), imputing.replaced_cells(table))
    m = (
        model.n_components
        if n_components is None
        else checks.whole("n_components", n_components, 1, model.n_components)
    )
    if kind == "se":
        return model.standard_errors(table)[:, :m]
    code = model.transform(table)[:, :m]
    if kind in ("code", "normal"):
        return code if kind == "code" else model.normal(code)
    return model.reconstruct(code) if kind == "reconstruction" else model.adjusted(table) - model.reconstruct(code)


def draws(model: Model, X: Source, n_draws: Any, random_state: Any, given: Any = None) -> list[filling.Changes]:
    table = model.read(X)
    replaced = imputing.replaced_cells(table)
    return [
        filling.changes(table, draw, replaced) for draw in imputing.draws(model, X, table, n_draws, random_state, given)
    ]


def _shown(result: Any) -> dict[str, Any]:
    """A result's fields, and what it prints."""
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    return {**fields, "display": result.page()}


def _bootstrap(parts: dict[str, Any] | None) -> Any:
    """Enough of a bootstrap that R holds for a summary or a plot."""
    if parts is None:
        return None
    from pandas import DataFrame

    frames = {name: DataFrame(parts[name]) for name in ("components", "correlations")}
    frames["components"] = frames["components"].set_index("component")
    return SimpleNamespace(bands=parts["bands"], fit_mse=np.ravel(parts["fit_mse"]), **frames)


def summary(model: Model, bootstrap: Any = None) -> dict[str, Any]:
    return _shown(_late("report.summary").summarise(model, _bootstrap(bootstrap)))


def figure(name: str, **arguments: Any) -> Any:
    if "bootstrap" in arguments:
        arguments["bootstrap"] = _bootstrap(arguments["bootstrap"])
    if (result := arguments.get("result")) is not None:
        from pandas import DataFrame

        arguments["result"] = DataFrame(result["columns"], result["index"])
    return getattr(figures, name)(**arguments)


def _statistic(callback: Callable[..., dict[str, Any]]) -> Callable[..., Any]:
    """An R function that takes plain arrays, and gives its `values` and their `names`, or its `error`."""
    from pandas import Series

    def function(rows: np.ndarray, weights: np.ndarray, scores: Any) -> Any:
        reply = callback(rows.astype(np.int32), weights, scores.to_numpy(), list(scores.columns))
        if "error" in reply:
            raise InputError(f"{word('statistic')} stopped: {reply['error']}")
        return Series(reply["values"], reply["names"]) if reply["names"] else reply["values"]

    return function


def resample(
    method: str,
    model: Model | None = None,
    most: Any = None,
    device: str | None = None,
    scheduler: Any = None,
    **arguments: Any,
) -> Any:
    """With no model, the default method; `most` overrides the number of components, and `device` the device."""
    options = MonotoneOptions() if model is None else model.options
    count = options.n_components if most is None else checks.whole("n_components", most, 1, 10**6)
    options = dataclasses.replace(options, n_components=count, device=device or options.device)
    holder = options if model is None else dataclasses.replace(model, options=options)
    if "statistic" in arguments:
        arguments["statistic"] = _statistic(arguments["statistic"])
    with _late("resampling.batches").cluster(scheduler):
        return _shown(getattr(_late(""), method)(holder, **arguments))


def simulate(design: str, **arguments: Any) -> Any:
    return getattr(_late("datasets"), design)(**arguments)


def config() -> dict[str, Any]:
    return {
        "version": __version__,
        "engine": __file__.removesuffix("bridge.py"),
        "python": sys.executable,
        "python_version": sys.version.split()[0],
        "torch": str(torch.__version__),
        "numpy": np.__version__,
        "threads": torch.get_num_threads(),
        "gpus": [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())] if has_gpu() else [],
    }


def _late(module: str) -> Any:
    """A module that needs pandas or SciPy, which a plain fit should not wait for."""
    return import_module(f".{module}", __package__)


VERBS: dict[str, Callable[..., Any]] = {
    **{verb.__name__: verb for verb in (fit, predict, draws, overview, summary, figure, resample, simulate, config)},
    "reconstruct": lambda model, code: model.reconstruct(code),
    "diagnose": lambda **arguments: _late("report.diagnosis").diagnose(**arguments),
    "calibrate": lambda model, X, sample_weight=None, **bridging: _described(
        calibrating.calibrate(model, X, sample_weight, **bridging)
    ),
    "save": state.save,
    "load": lambda path: _described(state.load(path)),
    "check_monotone": lambda **arguments: _late("report.assumption").check_monotone(**arguments),
}
