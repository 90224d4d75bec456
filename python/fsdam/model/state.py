"""A fitted model to and from its saved form. Only here do the engine's fields meet the format's names."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from fsdam.engine.autoencoder.networks import Autoencoder, Lines, Network, Stage
from fsdam.engine.autoencoder.scoring import NetworkScorer
from fsdam.engine.factors.markers import Links, Markers
from fsdam.engine.factors.scoring import FactorScorer
from fsdam.engine.gaussian.effects import Effects
from fsdam.engine.gaussian.gaussian import Gaussian
from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.numerics.ranks import Quantiles
from fsdam.engine.numerics.sample import Scaling
from fsdam.engine.observation.imputation import Predictor
from fsdam.engine.observation.method import Scorer
from fsdam.engine.observation.misfit import Misfit
from fsdam.engine.observation.observer import Observer
from fsdam.plan.plan import Levels, Plan, Scales
from fsdam.support import checks
from fsdam.support.messages import InputError, shown, word
from fsdam.tables.covariates import Term
from fsdam.tables.table import Columns

from .fitted import Model, Report, Rows
from .observing import roles_of
from .options import KINDS
from .saving import files, schema
from .saving.migrations import up_to_date


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


# For each part, the format's names for its fields. If a field is renamed, only its value here changes.
FIELDS: dict[type, dict[str, str]] = {
    Scaling: _same("centre", "scale"),
    Gaussian: _same("mean", "covariance"),
    LowRank: _same("loadings", "diagonal"),
    Plan: _same("scales", "limits", "ties", "fences", "codes", "levels", "nearest", "width", "followed", "usual")
    | _same("plausible", "fitted", "imputed", "depth", "counts", "shares"),
    Scales: _same("shift", "edge"),
    Levels: _same("columns", "ordinal", "values", "cuts"),
    Predictor: _same("trend", "gaussian", "widening"),
    Misfit: _same("noise", "usual"),
    Term: _same("name", "preserved", "levels", "centre", "scale", "common", "small"),
    Stage: _same("encoder", "earlier", "decoder"),
    Lines: _same("axes", "earlier", "offset", "loadings"),
    Network: _same("w_in", "b_in", "w_out", "b_out", "linear"),
    FactorScorer: _same("markers", "links", "axes", "size", "tolerance"),
    Links: _same("means", "slopes", "ends"),
    Markers: _same("directions", "means", "slopes", "noise"),
    Quantiles: _same("scores", "levels"),
    Rows: _same("total", "used", "incomplete", "effective", "weighted"),
    Report: _same("mse", "pca_mse", "explained", "correlations", "directions", "history", "loss")
    | _same("iterations", "converged", "falling", "missing", "at_floor", "at_ceiling", "wild", "ties")
    | _same("covariate_shares", "stop"),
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
        **_fields(model.plan, "plan."),
        **_fields(observer.scaling, "scaling."),
        **_fields(observer.gaussian, "gaussian."),
        **{f"effects{j}": table for j, table in enumerate(observer.effects.coefficients, 1)},
        **{f"effects{j}.errors": table for j, table in enumerate(model.level_errors, 1)},
        "effects.variance": observer.effects.variance,
        **_fields(model.misfit, "misfit."),
        **_fields(model.predictor, "predictor."),
        **_fields(model.quantiles, "quantiles."),
        **_fields(model.report, "report."),
    }
    if isinstance(model.scorer, FactorScorer):
        arrays |= _fields(model.scorer, "factors.")
    else:
        assert isinstance(model.scorer, NetworkScorer)
        header["sequential"] = model.scorer.network.sequential
        for j, stage in enumerate(model.scorer.network.stages, 1):
            arrays |= _fields(stage, f"stage{j}.")
        if model.scorer.network.lines is not None:
            arrays |= _fields(model.scorer.network.lines, "lines.")
    arrays = {
        name: np.asarray(value[0] if isinstance(value, Tensor) else value, np.float64) for name, value in arrays.items()
    }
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
        return tensor(arrays[name][None])

    def plain(name: str) -> np.ndarray:
        return arrays[name].astype(
            {"plan.levels.columns": int, "plan.levels.ordinal": bool}.get(name, float), copy=False
        )

    def part(kind: type, prefix: str, get: Any = member, **others: Any) -> Any:
        inner = kind.__annotations__
        fields = {
            field: part(inner[field], f"{prefix}{name}.", get) if inner[field] in FIELDS else get(prefix + name)
            for name, field in FIELDS[kind].items()
        }
        return kind(**fields, **others)

    def scorer(observer: Observer) -> Scorer:
        if "factors.axes" in arrays:
            return part(FactorScorer, "factors.", observer=observer)
        lines = part(Lines, "lines.") if "lines.axes" in arrays else None
        count = header["n_components"] - (0 if lines is None else lines.axes.shape[2])
        stages = tuple(part(Stage, f"stage{j}.") for j in range(1, count + 1))
        return NetworkScorer(observer, Autoencoder(stages, header["sequential"], lines))

    names = tuple(header["names"])
    levels = {names.index(name): tuple(labels) for name, labels in header["levels"].items()}
    listed = (part(Term, "", each.__getitem__) for each in header["covariates"])
    terms = tuple(term if term.levels is None else term._replace(levels=tuple(term.levels)) for term in listed)
    with computing():
        tables, errors = (tuple(member(f"effects{j + 1}{end}") for j in range(len(terms))) for end in ("", ".errors"))
        effects = Effects(tables, roles_of(terms), member("effects.variance"))
        return Model(
            options=KINDS[header["estimator"]](**header["options"]),
            columns=Columns(names, header["named"], arrays["constants"], levels, terms),
            plan=part(Plan, "plan.", plain),
            rows=part(Rows, "", header["rows"].__getitem__),
            scorer=scorer(Observer(part(Scaling, "scaling."), effects, part(Gaussian, "gaussian."))),
            predictor=part(Predictor, "predictor."),
            quantiles=part(Quantiles, "quantiles."),
            misfit=part(Misfit, "misfit."),
            level_errors=errors,
            report=part(Report, "report.", plain),
        )


def save(model: Model, path: str | os.PathLike[str], include_groups: bool = False) -> None:
    """The effect of a group of a few rows, such as one participant's visits, is close to those rows' own data."""
    if (small := [term.name for term in model.columns.terms if term.small]) and not checks.flag(
        "include_groups", include_groups
    ):
        raise InputError(
            f"The model is adjusted for {shown(small[0])}, most of whose groups have few rows, so the file would "
            f"hold each one's name and mean values. To save those too, give {word('include_groups=True')}."
        )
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
