"""A fitted model to and from its saved form. Only here do the engine's fields meet the format's names."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from fsdam.engine.autoencoder.misfit import Misfit
from fsdam.engine.autoencoder.networks import Autoencoder, Lines, Network, Stage
from fsdam.engine.autoencoder.scoring import Curvature, NetworkScorer, Scorer
from fsdam.engine.factors.factors import Factors
from fsdam.engine.factors.markers import Markers
from fsdam.engine.factors.scoring import FactorScorer
from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.ranks import Quantiles
from fsdam.engine.numerics.sample import Scaling
from fsdam.engine.observation.covariates import Effects
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.engine.observation.observer import Observer
from fsdam.engine.observation.scales import End, Items, Scales
from fsdam.support.messages import InputError
from fsdam.tables.covariates import Term
from fsdam.tables.table import Columns

from .fitted import Model, Report, Rows
from .options import KINDS
from .saving import files, schema
from .saving.migrations import up_to_date


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


# For each part, the format's names for its fields. If a field is renamed, only its value here changes.
FIELDS: dict[type, dict[str, str]] = {
    Scaling: _same("centre", "scale"),
    Gaussian: _same("mean", "loadings", "noise"),
    Scales: _same(
        "shift", "edge", "floor", "ceiling", "lowest", "highest", "screened", "low_fence", "high_fence", "items"
    ),
    End: _same("tie", "limit", "reach"),
    Items: _same("columns", "levels", "cuts"),
    Curvature: _same("trend", "companions", "gaussian"),
    Misfit: _same("noise", "usual"),
    Term: _same("name", "preserved", "levels", "centre", "scale", "common"),
    Stage: _same("encoder", "earlier", "decoder"),
    Lines: _same("axes", "earlier", "offset", "loadings"),
    Network: _same("w_in", "b_in", "w_out", "b_out", "linear"),
    Factors: _same("markers", "axes", "size"),
    Markers: _same("directions", "means", "slopes", "noise"),
    Quantiles: _same("scores", "levels"),
    Rows: _same("total", "used", "incomplete", "effective", "weighted", "aside"),
    Report: _same("mse", "pca_mse", "explained", "correlations", "directions", "history", "loss")
    | _same(
        "iterations", "converged", "falling", "missing", "at_floor", "at_ceiling", "wild", "ties", "covariate_shares"
    ),
}


def export(model: Model) -> dict[str, Any]:
    """The header, as JSON text, and float64 arrays by name."""
    header = {
        "format": schema.FORMAT,
        "version": schema.VERSION,
        "estimator": model.options.estimator,
        "options": model.options.parameters() | {"device": "auto", "verbose": None},
        "names": model.columns.names,
        "named": model.columns.named,
        "rows": _fields(model.rows),
        "n_components": model.n_components,
        "levels": {model.columns.names[j]: labels for j, labels in model.columns.levels.items()},
        "covariates": [_fields(term) for term in model.columns.terms],
    }
    observer = model.scorer.observer
    arrays: dict[str, Any] = {
        "constants": model.columns.constants,
        "ranges": schema.unbounded(len(model.columns.names)) if model.columns.ranges is None else model.columns.ranges,
        **_fields(observer.scales, "scales."),
        **_fields(observer.scaling, "scaling."),
        **_fields(observer.gaussian, "gaussian."),
        **{f"effects{j}": table for j, table in enumerate(observer.effects.coefficients, 1)},
        "effects.variance": observer.effects.variance,
        **_fields(model.misfit, "misfit."),
        **_fields(model.scorer.curvature, "curvature."),
        **_fields(model.quantiles, "quantiles."),
        **_fields(model.report, "report."),
    }
    if isinstance(model.scorer, FactorScorer):
        arrays |= _fields(model.scorer.factors, "factors.")
    else:
        assert isinstance(model.scorer, NetworkScorer)
        header["sequential"] = model.scorer.network.sequential
        for j, stage in enumerate(model.scorer.network.stages, 1):
            arrays |= _fields(stage, f"stage{j}.")
        if model.scorer.network.lines is not None:
            arrays |= _fields(model.scorer.network.lines, "lines.")
    arrays = {name: value[0].double().numpy() if isinstance(value, Tensor) else value for name, value in arrays.items()}
    return {"header": json.dumps(header), **arrays}


def _fields(part: Any, prefix: str = "") -> dict[str, Any]:
    """A part's values by the format's names; those of a part within it have dotted names."""
    found: dict[str, Any] = {}
    for name, field in FIELDS[type(part)].items():
        value = getattr(part, field)
        found |= _fields(value, f"{prefix}{name}.") if type(value) in FIELDS else {prefix + name: value}
    return found


def _state(saved: Mapping[str, Any]) -> schema.State:
    arrays = {name: np.array(saved[name], dtype=np.float64, ndmin=1) for name in saved if name != "header"}
    return schema.State(json.loads(str(saved["header"])), arrays)


def restore(saved: Mapping[str, Any]) -> Model:
    """The model that this or an earlier release's `export` described."""
    header, arrays = up_to_date(_state(saved))

    def member(name: str) -> Tensor:
        values = tensor(arrays[name][None])
        return values.long() if name.endswith((".columns", ".companions")) else values

    def part(kind: type, prefix: str, get: Any = member) -> Any:
        inner = kind.__annotations__
        return kind(
            **{
                field: part(inner[field], f"{prefix}{name}.") if inner[field] in FIELDS else get(prefix + name)
                for name, field in FIELDS[kind].items()
            }
        )

    def scorer(observer: Observer, curvature: Curvature) -> Scorer:
        if "factors.axes" in arrays:
            return FactorScorer(observer, part(Factors, "factors."), curvature)
        lines = part(Lines, "lines.") if "lines.axes" in arrays else None
        count = header["n_components"] - (0 if lines is None else lines.axes.shape[2])
        stages = tuple(part(Stage, f"stage{j}.") for j in range(1, count + 1))
        return NetworkScorer(observer, Autoencoder(stages, header["sequential"], lines), curvature)

    names = tuple(header["names"])
    levels = {names.index(name): tuple(labels) for name, labels in header["levels"].items()}
    terms = [part(Term, "", each.__getitem__) for each in header["covariates"]]
    terms = [term if term.levels is None else term._replace(levels=tuple(term.levels)) for term in terms]
    grouped = tuple(term.levels is not None for term in terms if not term.preserved)
    with computing():
        effects = Effects(
            tuple(member(f"effects{j + 1}") for j in range(len(grouped))), grouped, member("effects.variance")
        )
        observer = Observer(part(Scales, "scales."), part(Scaling, "scaling."), effects, part(Gaussian, "gaussian."))
        return Model(
            KINDS[header["estimator"]](**header["options"]),
            Columns(names, header["named"], arrays["constants"], levels, tuple(terms), arrays["ranges"]),
            part(Rows, "", header["rows"].__getitem__),
            scorer(observer, part(Curvature, "curvature.")),
            part(Quantiles, "quantiles."),
            part(Misfit, "misfit."),
            part(Report, "report.", arrays.__getitem__),
        )


def save(model: Model, path: str | os.PathLike[str]) -> None:
    saved = export(model)
    schema.check(_state(saved))  # so that a file that would not open never replaces one that does
    files.write(saved, path)


def load(path: str | os.PathLike[str]) -> Model:
    with open(path, "rb") as file:
        try:
            return restore(files.read(file))
        except schema.NewerFormatError:
            raise
        except Exception as error:  # damage can make the zip, NumPy and JSON readers raise errors of any class
            raise InputError(f'"{path}" is not an fsdam model file, or it is truncated or damaged.') from error
