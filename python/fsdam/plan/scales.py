"""Choosing each marker's scale by its likelihood given the other markers.

A histogram cannot tell a skewed latent from skewed noise; the other markers can. With t the marker's prediction
from their normal scores, each candidate y is regressed on a small spline of t, and scored by

    mean log y'(x) - log mean |y(x) - spline(t)|

which is the Laplace log-likelihood of a cell, up to a constant.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.blocks import by_variables
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.support.messages import InputError, position, shown, word

from . import ends
from .entries import Request
from .evidence import Evidence, Predicted
from .plan import Scales
from .sorted import FEWEST_CELLS, TRIM, Sorted

# What a log must add to the log-likelihood of a cell. Markers that are already in logs gain -0.1 to 0.04 as a rule,
# and raw assays 0.1 to 2. With a background subtracted they gain 0.15 to 1 by a shift, and others up to 0.15.
WORTH_A_LOG, WORTH_A_SHIFT = 0.05, 0.2
# A marker whose 95% quantile is WIDE times its 5% quantile is logged, unless that loses as much, or REJECTED in all.
WIDE, REJECTED = 4.0, 3.0
# The 10% quantile over the least value, typos aside, is 6.7 where values run evenly down to 0, and under 2.5 for a
# lognormal marker that gains less than 0.4. Such values, cut off at 0, gain up to 0.17 by a log that they never had.
DOWN_TO_ZERO = 2.5
SHIFTS = (0.1, 0.3, 1.0)  # that are tried: beyond the least value, in medians
KNOTS = (-1.0, 0.0, 1.0)  # of the spline, in standard deviations of the prediction
EXACT_CURVE = 0.02  # of a marker's spread: a misfit below it is the spline's own


def decide(evidence: Evidence, request: Request, limits: np.ndarray, ties: np.ndarray) -> Scales:
    """A discrete marker, or one with few measured cells, stays as given."""
    measured, shifts = ends.measured(evidence.cells, limits, ties), request.shifts
    _require_logs(evidence, measured, shifts)
    if (open_to := request.auto & ~evidence.discrete & (measured.size >= FEWEST_CELLS)).any():
        hurdles = _hurdles(evidence, measured, limits, ties)
        shifts = np.where(open_to, _best_shifts(evidence.predicted, measured, open_to, hurdles), shifts)
    # A plain log holds to a thousandth of the least value, roundly so as not to give that away; a shifted one less far.
    positive = measured._replace(start=measured.up_to(-np.nan_to_num(shifts)))
    (typical,), (low,) = positive.quantiles(0.5), measured.quantiles(TRIM + 0.005)
    logged = ~np.isnan(shifts) & (positive.size > 0)
    least = np.divide(positive.ends()[0], typical, out=np.ones_like(typical), where=logged & (shifts == 0))
    shifted = np.where(np.minimum(low, 0) + shifts > 0, np.minimum(low, 0) + shifts, positive.ends()[0] + shifts) / 2
    edge = np.where(shifts == 0, np.exp2(np.floor(np.log2(1e-3 * least.clip(1e-300)))) * typical, shifted)
    return Scales(np.where(logged, shifts, 0), np.where(logged, edge, 0))


def _require_logs(evidence: Evidence, measured: Sorted, shifts: np.ndarray) -> None:
    """Of the markers for which one was asked. A shifted log's tail takes a few values that have none."""
    undefined = measured.below(-np.nan_to_num(shifts)) - measured.start
    for j in np.flatnonzero(~np.isnan(shifts) & (undefined > (shifts != 0) * measured.size / 4))[:1]:
        x = evidence.numbers([j])[:, 0]
        row = ((x < -shifts[j]) & (x >= measured.ends()[0, j])).argmax()
        which = f"values under {-shifts[j]:g}" if shifts[j] else "negative values"
        raise InputError(
            f"{word('transformation')} asks for the log of {shown(evidence.table.labels[j])}, which has {which}: "
            f'{x[row]:g} in row {position(evidence.positions[row])}. "auto" can choose a shift, and a `floor` in '
            "the plan censors them."
        )


def _hurdles(evidence: Evidence, measured: Sorted, limits: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """What each marker's log must gain in a cell."""
    low, (lowish, tenth, highish) = measured.trimmed()[0], measured.quantiles(0.05, 0.1, 0.95)
    cut = np.fmax(np.maximum(limits[0], ties[0]), evidence.written.outermost[0])
    return np.select(
        [(low <= 0) | (np.isfinite(cut) & (cut <= 0) & (tenth / DOWN_TO_ZERO > low)), highish / WIDE > lowish],
        [WORTH_A_SHIFT, -np.minimum(WORTH_A_LOG, REJECTED / measured.size.clip(1))],
        WORTH_A_LOG,
    )


def _best_shifts(rows: Predicted, measured: Sorted, wanted: np.ndarray, hurdles: np.ndarray) -> np.ndarray:
    """For each `wanted` marker the shift of its log, or NaN if it is best as it is.

    A positive marker gets a plain log or none. A shift is tried only where the measured values reach 0.
    """
    (low, high), (median,) = measured.trimmed(), measured.quantiles(0.5)
    origin, shifts = np.minimum(low, 0), np.full(len(low), np.nan)
    unit = median - origin
    for markers, tried in ((low > 0, (0.0,)), (low <= 0, SHIFTS)):
        if not len(own := np.flatnonzero(markers & wanted & (unit > 0))):
            continue
        x = rows.x[own]
        counted = (x >= low[own, None]) & (x <= high[own, None])
        u = (np.where(counted, x, median[own, None]) - origin[own, None]) / unit[own, None]
        parts = [torch.from_numpy(part) for part in (u, rows.from_others[own], rows.weights * counted)]
        gains = by_variables(partial(_gains, shifts=tried), parts, dim=0, copies=4).numpy()
        best = np.array(tried)[gains.argmax(1)] * unit[own] - origin[own]
        shifts[own] = np.where(gains.max(1) > hurdles[own], _rounded_up(best), np.nan)
    return shifts


def _gains(u: Tensor, t: Tensor, weights: Tensor, shifts: tuple[float, ...]) -> Tensor:
    """Of each log(u + shift) over u itself, (markers, shifts)."""
    u, t = u[:, None], t[:, None]
    weights = (weights / weights.sum(1, keepdim=True).clamp_min(NEGLIGIBLE))[..., None]
    steps = torch.sigmoid(3 * (t - t.new_tensor(KNOTS)[:, None]))
    spline = torch.cat([torch.ones_like(t), t, t.clamp_max(3).exp(), steps], 1)
    logs = (u + u.new_tensor(shifts)[:, None]).log_()
    candidates, weighted = torch.cat([u, logs], 1), spline * weights.mT
    gram = weighted @ spline.mT
    gram.diagonal(dim1=1, dim2=2).add_(1e-6)
    misfit = (candidates - torch.linalg.solve(gram, weighted @ candidates.mT).mT @ spline).abs_() @ weights
    # On an exact curve all that is left is the spline's own error, which says nothing of the noise.
    spread = (candidates - candidates @ weights).abs_() @ weights
    likelihoods = -(misfit + EXACT_CURVE * spread + NEGLIGIBLE).log()
    return (likelihoods[:, 1:] - logs @ weights - likelihoods[:, :1])[..., 0]


def _rounded_up(shifts: np.ndarray) -> np.ndarray:
    """To three digits, so that a scale's name is exact."""
    if not shifts.any():
        return shifts
    step = 10 ** (np.floor(np.log10(shifts)) - 2)
    return np.array([float(f"{shift:.3g}") for shift in np.ceil(shifts / step - 1e-9) * step])
