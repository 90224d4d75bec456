"""From any released version of the format to the present one."""

from collections.abc import Callable

import numpy as np

from .schema import VERSION, State, check, unbounded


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
        "ranges": unbounded(len(kept)),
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


# STEPS[v] takes a state of version v, already checked, and gives the same model in version v + 1.
STEPS: dict[int, Callable[[State], State]] = {1: _to_version_2}


def up_to_date(state: State) -> State:
    """The same model in the present version, checked against its own version's schema first."""
    check(state)
    for version in range(state.header["version"], VERSION):
        header, arrays = STEPS[version](state)
        state = State({**header, "version": version + 1}, arrays)
        check(state)
    return state
