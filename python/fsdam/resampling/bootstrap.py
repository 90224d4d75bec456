"""The bootstrap: intervals, bands for the curves, and replicates' scores."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
import torch

from fsdam.engine.machine.runtime import CPU
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.ranks import quantiles, spearman
from fsdam.engine.observation.method import LEVELS, curves
from fsdam.engine.observation.observer import Cells
from fsdam.engine.observation.preparing import as_recorded
from fsdam.model.fitted import Model, explained_ratio
from fsdam.model.observing import cells_of
from fsdam.support import checks
from fsdam.support.messages import InputError, shown, word
from fsdam.support.resources import require_memory
from fsdam.tables.covariates import nested
from fsdam.tables.training import Training

from . import batches, intervals, matching, reference
from .batches import Arrays
from .draws import Design
from .refit import Refit, converged
from .statistic import Replicate, Statistic, asked_for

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
    statistic_level : the level of those intervals, which is under `level` if the replicates are too few for that.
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
    statistic_level: float | None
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
    statistic: Callable[..., Any] | None = None,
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
            risk = LogisticRegression(alpha=0).fit(scores, case[rows], sample_weight=weights)
            return dict(zip(scores, np.exp(risk.coef_[0])))

    It may name two further arguments. `clusters` numbers the rows' clusters, and a participant who is drawn twice has
    two numbers, as a mixed model needs. `model` is the replicate's own, with `transform`, `normal_scores` and
    `standard_errors` for any rows, such as those of a later visit.
    """
    count, level = checks.whole("n_boot", n_boot, 2, batches.MOST_REPLICATES), checks.fraction("level", level)
    seed = checks.seed(random_state)
    asked = set() if statistic is None else asked_for(statistic)
    main, scores, planned, refit = reference.main_fit(model, X, sample_weight)
    training, m = planned.training, main.n_components
    design, (n, p) = Design.of(training, strata, clusters, seed), training.table.values.shape
    keep = count * n * m <= MOST_SCORES if keep_scores is None else checks.flag("keep_scores", keep_scores)
    needed = 8 * count * (2 * m * len(LEVELS) * p + keep * n * (m + 1) + (statistic is not None) * n * m)
    needed += count * ("model" in asked) * len(pickle.dumps(main.scorer) if asked else b"")
    require_memory(needed, f"Keeping {count:,} replicates", f"Lower {word('n_boot')}.")
    if statistic is not None:
        _refuse_rows_of_nested_plates(training, design)
        downstream = Statistic.of(statistic, X, training, sample_weight)
        estimate = downstream.estimate(design, main, main.normal(scores))
    everything = refit.cells if len(scores) == n else cells_of(training.table, training.columns, main.plan)
    wanted = asked | {"normal"} if statistic is not None else asked
    job = _Replicates(
        refit, design, everything, training.rows, planned.discrete(), scores, wanted | {"scores"} if keep else wanted
    )
    found, values = batches.run(job, refit.options, refit.shape, count, n_jobs, "replicate"), None
    if statistic is not None:
        models = _models(replace(main, columns=training.columns), found) if "model" in asked else repeat(None)
        values = downstream.replicates(
            estimate.index, design, zip(found["number"], found["normal"], models, strict=False)
        )
    return Bootstrap(
        level,
        found["mse"][:, 1:],
        _components(main, found, level),
        found["agreement"],
        None if values is None else _statistic(estimate, values, level),
        None if values is None else min(level, intervals.highest_level(int(values.count().min()))),
        values,
        _correlations(main, found["correlations"], level),
        _bands(main, found["curves"], level),
        found.get("scores"),
        found.get("counts"),
        main.report.mse,
    )


def _refuse_rows_of_nested_plates(training: Training, design: Design) -> None:
    """Where each plate holds one arm, rows that are drawn within plates know nothing of how plates vary."""
    found = training.table.take(training.rows).covariates
    for preserved, plates in nested(training.columns.terms, found):
        if len(np.unique(np.c_[found[plates.name].values, design.clusters], axis=0)) > len(plates.levels or ()):
            raise InputError(
                f"{shown(preserved.name)} is constant within each {shown(plates.name)}, so resampled rows would "
                f"overstate any test of it. Test it with {word('regress')}. For another {word('statistic')}, give "
                f"{shown(plates.name)} as {word('clusters')}."
            )


