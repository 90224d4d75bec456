"""From a user's table, through the plan, to the cells that the engine is given."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch

from fsdam.engine.gaussian.effects import Role
from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.machine.runtime import CPU, computing, tensor
from fsdam.engine.numerics.sample import Scaling
from fsdam.engine.observation.observer import Cells, Observer
from fsdam.engine.observation.preparing import Prepared, prepare
from fsdam.plan import reading
from fsdam.plan.entries import Request
from fsdam.plan.making import make_plan
from fsdam.plan.plan import Plan
from fsdam.support.messages import DataWarning, InputError, listing, warn
from fsdam.tables.covariates import Term, encoded
from fsdam.tables.table import Columns, Table, read, require_numbers
from fsdam.tables.training import Training, select_training, training_weights

from .options import ObservedOptions, Options

FAR_OUTSIDE = 4.0  # standard deviations of the training rows


class Planned(NamedTuple):
    """A training table and the plan by which it is read."""

    training: Training
    plan: Plan

    def cells(self) -> Cells:
        """Of the rows and markers that take part in the fit."""
        return cells_of(self.training.table.take(self.training.rows), self.training.columns, self.plan)

    def discrete(self) -> torch.Tensor:
        """Which of those markers have a few values only."""
        return torch.from_numpy(np.isin(self.training.columns.kept, self.plan.levels.columns))

    def untied(self) -> torch.Tensor:
        """Which of them have no large ties among their measured cells, on which a link would put all of its slope."""
        piled = ((self.plan.shares > 0) & (self.plan.counts[:2] == 0)).any(0)
        return ~self.discrete() & torch.from_numpy(~self.training.columns.narrow(piled))


def read_table(options: Options, data: Any, like: Columns | None = None, training: bool = True) -> Table:
    """A user's table as these options read it; `like` gives the columns of a fit."""
    if not isinstance(options, ObservedOptions):
        require_numbers(table := read(data, like, options.estimator))
        return table
    adjust, preserve = options.adjust or [], options.preserve or []
    return read(data, like, options.estimator, adjust + preserve * training, preserve)


def read_training(options: Options, data: Any, weights: Any) -> Planned:
    """The training data, and the plan that it calls for."""
    table = read_table(options, data)
    weights, p = training_weights(table, weights), table.values.shape[1]
    if not isinstance(options, ObservedOptions):
        return Planned(select_training(table, weights), Plan.plain(p))
    columns = Columns(table.labels, table.names is not None, np.empty(0), table.levels)
    declared = options.limits(columns, len(weights))
    with computing(table.values.size):
        plan = make_plan(table, weights, Request.of(options.transformations(columns), declared))
    table = reading.marked(plan, table)
    reading.warn_of_codes(table, table.labels)
    return Planned(select_training(table, weights, options.preserve or ()), plan)


def read_again(options: Options, data: Any, weights: Any, like: Columns, plan: Plan) -> Planned:
    """Training data for a model that has its columns and its plan already."""
    table = reading.marked(plan, read_table(options, data, like))
    preserve = [term.name for term in like.terms if term.preserved]
    return Planned(select_training(table, training_weights(table, weights), preserve, quiet=True), plan)


def cells_of(table: Table, columns: Columns, plan: Plan, flatten: bool = True) -> Cells:
    """A marked table's varying markers and its covariates, as a batch of one."""
    n, parts = len(table.values), row_blocks(table.values.shape, CPU)
    lower, upper = np.empty((n, len(columns.kept))), np.empty((n, len(columns.kept)))

    def fill(rows: slice) -> bool:
        """Whether all of its cells are measured. Then `upper` is left untouched, and takes no memory."""
        ends = reading.intervals(plan, table.take(rows), flatten)
        lower[rows] = columns.narrow(ends[0])
        if ends[0] is not ends[1]:
            upper[rows] = columns.narrow(ends[1])
        return ends[0] is ends[1]

    measured, low = list(over_blocks(fill, parts, CPU)), torch.from_numpy(lower)[None]
    if all(measured):
        return Cells(Intervals(low, low), covariates_of(table, columns.terms))
    for rows in compress(parts, measured):
        upper[rows] = lower[rows]
    return Cells(Intervals(low, torch.from_numpy(upper)[None]), covariates_of(table, columns.terms))


