"""Figures of markers in their own units: curves against a component, and one marker against another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.autoencoder.scoring import Scorer
from fsdam.engine.observation.scales import Cells
from fsdam.model.fitted import Model, model_of
from fsdam.support.messages import InputError, word
from fsdam.tables.table import Table

from .selection import (
    by_strength,
    caption,
    component_label,
    component_places,
    drawn_rows,
    is_joint,
    names_of,
    require_same_fit,
    variable_count,
    variable_places,
)
from .ticks import Axis, axis_of, levels_of

# What a point stands for. A figure's `marks` are positions in this list.
MARKS = ("Measured", "At or below a limit", "At or above a limit", "At a limit", "Set aside")
MEASURED, BELOW, ABOVE, CENSORED, WILD = range(len(MARKS))
JITTER = 0.25  # of the step between an ordinal marker's levels


class Curves(NamedTuple):
    names: list[str]
    label: str
    grid: np.ndarray  # (levels,) scores
    curves: np.ndarray  # (levels, variables)
    lower: np.ndarray | None
    upper: np.ndarray | None
    rows: np.ndarray  # of X, from 0
    scores: np.ndarray  # (points,)
    values: np.ndarray  # (points, variables) partial residuals, in the variables' units
    note: str
    marks: np.ndarray  # (points, variables)
    axes: list[Axis]
    key: tuple[str, ...] = MARKS


def curves(
    model: Any, X: Any = None, component: int = 1, variables: Any = None, bootstrap: Any = None, n_variables: int = 60
) -> Curves:
    """Variables against one component, strongest first: the curves, some rows of X, and a bootstrap's bands.

    A curve holds the earlier components, or all the other factors, at their middle. Each point is moved to where it
    would be there.
    """
    fitted = model_of(model)
    (j,) = component_places(fitted, [component], "component")
    p, name = len(fitted.columns.kept), fitted.component_names[j]
    if variables is None:
        chosen = by_strength(fitted, [j])[: variable_count(n_variables)]
        notes = [f"The {len(chosen)} of {p:,} variables that follow {name} most." * (len(chosen) < p)]
    else:
        chosen, notes = variable_places(fitted, variables), []
    grids, paths = fitted.curves()
    lines = [fitted.columns.widen(paths[j])[:, chosen]]
    if bootstrap is not None:
        require_same_fit(fitted, bootstrap.fit_mse)
        lines += list(bootstrap.bands[:, j][..., chosen])
    rows, scores = np.empty(0, int), np.empty(0)
    values, marks = np.empty((2, 0, len(chosen)))
    if X is not None:
        drawn = drawn_rows(fitted, X)
        rows, scores = drawn.rows, drawn.scores[:, j]
        read = fitted.n_components if is_joint(fitted) else j + 1
        values, marks = _points(fitted, drawn.table, chosen, grids[:j, grids.shape[1] // 2], read)
        others = [other for other in fitted.component_names[:read] if other != name]
        many = ["the other factors" if is_joint(fitted) else f"C1 to C{j}"]
        notes += [drawn.note, _adjusted_for(fitted, many if len(others) > 2 else others)]
    values, axes, note = _on_axes(fitted, chosen, values, marks, np.concatenate(lines))
    ends = np.array([axis.limits for axis in axes]).T  # a band may pass 0, which a log axis does not have
    lower, upper = [limit.clip(*ends) for limit in lines[1:]] or (None, None)
    names, label = names_of(fitted, chosen), component_label(fitted, j)
    return Curves(
        names, label, grids[j], lines[0], lower, upper, rows, scores, values, caption(*notes, note), marks, axes
    )


class Scatter(NamedTuple):
    names: list[str]
    rows: np.ndarray
    values: np.ndarray  # (points, 2)
    fitted: np.ndarray  # (points, 2), in order of the last component used
    label: str  # of those
    note: str
    marks: np.ndarray  # (points,)
    axes: list[Axis]
    key: tuple[str, ...] = MARKS


def scatter(model: Any, X: Any, variables: Sequence[Any], n_components: int = 1) -> Scatter:
    """Two variables, and their reconstruction from the first components."""
    fitted = model_of(model)
    (j,) = component_places(fitted, [n_components], "n_components")
    if len(chosen := variable_places(fitted, variables)) != 2:
        raise InputError(f"{word('variables')} must name two variables, not {len(chosen)}.")
    drawn = drawn_rows(fitted, X)
    rebuilt = fitted.reconstruct(drawn.scores[np.argsort(drawn.scores[:, j]), : j + 1])[:, chosen]
    values, marks = _points(fitted, drawn.table, chosen, np.empty(0), 1)
    values, axes, note = _on_axes(fitted, chosen, values, marks, rebuilt)
    either = np.where(np.isin(marks, (BELOW, ABOVE)), CENSORED, marks).max(1)
    note = caption(drawn.note, _adjusted_for(fitted, []), note)
    label = f"From {j + 1} component" + "s" * (j > 0)
    return Scatter(names_of(fitted, chosen), drawn.rows, values, rebuilt, label, note, either, axes)


def _adjusted_for(model: Model, components: list[str]) -> str:
    names = [*(term.name for term in model.columns.terms if not term.preserved), *components]
    if not names:
        return ""
    return f"Points are adjusted for {' and '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}."


def _points(
    model: Model, table: Table, chosen: list[int], medians: np.ndarray, m: int
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen variables' cells and their marks, cleared of the first m components but the one after k `medians`.

    On the working scale, with g the decoder and z the row's scores, that is the partial residual

        y - g(z_1 ... z_m) + g(medians, z_k+1)

    where y is at the average of the covariates. A censored cell's y is its limit.
    """
    k, varying = len(medians), np.isin(chosen, model.columns.kept)
    places = np.searchsorted(model.columns.kept, np.array(chosen)[varying]).tolist()

    def cells_and_marks(scorer: Scorer, cells: Cells) -> Tensor:
        reading = scorer.observer.read(cells)
        y, marks = reading.face(), torch.zeros_like(cells.x)
        if m > 1:
            codes = scorer.codes(reading.cells, m)
            held = torch.cat([codes.new_tensor(medians).expand_as(codes[..., :k]), codes[..., k : k + 1]], 2)
            y = y - scorer.decode(codes) + scorer.decode(held)
        if reading.sides is not None:
            marks.masked_fill_(reading.sides < 0, BELOW).masked_fill_(reading.sides > 0, ABOVE)
        if reading.wild is not None:
            marks.masked_fill_(reading.wild.mask, WILD)
        x = scorer.observer.in_units(y).masked_fill(y.isnan(), torch.nan)
        return torch.cat([x[..., places], marks[..., places]], 2)

    values, marks = table.values[:, chosen], np.zeros((len(table.values), len(chosen)))
    values[:, varying], marks[:, varying] = np.hsplit(model.by_rows(table, 2 * len(places), cells_and_marks), 2)
    return values, marks


def _on_axes(
    model: Model, chosen: list[int], values: np.ndarray, marks: np.ndarray, lines: np.ndarray
) -> tuple[np.ndarray, list[Axis], str]:
    """The points as they are drawn, their axes and a note. Levels are jittered, and a typo does not stretch an axis."""
    rng, axes, columns = np.random.default_rng(0), [], []
    jittered = moved = False
    for j, column, wild, line in zip(chosen, values.T, marks.T == WILD, lines.T, strict=True):
        steps = np.diff(levels_of(model, j))
        spread = column + steps.min() * rng.uniform(-JITTER, JITTER, len(column)) if len(steps) else column
        axes.append(axis_of(model, j, np.r_[spread[~wild], line]))
        columns.append(axes[-1].inside(spread))
        jittered |= bool(len(steps) and len(column))
        moved |= bool((columns[-1] != spread)[wild].any())
    note = caption("Levels are jittered." * jittered, "Cells set aside may lie beyond the axis." * moved)
    return np.stack(columns, 1), axes, note