def _models(main: Model, found: Arrays) -> Iterator[Replicate]:
    for (scorer, distribution), order, signs in zip(found["model"], found["order"], found["signs"], strict=True):
        level_errors = tuple(torch.zeros_like(each) for each in main.level_errors)
        yield Replicate(replace(main, scorer=scorer, quantiles=distribution, level_errors=level_errors), order, signs)


@dataclass(frozen=True)
class _Replicates:
    refit: Refit
    design: Design
    everything: Cells  # also the rows that took no part in the fit
    used: np.ndarray | slice
    discrete: torch.Tensor
    main_scores: np.ndarray
    wanted: set[str]  # of "scores", "normal" and "model"

    def __call__(self, replicates: range, device: torch.device) -> Arrays:
        refit, (rows, counted) = self.refit, self.design.batch(replicates)
        fit = refit.fit(refit.drawn(rows), refit.weights[rows] * counted, refit.plain_starts(len(rows)), device)
        scores = matching.score(fit, self.everything)
        order, agreement = matching.match(self.main_scores, scores[:, self.used], refit.weights)
        member, signs = np.arange(len(rows))[:, None], np.where(agreement < 0, -1.0, 1.0)[..., None]

        def matched(by_component: torch.Tensor) -> np.ndarray:
            return by_component.cpu().numpy()[member, order]

        reported, ordering = fit.reported()
        distribution = quantiles(reported.weights, ordering)
        paths = matched(curves(fit.scorer, distribution)[1])
        found = {
            "converged": converged(fit),
            "mse": refit.mse(fit),
            "order": order,
            "signs": signs[..., 0],
            "agreement": np.abs(agreement),
            "correlations": matched(spearman(as_recorded(fit.data, reported, self.discrete), ordering).mT) * signs,
            "curves": np.where(signs[..., None] > 0, paths, paths[:, :, ::-1]),
        }
        if "model" in self.wanted:
            found["model"] = np.empty(len(rows), object)
            for b in range(len(rows)):
                found["model"][b] = combine(
                    lambda part, b=b: part[b, None].to(CPU, copy=True), (fit.scorer, distribution)
                )
        if "normal" in self.wanted:
            found["normal"] = (matched(distribution.normal(scores[:, self.used].mT)) * signs).swapaxes(1, 2)
        if "scores" in self.wanted:
            found["scores"] = (matched(scores.mT) * signs).swapaxes(1, 2)
            found["counts"] = np.zeros((len(rows), scores.shape[1]), np.int32)
            np.add.at(found["counts"], (member, np.arange(scores.shape[1])[self.used][rows]), counted)
        return found


def _components(main: Model, found: Arrays, level: float) -> pd.DataFrame:
    gains, table = explained_ratio(found["mse"]), dict[str, np.ndarray]()
    for name, estimate, replicates in (
        ("explained", main.explained_ratio, np.take_along_axis(gains, found["order"], 1)),
        ("cumulative", main.explained_ratio.cumsum(), gains.cumsum(1)),
    ):
        lower, upper = intervals.normal(estimate, replicates, level)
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
    """Intervals on the working scale, in the markers' units."""
    limits = intervals.normal(main.curves()[1], replicates, level)
    return np.stack([main.in_units(limits[:, j], j + 1) for j in range(main.n_components)], 1)


def _statistic(estimate: pd.Series, replicates: pd.DataFrame, level: float) -> pd.DataFrame:
    values = replicates.to_numpy()
    lower, upper = intervals.percentile(values, level)
    columns = {"estimate": estimate.to_numpy(), "lower": lower, "upper": upper, "failed": np.isnan(values).sum(0)}
    return pd.DataFrame(columns, pd.Index(replicates.columns, name="term"))
