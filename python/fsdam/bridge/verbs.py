"""What R can ask for."""

import dataclasses
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fsdam import __version__, figures
from fsdam.engine.machine.runtime import has_gpu
from fsdam.model import fitting, state
from fsdam.model.fitted import Model
from fsdam.model.options import KINDS, MonotoneOptions, Options
from fsdam.model.uses import calibrating, imputing
from fsdam.plan.entries import entries_of
from fsdam.support import checks
from fsdam.tables import filling
from fsdam.tables.source import Source

from .values import described, with_page

EAGER_CELLS = 10**6  # more reconstructed values than this are computed only when asked for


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


def fit(estimator: str, options: dict[str, Any], X: Source, sample_weight: Any = None) -> dict[str, Any]:
    model, scores = fitting.fit_and_score(_options(estimator, options), X, sample_weight)
    m = model.n_components
    prediction = [model.reconstruct(scores[:, : j + 1]) for j in range(m)] if m * X.values.size <= EAGER_CELLS else None
    return {**described(model), "code": scores, "prediction": prediction}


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


def summary(model: Model, bootstrap: Any = None) -> dict[str, Any]:
    replicates = None if bootstrap is None else _late("bridge.frames").bootstrap(bootstrap)
    return with_page(_late("report.summary").summarise(model, replicates))


def figure(name: str, **arguments: Any) -> Any:
    if "bootstrap" in arguments:
        arguments["bootstrap"] = _late("bridge.frames").bootstrap(arguments["bootstrap"])
    if "result" in arguments:
        arguments["result"] = _late("bridge.frames").diagnosis(arguments["result"])
    return getattr(figures, name)(**arguments)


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
        arguments["statistic"] = _late("bridge.frames").statistic(**arguments["statistic"])
    with _late("resampling.batches").cluster(scheduler):
        return with_page(getattr(_late(""), method)(holder, **arguments))


def simulate(design: str, **arguments: Any) -> Any:
    return getattr(_late("datasets"), design)(**arguments)


def config() -> dict[str, Any]:
    return {
        "version": __version__,
        "engine": str(Path(__file__).parents[1]),
        "python": sys.executable,
        "python_version": sys.version.split()[0],
        "torch": str(torch.__version__),
        "numpy": np.__version__,
        "threads": torch.get_num_threads(),
        "gpus": [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())] if has_gpu() else [],
    }


def _late(module: str) -> Any:
    """A module that needs pandas or SciPy, which a plain fit should not wait for."""
    return import_module(f".{module}", "fsdam")


VERBS: dict[str, Callable[..., Any]] = {
    **{verb.__name__: verb for verb in (fit, predict, draws, summary, figure, resample, simulate, config)},
    "describe": described,
    "reconstruct": lambda model, code: model.reconstruct(code),
    "diagnose": lambda **arguments: _late("report.frames").diagnose(**arguments),
    "calibrate": lambda model, X, sample_weight=None, **bridging: described(
        calibrating.calibrate(model, X, sample_weight, **bridging)
    ),
    "replicate": lambda replicate, X, method: getattr(replicate, method)(X),
    "save": state.save,
    "load": lambda path: described(state.load(path)),
    "regression": lambda step, **arguments: getattr(_late("bridge.regression"), step)(**arguments),
    "check_monotone": lambda **arguments: _late("report.assumption").check_monotone(**arguments),
}
