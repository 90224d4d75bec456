"""From any released version of the format to the present one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .schema import VERSION, State, check

OPEN = np.array([[-np.inf], [np.inf]])  # a marker's two ends, where it has none


def _to_version_2(state: State) -> State:
    """Version 1 took every value as it came, and so has the observation model of `transformation="none"`."""
    header, arrays = dict(state.header), dict(state.arrays)
    stages, m, kept = header.pop("imputing_stages"), header["n_components"], np.isnan(arrays["constants"])
    if header["estimator"] != "PublishedFSDAM":
        header["options"] = header["options"] | {"transformation": "none"}
    zero = np.zeros_like(arrays["scaling.centre"])
    arrays |= {f"scales.{name}": zero for name in ("shift", "edge", "screened")}
    for end, infinity in (("floor", -np.inf), ("ceiling", np.inf)):
        arrays |= {f"scales.{end}.{part}": zero + infinity for part in ("tie", "limit", "reach")}
    left = 1 - arrays["report.explained"][max(1, min(m, kept.sum() // 2, 8)), kept].clip(max=1)
    variances = np.square(arrays["gaussian.loadings"]).sum(1) + arrays["gaussian.noise"]
    arrays |= {
        "scales.lowest": arrays.pop("report.lowest")[None, kept],
        "scales.highest": zero + np.inf,
        "scales.low_fence": zero - np.inf,
        "scales.high_fence": zero + np.inf,
        "scales.items.columns": np.zeros(0),
        "scales.items.levels": np.zeros((0, 2)),
        "scales.items.cuts": np.zeros((0, 3)),
        "report.at_ceiling": np.zeros(len(kept)),
        "report.wild": np.zeros(len(kept)),
        "report.ties": np.full(m, np.nan),
        "report.covariate_shares": np.zeros((0, len(kept))),
        "ranges": np.tile(OPEN, len(kept)),
        "effects.variance": zero,
        "curvature.companions": np.zeros((0, 2)),
        # The rows are gone, so these are what normal noise of the reported size would give.
        "misfit.noise": np.sqrt(left * variances).clip(0.05),
        "misfit.usual": np.array([[1.0, 0.0]]),
    }
    residuals = {j: [arrays.pop(f"residuals{j}.{part}") for part in ("mean", "loadings", "noise")] for j in stages}
    # y = g(z) + residual = bend(z) + (z trend + residual), for codes z of unit variance.
    mean, loadings, noise = residuals[stages[0]]
    trend = _mean_slopes(arrays, range(1 if header["sequential"] else stages[0], stages[0] + 1))
    arrays |= {
        "curvature.trend": trend,
        "curvature.gaussian.mean": mean,
        "curvature.gaussian.loadings": np.hstack([trend.T, loadings]),
        "curvature.gaussian.noise": np.maximum(noise, arrays["gaussian.noise"]),
    }
    return State(header | {"levels": {}, "covariates": [], "rows": header["rows"] | {"aside": 0}}, arrays)


def _mean_slopes(arrays: dict[str, np.ndarray], stages: range) -> np.ndarray:
    """The derivative of the sum of these stages' decoders, (m, p), averaged over standard normal codes."""
    points, weights = np.polynomial.hermite_e.hermegauss(21)
    slopes = np.zeros((stages[-1], arrays["scaling.centre"].shape[1]))
    for j in stages:
        w_in, b_in, w_out, linear = (arrays[f"stage{j}.decoder.{name}"] for name in ("w_in", "b_in", "w_out", "linear"))
        inputs = b_in + np.sqrt(np.square(w_in).sum(0)) * points[:, None]
        steepness = np.average(1 - np.tanh(inputs) ** 2, 0, weights)
        slopes[:j] += np.einsum("dk,kp->dp", w_in * steepness, w_out) + (linear if len(linear) else 0)
    return slopes


def _to_version_3(state: State) -> State:
    """Its scales become a plan, so that far cells are flattened and no longer set aside. Its links are straight."""
    header, arrays = dict(state.header), dict(state.arrays)
    m, p = header["n_components"], arrays["scaling.centre"].shape[1]
    plan, preserved = _plan(header, arrays), _preserved_effects(header, arrays)
    for name, old in (("gaussian", "gaussian"), ("predictor.gaussian", "curvature.gaussian")):
        mean, loadings, noise = (arrays.pop(f"{old}.{part}") for part in ("mean", "loadings", "noise"))
        arrays[f"{name}.mean"], arrays[f"{name}.covariance.diagonal"] = mean[:, :p], noise[:, :p]
        arrays[f"{name}.covariance.loadings"] = loadings[:p]
    arrays |= {"predictor.trend": arrays["curvature.trend"], "predictor.widening": np.ones((1, p))}
    arrays = {name: array for name, array in arrays.items() if not name.startswith(("scales.", "ranges", "curvature."))}
    arrays |= {f"plan.{name}": array for name, array in plan.items()} | preserved | {"report.stop": np.zeros(1)}
    for j in range(1, len(header["covariates"]) + 1):
        arrays[f"effects{j}.errors"] = np.zeros((len(arrays[f"effects{j}"]), m))
    if "factors.axes" in arrays:
        header["options"] = header["options"] | {"flexibility": [header["options"]["flexibility"], 0]}
        arrays |= {
            "factors.links.means": np.zeros((p, 1)),
            "factors.links.slopes": np.ones((p, 13)),
            "factors.links.ends": np.zeros((2, p)),
            "factors.tolerance": np.full((1, 1), 1e-5),
        }
    # The groups' sizes were not kept, so their mean stands for them.
    covariates = [
        each | {"small": not each["preserved"] and header["rows"]["used"] <= 10 * len(each["levels"] or ())}
        for each in header["covariates"]
    ]
    rows = {name: count for name, count in header["rows"].items() if name != "aside"}
    return State(header | {"covariates": covariates, "rows": rows}, arrays)


