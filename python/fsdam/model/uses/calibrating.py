"""Learning new plates, from samples that were run again or from their own rows, and leaving all else as it is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.gaussian.posterior import expected
from fsdam.engine.machine.runtime import computing, tensor
from fsdam.engine.numerics.lowrank import LowRank
from fsdam.engine.observation.calibration import Shift, between_plates, from_bridges, from_own_rows
from fsdam.model.fitted import Model
from fsdam.model.observing import cells_of, roles_of, with_shifts
from fsdam.support import checks
from fsdam.support.messages import DataWarning, InputError, Notice, abridged, dialect, listing, shown, warn, word
from fsdam.tables.covariates import MOST_LEVELS, encoded, new_levels
from fsdam.tables.labels import label_keys
from fsdam.tables.table import Table, read_columns
from fsdam.tables.training import read_weights

FAR_MORE = 3.5  # the |z| of a plate's shift among the training plates', from which it is named


class Bridges(NamedTuple):
    """Samples that were run again."""

    rows: np.ndarray  # of the new table
    earlier: Tensor  # (1, rows, p): the same samples' measured cells in the reference, adjusted; NaN for the others


def calibrate(model: Model, data: Any, weights: Any = None, reference: Any = None, by: Any = None) -> Model:
    """A model that also knows the levels that the table's adjusted covariates have."""
    terms = model.columns.terms
    if not any(term.levels and not term.preserved for term in terms):
        raise InputError(
            f"There is nothing to calibrate: the model has no groups, such as plates, in {word('adjust')}."
        )
    table = model.read(data, new_levels=True)
    added = [[] if term.preserved else new_levels(term, table.covariates[term.name]) for term in terms]
    if (count := sum(map(len, added))) > MOST_LEVELS:
        raise InputError(f"{word('X')} has {count:,} new levels, and the limit is {MOST_LEVELS:,} at a time.")
    weights = read_weights(weights, len(table.values), table.empty_rows) * ~np.isnan(table.measurements).all(1)
    if count and not weights.any():
        raise InputError(f"{word('X')} has no measured cell to learn from.")
    with computing(table.values.size):
        bridges = None if reference is None and by is None else _bridges(model, data, reference, by)
        if count and bridges is None:
            _warn_of_preserved(model, table)
        known, model = [len(term.levels or ()) for term in terms], _with_levels(model, added)
        for j in np.flatnonzero([len(more) for more in added]).tolist():
            _learn_(model, j, known[j], table, weights, bridges)
    return model


def _warn_of_preserved(model: Model, table: Table) -> None:
    for term in (term for term in model.columns.terms if term.preserved):
        if term.name not in table.covariates:
            warn(
                f"{word('X')} lacks {shown(term.name)}, which the fit preserved. Its rows are taken to be average in "
                "that, so a plate that is not loses the difference.",
                DataWarning,
            )
        # A term with no common level has nothing to say of any row.
        elif term.levels and (unknown := new_levels(term, table.covariates[term.name])):
            warn(
                f"The training rows had few or none with {listing(unknown[:10])} in {shown(term.name)}, so such rows "
                f"are taken to be average. The model knows {listing(term.levels)}.",
                DataWarning,
            )


def _bridges(model: Model, data: Any, reference: Any, by: Any) -> Bridges:
    """A sample that the reference has more than once counts by its mean. Its rows on new plates do not count."""
    if reference is None or by is None or len(names := checks.names("by", by)) != 1:
        raise InputError(
            f"Bridging takes both {word('reference')}, the earlier rows, and {word('by')}, the column that names the "
            "samples in both tables."
        )
    new = label_keys(*read_columns(data, names, f"named in {word('by')}")[names[0]])
    with _speaking_of("reference"):
        old = label_keys(*read_columns(reference, names, f"named in {word('by')}")[names[0]])
        earlier = model.read(reference, new_levels=True)
    for term in (term for term in model.columns.terms if not term.preserved):
        old[np.isnan(encoded(term, earlier.covariates[term.name]))] = ""
    if not len(shared := np.intersect1d(new[new != ""], old)):
        raise InputError(
            f"No value of {shown(names[0])} is both in {word('X')} and in a row of {word('reference')} whose group "
            "the model knows."
        )
    rows, theirs = np.flatnonzero(np.isin(new, shared)), np.flatnonzero(np.isin(old, shared))
    values = _measured(model, earlier.take(theirs))
    sums = values.new_zeros(2, len(shared), values.shape[2])
    places = torch.from_numpy(np.searchsorted(shared, old[theirs]))
    sums.index_add_(1, places, torch.cat([values.nan_to_num(), (~values.isnan()).double()]))
    return Bridges(rows, (sums[:1] / sums[1:])[:, np.searchsorted(shared, new[rows])])


@contextmanager
def _speaking_of(argument: str) -> Iterator[None]:
    """Messages about a table call it by this argument's name."""
    own = dialect.get()
    token = dialect.set(own._replace(words={**own.words, "X": own.words.get(argument, argument)}))
    try:
        yield
    finally:
        dialect.reset(token)


def _measured(model: Model, table: Table) -> Tensor:
    """The measured cells, adjusted; NaN for the others. They are not flattened, which would hide a large shift."""
    cells = model.scorer.observer.read(cells_of(table, model.columns, model.plan, flatten=False))
    return cells.lower.where(cells.lower == cells.upper, torch.nan)


