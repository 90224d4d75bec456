"""Learning new plates from their own rows, and leaving all else as it is."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.autoencoder.imputation import with_companions
from fsdam.engine.autoencoder.scoring import Scorer
from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.observation.conditioning import Posterior
from fsdam.engine.observation.covariates import Effects
from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.learning.effects import Design, Role, fit_effects
from fsdam.engine.observation.scales import Cells
from fsdam.model.fitted import Model
from fsdam.model.observing import cells_of, read_table
from fsdam.support.messages import DataWarning, InputError, listing, shown, warn, word
from fsdam.tables.covariates import MOST_LEVELS, new_levels, require_known
from fsdam.tables.training import read_weights


def calibrate(model: Model, data: Any, weights: Any = None) -> Model:
    """A model that also knows the levels that the table's adjusted covariates have."""
    effects, terms = model.scorer.observer.effects, model.columns.terms
    if not any(effects.grouped):
        raise InputError(
            f"There is nothing to calibrate: the model has no groups, such as plates, in {word('adjust')}."
        )
    table = read_table(model.options, data, model.columns, training=False)
    require_known(terms, table.covariates, calibrating=True)
    for term in terms:
        # A term with no common level has nothing to say of any row.
        if (
            term.preserved
            and term.levels
            and term.name in table.covariates
            and (unknown := new_levels(term, table.covariates[term.name]))
        ):
            warn(
                f"The training rows had few or none with {listing(unknown[:10])} in {shown(term.name)}, so such rows "
                f"are taken to be average. The model knows {listing(term.levels)}.",
                DataWarning,
            )
    added = [[] if term.preserved else new_levels(term, table.covariates[term.name]) for term in terms]
    if not any(added):
        return model
    if (count := sum(map(len, added))) > MOST_LEVELS:
        raise InputError(f"{word('X')} has {count:,} new levels, and the limit is {MOST_LEVELS:,} at a time.")
    grown = (
        term._replace(levels=(*term.levels, *more)) if term.levels and more else term
        for term, more in zip(terms, added, strict=True)
    )
    columns = model.columns._replace(terms=tuple(grown))
    with computing(table.values.size):
        row_weights = tensor(read_weights(weights, len(table.values)))[None, :, None]
        learnt = _learn(model.scorer, cells_of(table, columns), row_weights, [len(more) for more in added])
    return replace(
        model, columns=columns, scorer=model.scorer._replace(observer=model.scorer.observer._replace(effects=learnt))
    )


def _learn(scorer: Scorer, cells: Cells, weights: Tensor, added: list[int]) -> Effects:
    """The effects with `added` more levels of each covariate."""
    observer, old = scorer.observer, scorer.observer.effects
    assert cells.covariates is not None
    growing = np.flatnonzero(added).tolist()

    def grown(more: dict[int, Tensor]) -> Effects:
        tables = (torch.cat([table, more[j]], 1) if j in more else table for j, table in enumerate(old.coefficients))
        return old._replace(coefficients=tuple(tables))

    blank = grown({j: old.variance.new_zeros(1, added[j], cells.x.shape[2]) for j in growing})
    intervals = observer._replace(effects=blank).unscreened(cells).cells.less(_preserved(scorer, cells))
    # Counted from the first new level, a known one has a negative code, and no effect to learn.
    codes = torch.stack([cells.covariates[..., j] - old.coefficients[j].shape[1] for j in growing], 2)
    weights = weights * (intervals.seen_per_row() > 0)
    if not weights.any():
        raise InputError(f"{word('X')} has no measured cell to learn from.")
    design = Design(codes, [Role(added[j]) for j in growing], weights / weights.sum(), intercept=False)
    found = fit_effects(design, intervals, observer.fences(), (observer.gaussian, old))
    return grown(dict(zip(growing, found.coefficients, strict=True)))


def _preserved(scorer: Scorer, cells: Cells) -> Tensor:
    """What the rows' preserved covariates lead one to expect, so that a plate of one cohort keeps its difference."""
    assert scorer.curvature is not None
    gaussian, p = scorer.curvature.gaussian, cells.x.shape[2]
    if not scorer.curvature.companions.numel():
        return torch.zeros_like(gaussian.mean)
    only = with_companions(
        Intervals.of(torch.full_like(cells.x, torch.nan)), cells.covariates, scorer.curvature.companions
    )
    return (Posterior(gaussian, only).mean() - gaussian.mean)[..., :p]
