"""Figures of markers in their own units: curves against a component, and one marker against another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.observation.method import Scorer, decode
from fsdam.model.fitted import Block, Model, model_of
from fsdam.plan import reading
from fsdam.support.messages import InputError, word
from fsdam.tables.table import Table

from .selection import (
    by_strength,
    caption,
    component_label,
    component_places,
    drawn_rows,
    names_of,
    require_same_fit,
    variable_count,
    variable_places,
)
from .ticks import Axis, axis_of, levels_of

# What a point stands for. A figure's `marks` are positions in this list.
MARKS = ("Measured", "At or below a limit", "At or above a limit", "At a limit", "Off the axis")
MEASURED, BELOW, ABOVE, CENSORED, OFF = range(len(MARKS))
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
    model: Any, X: Any = None, component: int = 1, variables: Any = None, bootstrap: Any = None, n_variables: int = 16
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
    lines = [fitted.in_units(paths[j], j + 1)[:, chosen]]
    if bootstrap is not None:
        require_same_fit(fitted, bootstrap.fit_mse)
        lines += list(bootstrap.bands[:, j][..., chosen])
    rows, scores = np.empty(0, int), np.empty(0)
    values, marks = np.empty((2, 0, len(chosen)))
    if X is not None:
        drawn = drawn_rows(fitted, X)
        rows, scores = drawn.rows, drawn.scores[:, j]
        read = fitted.n_components if fitted.options.joint else j + 1
        values, marks = _points(fitted, drawn.table, chosen, grids[:j, grids.shape[1] // 2], read)
        others = [other for other in fitted.component_names[:read] if other != name]
        many = ["the other factors" if fitted.options.joint else f"C1 to C{j}"]
        notes += [drawn.note, _adjusted_for(fitted, many if len(others) > 2 else others)]
    values, marks, axes, note = _on_axes(fitted, chosen, values, marks, np.concatenate(lines))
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
    values, marks, axes, note = _on_axes(fitted, chosen, values, marks, rebuilt)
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

    With g the signal and z the row's scores, that is the partial residual

        link(y) - g(z_1 ... z_m) + g(medians, z_k+1)

    where y is at the average of the covariates, and is not flattened. A censored cell's y is its limit. An ordinal
    level is moved as its expected level is. A cell beyond the fences is marked OFF, until its axis is known.
    """
    k, plan, columns = len(medians), model.plan, model.columns

    def points(scorer: Scorer, block: Block) -> np.ndarray:
        observer, (x, sides) = scorer.observer, reading.censored(plan, block.table)
        y = torch.from_numpy(columns.narrow(plan.scales.apply(x)))[None].to(block.device)
        cells = observer.read(block.cells._replace(intervals=Intervals(y, y)))
        y, levels = cells.lower, x
        if m > 1:
            scores = scorer.scores(observer.read(block.cells), m).nan_to_num()
            held = torch.cat([scores.new_tensor(medians).expand_as(scores[..., :k]), scores[..., k : k + 1]], 2)
            y = scorer.unlink(scorer.link(cells).lower - scorer.signal(scores) + scorer.signal(held))
            there, here = (model.in_units(decode(scorer, z)[0].cpu().numpy(), z.shape[2]) for z in (scores, held))
            levels = x - there + here
        values = plan.scales.invert(columns.widen(observer.undo(y)[0].cpu().numpy(), 0))
        values[:, plan.levels.items().columns] = levels[:, plan.levels.items().columns]
        marks = np.where(reading.beyond_fences(plan, reading.unshifted(plan, block.table, x)), OFF, MEASURED)
        marks = marks if sides is None else np.select([sides < 0, sides > 0], [BELOW, ABOVE], marks)
        return np.hstack([np.where(np.isnan(columns.constants), values, x)[:, chosen], marks[:, chosen]])

    values, marks = np.hsplit(model.by_rows(table, 2 * len(chosen), points), 2)
    return values, marks


def _on_axes(
    model: Model, chosen: list[int], values: np.ndarray, marks: np.ndarray, lines: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[Axis], str]:
    """The points as they are drawn, their marks, their axes and a note.

    Levels are jittered. A far cell is drawn where it is, unless that would stretch its axis by over a half.
    """
    rng, axes, columns, kinds, jittered = np.random.default_rng(0), [], [], [], False
    for j, column, mark, line in zip(chosen, values.T, marks.T, lines.T, strict=True):
        steps, far = np.diff(levels_of(model, j)), mark == OFF
        spread = column + steps.min() * rng.uniform(-JITTER, JITTER, len(column)) if len(steps) else column
        low, high = axis_of(model, j, np.r_[spread[~far], line]).with_room()
        axes.append(axis_of(model, j, np.r_[spread[~far | ((spread > low) & (spread < high))], line]))
        columns.append(axes[-1].inside(spread))
        kinds.append(np.where(axes[-1].holds(spread), np.where(far, MEASURED, mark), OFF))
        jittered |= bool(len(steps) and len(column))
    off = bool((np.array(kinds) == OFF).any())
    note = caption("Levels are jittered." * jittered, "A cross at the edge is a cell that lies beyond it." * off)
    return np.stack(columns, 1), np.stack(kinds, 1).astype(float), axes, note
