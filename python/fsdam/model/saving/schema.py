"""What each version of the format holds. docs/format.md says what it means.

A released version's entries never change. To store something new, add a version here, a step in `migrations`, and the
entry in `state.export` and `state.restore`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fsdam.support.messages import InputError

FORMAT = "fsdam"


class State(NamedTuple):
    """A saved model."""

    header: dict[str, Any]
    arrays: dict[str, np.ndarray]  # float64


class NewerFormatError(InputError):
    """A model from a later release."""


class Entry(NamedTuple):
    """An array's shape and values.

    A length is a number, a set of allowed numbers, or a name: any length, but the same wherever that name stands.
    """

    shape: tuple[int | set[int] | str, ...]
    allowed: Callable[[np.ndarray], np.ndarray] | None = np.isfinite


def _positive(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values > 0)


def _network(name: str, inputs: int, outputs: int) -> dict[str, Entry]:
    units = f"units of {name}"
    return {
        f"{name}.w_in": Entry((inputs, units)),
        f"{name}.b_in": Entry((1, units)),
        f"{name}.w_out": Entry((units, outputs)),
        f"{name}.b_out": Entry((1, outputs)),
        f"{name}.linear": Entry(({0, inputs}, outputs)),
    }


def _stages(p: int, m: int) -> dict[str, Entry]:
    entries = dict[str, Entry]()
    for j in range(1, m + 1):
        entries |= _network(f"stage{j}.encoder", p, 1)
        entries[f"stage{j}.earlier"] = Entry((j - 1, 1))
        entries |= _network(f"stage{j}.decoder", j, p)
    return entries


def _gaussian(name: str, p: int) -> dict[str, Entry]:
    return {
        f"{name}.mean": Entry((1, p)),
        f"{name}.loadings": Entry((p, f"rank of {name}")),
        f"{name}.noise": Entry((1, p), _positive),
    }


def _version_1(state: State) -> dict[str, Entry]:
    """m components of `width` variables, of which p vary."""
    m, width = state.header["n_components"], len(state.header["names"])
    p = int(np.isnan(state.arrays["constants"]).sum())
    if not (1 <= m <= p and all(1 <= j <= m for j in state.header["imputing_stages"])):
        raise ValueError("the header's stages do not fit the variables")
    entries = {
        "constants": Entry((width,), lambda values: values != -np.inf),  # inf for a column that was empty
        "scaling.centre": Entry((1, p)),
        "scaling.scale": Entry((1, p), _positive),
        **_gaussian("gaussian", p),
        "quantiles.scores": Entry((m, "points")),
        "quantiles.levels": Entry((m, "points")),
        "report.mse": Entry((m + 1,)),
        "report.pca_mse": Entry((m + 1,)),
        "report.explained": Entry((m + 1, width), None),
        "report.correlations": Entry((m, width), None),
        "report.directions": Entry((m, width)),
        "report.history": Entry((m, "records"), None),
        "report.loss": Entry((m,), None),
        "report.iterations": Entry((m,)),
        "report.converged": Entry((m,)),
        "report.falling": Entry((m,), None),
        "report.missing": Entry((width,)),
        "report.at_floor": Entry((width,)),
        "report.lowest": Entry((width,), lambda values: values < np.inf),
    }
    for j in state.header["imputing_stages"]:
        entries |= _gaussian(f"residuals{j}", p)
    return entries | _stages(p, m)


def _not_nan(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values)


def _factors(p: int, m: int) -> dict[str, Entry]:
    """The joint model, which has no stages."""
    return {
        "factors.markers.directions": Entry((p, m)),
        "factors.markers.means": Entry((p, 1)),
        "factors.markers.slopes": Entry((p, 13), lambda values: np.isfinite(values) & (values >= 0)),
        "factors.markers.noise": Entry((p, 1), _positive),
        "factors.axes": Entry((m, m)),
        "factors.size": Entry((1, 1), _positive),
    }


def _stages_and_lines(p: int, m: int, t: int) -> dict[str, Entry]:
    """m components, of which the last t are lines."""
    if not t < m:
        raise ValueError("there are lines but no stage")
    shapes = {"axes": (p, t), "earlier": (m - t, t), "offset": (1, t), "loadings": (t, p)}
    return _stages(p, m - t) | {f"lines.{name}": Entry(shape) for name, shape in shapes.items() if t}


def _version_2(state: State) -> dict[str, Entry]:
    """Version 1's networks and report, with the observation model in place of its residuals and lower limits."""
    m, width = state.header["n_components"], len(state.header["names"])
    entries = _version_1(state._replace(header=state.header | {"imputing_stages": []}))
    p = int(np.isnan(state.arrays["constants"]).sum())
    del entries["report.lowest"]
    entries = {name: entry for name, entry in entries.items() if not name.startswith("stage")}
    joint, t = state.header["estimator"] == "MonotoneFactors", len(state.arrays.get("lines.loadings", ()))
    entries |= _factors(p, m) if joint else _stages_and_lines(p, m, t)
    covariates = state.header["covariates"]
    adjusted = [each for each in covariates if not each["preserved"]]
    k = sum(1 if each["levels"] is None else each["common"] for each in covariates if each["preserved"])
    ends = [f"{end}.{part}" for end in ("floor", "ceiling") for part in ("tie", "limit", "reach")]
    limits = [*ends, "lowest", "highest", "low_fence", "high_fence"]
    return entries | {
        **{f"scales.{name}": Entry((1, p)) for name in ("shift", "edge", "screened")},
        **{f"scales.{name}": Entry((1, p), _not_nan) for name in limits},
        "scales.items.columns": Entry(("items",), lambda values: np.isin(values, np.arange(p))),
        "scales.items.levels": Entry(("items", "levels")),
        "scales.items.cuts": Entry(("items", np.shape(state.arrays.get("scales.items.levels", ()))[-1] + 1), _not_nan),
        "curvature.trend": Entry((set(range(1, m + 1)), p)),
        "curvature.companions": Entry((k, 2), lambda values: (values >= [0, -1]) & (values[:, :1] < len(covariates))),
        **_gaussian("curvature.gaussian", p + k),
        **{f"effects{j}": Entry((len(each["levels"] or [0]), p)) for j, each in enumerate(adjusted, 1)},
        "ranges": Entry((2, width), _not_nan),
        "effects.variance": Entry((1, p)),
        "misfit.noise": Entry((1, p), _positive),
        "misfit.usual": Entry((1, 2)),
        "report.covariate_shares": Entry((len(adjusted), width), None),
        "report.at_ceiling": Entry((width,)),
        "report.wild": Entry((width,)),
        "report.ties": Entry((m,), None),
    }