def _with_levels(model: Model, added: list[list[str]]) -> Model:
    """A copy of the model in which the `added` levels have no effect yet."""
    observer, effects = model.scorer.observer, model.scorer.observer.effects
    terms = tuple(
        term._replace(levels=(*term.levels, *more)) if term.levels else term
        for term, more in zip(model.columns.terms, added, strict=True)
    )

    def grown(tables: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(pad(table, (0, 0, 0, len(more))).clone() for table, more in zip(tables, added, strict=True))

    effects = effects._replace(coefficients=grown(effects.coefficients), roles=roles_of(terms))
    scorer = model.scorer._replace(observer=observer._replace(effects=effects))
    return replace(
        model, columns=model.columns._replace(terms=terms), scorer=scorer, level_errors=grown(model.level_errors)
    )


def _learn_(model: Model, j: int, known: int, table: Table, weights: np.ndarray, bridges: Bridges | None) -> None:
    """The effects of covariate j's levels after the first `known`, and what their errors add to a score's."""
    observer, term = model.scorer.observer, model.columns.terms[j]
    effects, errors, levels = observer.effects.coefficients[j], model.level_errors[j], term.levels or ()
    trained = effects[:, :known][:, ~errors[0, :known].any(1)]
    prior = between_plates(trained, observer.effects.variance, observer.gaussian.covariance, model.rows.effective)
    plates = encoded(term, table.covariates[term.name])
    rows = {level: np.flatnonzero((plates == level) & (weights > 0)) for level in range(known, len(levels))}

    shifts = {} if bridges is None else _bridged(model, table, bridges, plates, list(rows), prior)
    for level, shift in shifts.items():
        effects[:, level] = shift.shrunk()[:, 0]
    others = [level for level in rows if level not in shifts]
    common, gaussian = torch.zeros_like(observer.gaussian.mean), observer.gaussian
    if bridges is not None and others:
        if not shifts:
            raise InputError(f"None of the samples that were run again is on a new level of {shown(term.name)}.")
        warn(
            f"No sample was run again on {_some(levels, others)}. Those rows are taken to be like the new rows of the "
            "plates that have such samples.",
            Notice,
        )
        # Their shifts are then about the bridged plates' mean shift, and their rows about those plates' new rows.
        common = effects[:, list(shifts)].mean(1, keepdim=True)
        if len(peers := np.setdiff1d(np.concatenate([rows[level] for level in shifts]), bridges.rows)):
            mean = expected(gaussian, _adjusted(model, table.take(peers), j, known)).mean(1, keepdim=True)
            gaussian = gaussian._replace(mean=mean)
    for level in others:
        if not len(own := rows[level]):
            raise InputError(f"{shown(levels[level])} of {shown(term.name)} has no row with a weight and a marker.")
        effects[:, level] = common[:, 0]
        cells = _adjusted(model, table.take(own), j, known)
        shifts[level] = from_own_rows(gaussian, cells, tensor(weights[None, own, None]), prior)
        effects[:, level] += shifts[level].shrunk()[:, 0]

    for level, shift in shifts.items():
        cells = _adjusted(model, table.take(np.flatnonzero(plates == level)), j, known, preserved=False)
        errors[:, level] = shift.score_errors(model.scorer, cells)[:, 0]
    axes = min(model.n_components, 8)
    if trained.shape[1] == 1 and others:
        _warn_of_guess(term.name, _some(levels, others), "cannot be compared with other groups: the fit had only one")
    elif strange := [level for level in others if shifts[level].surprise(gaussian, axes) > FAR_MORE]:
        finding = "differ from the earlier rows far more than the training groups did from one another"
        _warn_of_guess(term.name, _some(levels, strange), finding)


def _adjusted(model: Model, table: Table, j: int, known: int, preserved: bool = True) -> Intervals:
    """The cells less the effects that are known so far, with or without the `preserved` ones."""
    observer, calibrated = model.scorer.observer, [errors.any(2, keepdim=True) for errors in model.level_errors]
    calibrated[j][:, known:] = True
    given = cells_of(with_shifts(table, model.columns, observer, calibrated), model.columns, model.plan)
    return observer.read(given).less(observer.effects.offset(given.covariates, preserved=True) if preserved else None)


def _bridged(
    model: Model, table: Table, bridges: Bridges, plates: np.ndarray, new: list[int], prior: LowRank
) -> dict[int, Shift]:
    """The shifts of those `new` levels on which some samples were run again."""
    changes, theirs = _measured(model, table.take(bridges.rows)) - bridges.earlier, plates[bridges.rows]
    if not (each := {level: changes[:, theirs == level] for level in new if level in theirs}):
        return {}
    unpaired = torch.cat([part.isnan().all(1) for part in each.values()]).any(0).cpu().numpy()
    if len(markers := np.setdiff1d(model.columns.kept[unpaired], model.plan.levels.items().columns)):
        warn(
            f"On some new plates, no sample that was run again has {_some(model.columns.names, markers.tolist())} "
            "measured both times. Those shifts are guessed from the other markers'.",
            DataWarning,
        )
    noise = model.scorer.observer.gaussian.covariance.diagonal
    return dict(zip(each, from_bridges(list(each.values()), noise, prior), strict=True))


def _warn_of_guess(name: str, levels: str, finding: str) -> None:
    warn(
        f"The rows of {shown(name)} {levels} {finding}. Part of the difference was removed, which is too much if it "
        "is the participants', and too little if it is the assay's. Samples that were run again can tell: see "
        f"{word('reference')} and {word('by')}.",
        DataWarning,
    )


def _some(names: Sequence[str], which: list[int]) -> str:
    return abridged((shown(names[j]) for j in which), len(which), 10)
