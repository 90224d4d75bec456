"""The bootstrap: intervals, bands for the curves, and replicates' scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from fsdam.engine.autoencoder.curves import LEVELS, curves
from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.ranks import quantiles, spearman
from fsdam.engine.observation.scales import Cells, Scales
from fsdam.model.fitted import Model, explained_ratio
from fsdam.model.observing import cells_of
from fsdam.support import checks
from fsdam.support.messages import word
from fsdam.support.resources import require_memory

from . import batches, matching, reference
from .batches import Arrays
from .draws import Design
from .inference import intervals
from .inference.statistic import Statistic
from .refit import Refit, converged

MOST_SCORES = 5e7  # kept unasked
REPRODUCED = 0.9  # the least |Spearman| of a component with its match


@dataclass(frozen=True, repr=False)
class Bootstrap:
    """Replicates and their intervals. Components are matched to the main fit's, and share their signs.

    The model's own figures have bias-corrected normal intervals, and a `statistic` has percentile ones.

    Attributes
    ----------
    level : the intervals' nominal coverage.
    mse : (replicates, m) errors with 1 ... m components, in each replicate's own order.
    components : variance explained with intervals; each component's median `agreement` with its match, and the
        shares of replicates in which it was `reproduced` (an agreement of 0.9) and in which it `swapped` its place.
    agreement : (replicates, m) |Spearman| of each component with its match, on the original rows.
    statistic : a row for each value of the `statistic`: its `estimate` from the main fit, its interval, and the
        number of replicates in which it `failed`; or None.
    statistic_replicates : its values in each replicate, NaN where it failed; or None.
    correlations : each variable's Spearman correlation with each component, its interval, and its
        `support`: the share of replicates in which the variable follows that component most.
    bands : (2, m, levels, p) lower and upper pointwise limits of the curves, at quantiles of the scores.
    scores : (replicates, n, m) each replicate's scores for all the original rows, or None.
    counts : (replicates, n) how often each row was drawn, or None.
    fit_mse : the errors of the main fit, by which it is recognised.
    """

    level: float
    mse: np.ndarray
    components: pd.DataFrame
    agreement: np.ndarray
    statistic: pd.DataFrame | None
    statistic_replicates: pd.DataFrame | None
    correlations: pd.DataFrame
    bands: np.ndarray
    scores: np.ndarray | None
    counts: np.ndarray | None
    fit_mse: np.ndarray


def bootstrap(
    model: Any,
    X: Any,
    n_boot: int = 200,
    *,
    statistic: Callable[[np.ndarray, np.ndarray, pd.DataFrame], Any] | None = None,
    strata: Any = None,
    clusters: Any = None,
    level: float = 0.95,
    keep_scores: bool | None = None,
    sample_weight: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Bootstrap:
    """Refit `model` to resampled rows of the data X that it was fitted to.

    Rows, or whole `clusters` of them, are drawn within `strata` and keep their weights. Strata of one
    unit are pooled, with a warning. By default the replicates' scores are kept if they are at most 50 million numbers.

    `statistic(rows, weights, scores)` gives a number, or several: a mapping or a Series names them. It is called in
    this thread, for the main fit and then for each replicate, with the positions in X of the rows drawn (repeats
    included), their `sample_weight` (or ones), and a data frame of their normal scores under that replicate's fit.
    A replicate in which it raises an error or is not finite is counted and left out, with a warning. For example::

        def odds_ratios(rows, weights, scores):
            risk = LogisticRegression(C=np.inf).fit(scores, case[rows], sample_weight=weights)
            return dict(zip(scores, np.exp(risk.coef_[0])))
    """
    count, level = checks.whole("n_boot", n_boot, 2, batches.MOST_REPLICATES), checks.fraction("level", level)
    seed = checks.seed(random_state)
    main, codes, training, refit = reference.main_fit(model, X, sample_weight)
    design = Design.of(training, strata, clusters, seed)
    (n, p), m = training.table.values.shape, main.n_components
    keep = count * n * m <= MOST_SCORES if keep_scores is None else checks.flag("keep_scores", keep_scores)
    needed = 8 * count * (2 * m * len(LEVELS) * p + keep * n * (m + 1) + (statistic is not None) * n * m)
    require_memory(needed, f"Keeping {count:,} replicates", f"Lower {word('n_boot')}.")
    downstream = None if statistic is None else Statistic.of(statistic, X, training, sample_weight, main.normal(codes))
    everything = cells_of(training.table, main.columns)
    job = _Replicates(refit, design, everything, training.rows, codes, keep, statistic is not None)
    found = batches.run(job, refit.options, refit.shape, count, n_jobs, "replicate")
    values = None if downstream is None else downstream.replicates(design, found["normal"])
    return Bootstrap(
        level,
        found["mse"][:, 1:],
        _components(main, found, design, level),
        found["agreement"],
        None if downstream is None or values is None else _statistic(downstream.estimate, values, level),
        values,
        _correlations(main, found["correlations"], level),
        main.columns.widen(_bands(main, found["curves"], level)),
        found.get("scores"),
        found.get("counts"),
        main.report.mse,
    )


@dataclass(frozen=True)
class _Replicates:
    refit: Refit
    design: Design
    everything: Cells  # also the rows that took no part in the fit
    used: np.ndarray | slice
    main_codes: np.ndarray
    keep: bool
    normal: bool  # whether a statistic needs the normal scores

    def __call__(self, replicates: range, device: torch.device) -> Arrays:
        refit, (rows, counted) = self.refit, self.design.batch(replicates)
        fit = refit.fit(refit.drawn(rows), refit.weights[rows] * counted, refit.plain_starts(len(rows)), device)
        codes = matching.score(fit, self.everything)
        order, agreement = matching.match(self.main_codes, codes[:, self.used], refit.weights)
        member, signs = np.arange(len(rows))[:, None], np.where(agreement < 0, -1.0, 1.0)[..., None]

        def matched(by_component: torch.Tensor) -> np.ndarray:
            return by_component.cpu().numpy()[member, order]

        ordering, face = fit.reported_codes(), fit.data.face
        distribution = quantiles(face, ordering)
        paths = matched(curves(fit.scorer, distribution)[1])
        found = {
            "converged": converged(fit),
            "mse": refit.mse(fit),
            "order": order,
            "agreement": np.abs(agreement),
            "correlations": matched(spearman(face, ordering).mT) * signs,
            "curves": np.where(signs[..., None] > 0, paths, paths[:, :, ::-1]),
        }
        if self.normal:
            found["normal"] = (matched(distribution.normal(codes[:, self.used].mT)) * signs).swapaxes(1, 2)
        if self.keep:
            found["scores"] = (matched(codes.mT) * signs).swapaxes(1, 2)
            found["counts"] = np.zeros((len(rows), codes.shape[1]), np.int32)
            np.add.at(found["counts"], (member, np.arange(codes.shape[1])[self.used][rows]), counted)
        return found


def _components(main: Model, found: Arrays, design: Design, level: float) -> pd.DataFrame:
    gains, table = explained_ratio(found["mse"]), dict[str, np.ndarray]()
    for name, estimate, replicates in (
        ("explained", main.explained_ratio, np.take_along_axis(gains, found["order"], 1)),
        ("cumulative", main.explained_ratio.cumsum(), gains.cumsum(1)),
    ):
        lower, upper = intervals.normal(estimate, replicates, level, intervals.linear_share(replicates, design))
        floor = np.minimum(0, np.minimum(estimate, replicates.min(0)))  # only an unfinished recipe goes below 0
        table |= {name: estimate, f"{name}_lower": lower.clip(floor, 1), f"{name}_upper": upper.clip(floor, 1)}
    table["agreement"] = np.median(found["agreement"], 0)
    table["reproduced"] = (found["agreement"] >= REPRODUCED).mean(0)
    table["swapped"] = matching.swapped(found["order"])
    return pd.DataFrame(table, pd.Index(main.component_names, name="component"))


def _correlations(main: Model, replicates: np.ndarray, level: float) -> pd.DataFrame:
    estimate = main.columns.narrow(main.report.correlations)
    lower, upper = intervals.normal(estimate, replicates, level).clip(-1, 1)
    support = (np.abs(replicates).argmax(1)[:, None] == np.arange(main.n_components)[:, None]).mean(0)
    columns = {"estimate": estimate, "lower": lower, "upper": upper, "support": support}
    index = pd.MultiIndex.from_product([main.columns.names, main.component_names], names=["variable", "component"])
    return pd.DataFrame({k: main.columns.widen(v, np.nan).T.ravel() for k, v in columns.items()}, index).reset_index()


def _bands(main: Model, replicates: np.ndarray, level: float) -> np.ndarray:
    """Intervals on the main fit's working scale, brought back to values that each marker can take."""
    observer = main.scorer.observer
    scales, sd, items = observer.scales, observer.scaling.scale, observer.scales.items
    with computing(replicates.size):
        estimate, h = (scales.continuous(tensor(paths)) for paths in (main.curves()[1], replicates))
        # A replicate that did not take a marker's log can come near 0, and so arbitrarily far on that scale.
        h = h.clamp(estimate.amin((0, 1)) - sd, estimate.amax((0, 1)) + sd)
        limits = tensor(intervals.normal(estimate.numpy(), h.numpy(), level)).flatten(0, 1)
        bands, ordinal = scales._replace(items=Scales.plain(sd).items).undo(limits), items.columns[0]
        bands[..., ordinal] = bands[..., ordinal].clamp(items.levels[0, :, 0], items.levels[0, :, -1])
        return bands.unflatten(0, (2, -1)).numpy()


def _statistic(estimate: pd.Series, replicates: pd.DataFrame, level: float) -> pd.DataFrame:
    values = replicates.to_numpy()
    lower, upper = intervals.percentile(values, level)
    columns = {"estimate": estimate.to_numpy(), "lower": lower, "upper": upper, "failed": np.isnan(values).sum(0)}
    return pd.DataFrame(columns, pd.Index(replicates.columns, name="term"))