def _version_3(state: State) -> dict[str, Entry]:
    """Version 2's signal and report, with a plan in place of its scales, and with links."""
    m, width, p = (
        state.header["n_components"],
        len(state.header["names"]),
        int(np.isnan(state.arrays["constants"]).sum()),
    )
    gone = ("scales.", "ranges", "curvature.", "gaussian.", *(f"effects{digit}" for digit in range(1, 10)))
    earlier = _version_2(state._replace(arrays=state.arrays | {"scales.items.levels": np.zeros((0, 0))}))
    entries = {name: entry for name, entry in earlier.items() if not name.startswith(gone)}
    for name in ("gaussian", "predictor.gaussian"):
        entries[f"{name}.mean"] = Entry((1, p))
        entries[f"{name}.covariance.loadings"] = Entry((p, f"rank of {name}"))
        entries[f"{name}.covariance.diagonal"] = Entry((1, p), _positive)
    for j, each in enumerate(state.header["covariates"], 1):
        levels = 1 if each["levels"] is None else len(each["levels"])
        entries |= {f"effects{j}": Entry((levels, p)), f"effects{j}.errors": Entry((levels, m))}
    if "factors.axes" in entries:
        entries |= {
            "factors.links.means": Entry((p, 1)),
            "factors.links.slopes": Entry((p, 13), _positive),
            "factors.links.ends": Entry((2, p)),
            "factors.tolerance": Entry((1, 1), _positive),
        }
    ends = ("limits", "ties", "fences", "nearest", "followed", "usual", "plausible", "fitted", "imputed")
    return entries | {
        **{f"plan.{name}": Entry((2, width), _not_nan) for name in ends},
        **{f"plan.scales.{name}": Entry((width,)) for name in ("shift", "edge")},
        "plan.codes": Entry(("codes", width), lambda values: ~np.isinf(values)),
        "plan.levels.columns": Entry(("items",), lambda values: np.isin(values, np.arange(width))),
        "plan.levels.ordinal": Entry(("items",)),
        "plan.levels.values": Entry(("items", "levels")),
        "plan.levels.cuts": Entry(("items", np.shape(state.arrays.get("plan.levels.values", [[]]))[-1] + 1), _not_nan),
        "plan.width": Entry((width,), _positive),
        "plan.depth": Entry((2, width), _positive),
        "plan.counts": Entry((4, width), None),
        "plan.shares": Entry((2, width)),
        "predictor.trend": Entry((set(range(1, m + 1)), p)),
        "predictor.widening": Entry((1, p), _positive),
        "report.stop": Entry((1,)),
    }


ENTRIES: dict[int, Callable[[State], dict[str, Entry]]] = {1: _version_1, 2: _version_2, 3: _version_3}
VERSION = max(ENTRIES)


def check(state: State) -> None:
    """Raise unless the state has exactly its version's entries, with their shapes and allowed values."""
    if state.header["format"] != FORMAT:
        raise ValueError("it is in another format")
    if (version := state.header["version"]) > VERSION:
        raise NewerFormatError(
            f"This model was saved in format version {version}, and this release reads up to "
            f"version {VERSION}. Install a newer release."
        )
    entries = ENTRIES[version](state)
    if odd := entries.keys() ^ state.arrays.keys():
        raise ValueError(f"these entries are absent or unknown: {sorted(odd)}")
    named: dict[str, int] = {}
    for name, (shape, allowed) in entries.items():
        array = state.arrays[name]
        if array.ndim != len(shape) or not all(_fits(*pair, named) for pair in zip(array.shape, shape, strict=True)):
            raise ValueError(f"{name} has the shape {array.shape}, not {shape}")
        if allowed is not None and not allowed(array).all():
            raise ValueError(f"{name} has impossible values")


def _fits(length: int, expected: int | set[int] | str, named: dict[str, int]) -> bool:
    if isinstance(expected, str):
        return length == named.setdefault(expected, length)
    return length in expected if isinstance(expected, set) else length == expected