def _plan(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    kept, names = np.flatnonzero(np.isnan(arrays["constants"])), header["names"]

    def widened(fill: Any, *entries: str) -> np.ndarray:
        values = np.full((len(entries), len(names)), fill, float)
        values[:, kept] = np.concatenate([arrays[f"scales.{entry}"] for entry in entries])
        return values

    def declared(given: Any, none: float) -> list[float]:
        each = (given.get(name) if isinstance(given, dict) else given for name in names)
        return [
            none if value is None or name in header["levels"] else value
            for name, value in zip(names, each, strict=True)
        ]

    shift, edge, screened = widened(0, "shift", "edge", "screened")
    limits = np.array(
        [declared(header["options"].get("lower"), -np.inf), declared(header["options"].get("upper"), np.inf)]
    )
    ties, possible, h = (
        widened(OPEN, *pair)
        for pair in (("floor.tie", "ceiling.tie"), ("lowest", "highest"), ("low_fence", "high_fence"))
    )
    # The fences were on the working scale, which below the edge went on as asinh does.
    logs = np.log(edge, out=np.zeros_like(edge), where=edge > 0)
    fences = np.where(h < logs, edge * (1 + np.sinh((h - logs).clip(-700, 0))), np.exp(h.clip(max=700))) - shift
    fences = np.where((edge > 0) & np.isfinite(h), fences, h)
    shares = np.where(np.isnan(arrays["constants"]), [arrays["report.at_floor"], arrays["report.at_ceiling"]], 0)
    counts = np.round(shares * (header["rows"]["used"] - arrays["report.missing"])) * np.isfinite([ties, limits]).any(0)
    imputed = possible.copy()
    imputed[0, (ties[0] == 0) & (shares[0] == 0)] = 1e-300  # a gap becomes 0 only where some cell was
    return {
        "scales.shift": shift,
        "scales.edge": edge,
        "limits": limits,
        "ties": np.stack([np.maximum(ties[0], limits[0]), np.minimum(ties[1], limits[1])]),
        "fences": fences,
        "codes": np.zeros((0, len(names))),
        "levels.columns": kept[arrays["scales.items.columns"].astype(int)].astype(float),
        "levels.ordinal": np.ones(len(arrays["scales.items.columns"])),
        "levels.values": arrays["scales.items.levels"],
        "levels.cuts": arrays["scales.items.cuts"],
        "nearest": np.where(np.isfinite(ties), widened(OPEN, "floor.limit", "ceiling.limit"), limits),
        "width": np.where(np.isfinite(h).all(0), (h[1] - h[0]) / 20, 1),
        "followed": fences,
        "usual": fences,
        "plausible": arrays["ranges"],
        "fitted": np.where(screened > 0, possible, OPEN),
        "imputed": imputed,
        "depth": np.ones_like(ties),
        "counts": np.concatenate([counts, np.full_like(counts, np.nan)]),
        "shares": shares,
    }


def _preserved_effects(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Version 2 held the preserved covariates as further columns of a Gaussian: regress the markers on those."""
    mean, loadings, noise = (arrays[f"curvature.gaussian.{part}"] for part in ("mean", "loadings", "noise"))
    which, p = arrays["curvature.companions"][:, 0], arrays["scaling.centre"].shape[1]
    slopes = np.linalg.solve(loadings[p:] @ loadings[p:].T + np.diag(noise[0, p:]), loadings[p:] @ loadings[:p].T)
    return {
        f"effects{j + 1}": slopes[which == j]
        - (each["levels"] is not None) * mean[:, p:][:, which == j] @ slopes[which == j]
        for j, each in enumerate(header["covariates"])
        if each["preserved"]
    }


# STEPS[v] takes a state of version v, already checked, and gives the same model in version v + 1.
STEPS: dict[int, Callable[[State], State]] = {1: _to_version_2, 2: _to_version_3}


def up_to_date(state: State) -> State:
    """The same model in the present version, checked against its own version's schema first."""
    check(state)
    for version in range(state.header["version"], VERSION):
        header, arrays = STEPS[version](state)
        state = State({**header, "version": version + 1}, arrays)
        check(state)
    return state
