"""A fitted model as versioned plain arrays, in memory and in a file. docs/format.md is the layout."""

import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from torch import Tensor

from fsdam.engine.autoencoder.networks import Autoencoder, Network, Stage
from fsdam.engine.autoencoder.posterior import Scorer
from fsdam.engine.numerics.ranks import Quantiles
from fsdam.engine.numerics.runtime import computing, tensor
from fsdam.engine.numerics.sample import Scaling
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.support.messages import InputError
from fsdam.tables.table import Columns

from .fitted import Model, Report, Rows
from .options import KINDS

FORMAT = "fsdam"
VERSION = 1
_DAMAGE = (KeyError, IndexError, TypeError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error)

Part = TypeVar("Part", Network, Gaussian, Scaling, Quantiles)


def export(model: Model) -> dict[str, Any]:
    """The header, as JSON text, and float64 arrays by name."""
    options = {field.name: getattr(model.options, field.name) for field in fields(model.options)}
    options.update(device="auto", verbose=None)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": model.options.estimator,
        "options": options,
        "names": model.columns.names,
        "named": model.columns.named,
        "rows": model.rows._asdict(),
        "n_components": model.n_components,
        "sequential": model.scorer.network.sequential,
        "imputing_stages": list(model.residuals),
    }
    parts: dict[str, Any] = {
        "scaling": model.scorer.scaling,
        "gaussian": model.scorer.gaussian,
        "quantiles": model.quantiles,
        "report": model.report,
        **{f"stage{j}": stage for j, stage in enumerate(model.scorer.network.stages, 1)},
        **{f"residuals{j}": gaussian for j, gaussian in model.residuals.items()},
    }
    state = {"header": json.dumps(header), "constants": model.columns.constants}
    for name, part in parts.items():
        _flatten(name, part, state)
    return state


def _flatten(name: str, part: Any, state: dict[str, Any]) -> None:
    if isinstance(part, tuple):
        for field, value in zip(part._fields, part, strict=True):  # type: ignore[attr-defined]
            _flatten(f"{name}.{field}", value, state)
    else:
        state[name] = part[0].numpy() if isinstance(part, Tensor) else part


def restore(state: Mapping[str, Any]) -> Model:
    """The model that `export` described."""
    header = json.loads(str(state["header"]))
    if header["format"] != FORMAT:
        raise ValueError("it is in another format")
    if header["version"] > VERSION:
        raise InputError(
            f"This model was saved in format version {header['version']}, and this release reads up to "
            f"version {VERSION}. Install a newer release."
        )

    def array(name: str) -> np.ndarray:
        return np.array(state[name], dtype=np.float64, ndmin=1)

    def part(kind: type[Part], name: str) -> Part:
        return kind(*(tensor(state[f"{name}.{field}"])[None] for field in kind._fields))

    with computing():
        stages = tuple(
            Stage(
                part(Network, f"{name}.encoder"),
                tensor(state[f"{name}.earlier"])[None],
                part(Network, f"{name}.decoder"),
            )
            for name in (f"stage{j + 1}" for j in range(header["n_components"]))
        )
        return Model(
            KINDS[header["estimator"]](**header["options"]),
            Columns(tuple(header["names"]), header["named"], array("constants")),
            Rows(**header["rows"]),
            Scorer(part(Scaling, "scaling"), part(Gaussian, "gaussian"), Autoencoder(stages, header["sequential"])),
            {j: part(Gaussian, f"residuals{j}") for j in header["imputing_stages"]},
            part(Quantiles, "quantiles"),
            Report(*(array(f"report.{field}") for field in Report._fields)),
        )


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write beside `path` and then rename, so that a failure leaves any older file whole."""
    target = Path(path).resolve()
    if not target.parent.is_dir() or target.is_dir():
        raise InputError(f'Cannot write "{path}": give the name of a file in a folder that exists.')
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            np.savez(file, **export(model))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Model:
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as state:
                model = restore(state)
            blank = np.full((1, len(model.columns.names)), np.nan)
            if not np.isfinite(model.reconstruct(model.transform(model.impute(blank)))).all():
                raise ValueError("its numbers are not finite")
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f'"{path}" is not an fsdam model file, or it is truncated or damaged.') from error
    return model