def covariates_of(table: Table, terms: tuple[Term, ...]) -> torch.Tensor | None:
    absent = np.full(len(table.values), np.nan)
    values = [encoded(term, table.covariates[term.name]) if term.name in table.covariates else absent for term in terms]
    return tensor(np.column_stack(values))[None] if terms else None


def with_shifts(table: Table, columns: Columns, observer: Observer, calibrated: Sequence[torch.Tensor]) -> Table:
    """The table with the effects of the groups whose row of `calibrated`, (1, levels, k) by covariate, is not 0."""
    if not any(marks.any() for marks in calibrated):
        return table
    pairs = zip(observer.effects.coefficients, calibrated, strict=True)
    later = observer.effects._replace(coefficients=tuple(each * marks.any(2, keepdim=True) for each, marks in pairs))
    shifts = later.offset(covariates_of(table, columns.terms))
    assert shifts is not None
    return table._replace(shifts=columns.widen(shifts.mul_(observer.scaling.scale)[0].numpy(), 0))


def roles_of(terms: tuple[Term, ...]) -> tuple[Role, ...]:
    return tuple(Role(len(term.levels or ()), term.preserved) for term in terms)


def prepare_members(
    options: Options,
    roles: tuple[Role, ...],
    cells: Cells,
    weights: np.ndarray,
    device: torch.device,
    tick: Callable[[int], None] = lambda _: None,
) -> Prepared:
    """Learn the observation model of each of B tables, whose rows have these weights (B, n)."""

    def scaled(moments: Scaling) -> Scaling:
        if options.standardize:
            return moments
        if not 1e-100 < (largest := (moments.centre.abs() + moments.scale).max().item()) < 1e100:
            raise InputError(f"The squares of values near {largest:.0e} cannot be computed. Standardise the variables.")
        if not options.takes_cells:  # the published recipe takes the numbers as they come
            return Scaling(torch.zeros_like(moments.centre), torch.ones_like(moments.scale))
        # One unit for all variables keeps their proportions, and the ridge its meaning.
        common = moments.scale.square().mean(2, keepdim=True).sqrt()
        return moments._replace(scale=common.expand_as(moments.scale).contiguous())

    return prepare(cells, tensor(weights[..., None], device), roles, scaled, lambda: tick(0))


def warn_of_other_scale(observer: Observer, table: Table, columns: Columns, plan: Plan) -> None:
    """Name the markers most of whose new cells lie far outside the training range. One or two rows can be extreme."""
    if (n := len(table.values)) < 3:
        return
    cells = observer.read(cells_of(table.take(slice(None, None, -(-n // 100))), columns, plan, flatten=False))
    spread = observer.gaussian.covariance.variances().sqrt()
    lower, upper = (((end - observer.gaussian.mean) / spread)[0].numpy() for end in (cells.lower, cells.upper))
    seen = (np.isfinite(lower) | np.isfinite(upper)).sum(0)
    far = ((lower > FAR_OUTSIDE) | (upper < -FAR_OUTSIDE)).sum(0)
    # Or nearly all are beyond a limit that under a third of the training rows were beyond.
    hidden = ((upper == np.inf) & (lower > 0.5) | (lower == -np.inf) & (upper < -0.5)).sum(0)
    strange = (far >= 3) & (2 * far > seen) | (seen >= 10) & (hidden > 0.95 * seen)
    if len(markers := np.setdiff1d(columns.kept[strange], plan.levels.items().columns)):
        warn(
            f"Most values of {listing(columns.names[j] for j in markers[:20])} lie far outside the "
            "training rows' range. Unless that is a real change, check their units, and whether logs were taken.",
            DataWarning,
        )
