"""Between tables and the engine's observation model: what goes in, and the words for what it chose."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.machine.runtime import CPU, tensor
from fsdam.engine.numerics.sample import Scaling
from fsdam.engine.observation.learning.effects import Role
from fsdam.engine.observation.learning.margins import Request
from fsdam.engine.observation.learning.preparing import Prepared, prepare
from fsdam.engine.observation.observer import Observer
from fsdam.engine.observation.scales import Cells, Scales
from fsdam.support.messages import DataWarning, InputError, listing, position, shown, warn, word
from fsdam.tables.covariates import encoded
from fsdam.tables.limits import plausible_ranges, with_codes, with_limits
from fsdam.tables.table import Columns, Table, read, require_numbers
from fsdam.tables.training import Training

from .options import ObservedOptions, Options

MOST_LEVELS = 50
FAR_OUTSIDE = 4.0  # standard deviations of the training rows


def read_table(options: Options, data: Any, like: Columns | None = None, training: bool = True) -> Table:
    """A user's table as these options read it; `like` gives the columns of a fit."""
    if not isinstance(options, ObservedOptions):
        require_numbers(table := read(data, like, options.estimator))
        return table
    adjust, preserve = options.adjust or [], options.preserve or []
    table = read(data, like, options.estimator, adjust + preserve * training, preserve)
    ranges = None if like is None else like.ranges
    if ranges is None:
        kinds = options.transformations(Columns(table.labels, table.names is not None, np.empty(0), table.levels))
        ranges = plausible_ranges(table.values, np.array(kinds) != "none")
    return with_limits(with_codes(table, ranges), options.lower, options.upper)


def cells_of(table: Table, columns: Columns, rows: np.ndarray | slice = slice(None)) -> Cells:
    """A copy of some rows' varying markers and covariates, as a batch of one."""
    table = table.take(rows)
    markers = columns.narrow(table.measurements)
    n, p = markers.shape
    copy = np.empty((n, p))  # in blocks, which is several times faster from a table that is stored by column
    list(over_blocks(lambda block: np.copyto(copy[block], markers[block]), row_blocks(n, p, CPU), CPU))
    cells = Cells(torch.from_numpy(copy)[None])
    if table.sides is not None:
        cells = cells._replace(sides=torch.from_numpy(np.array(columns.narrow(table.sides), order="C"))[None])
    if not columns.terms:
        return cells
    absent = np.full(len(table.values), np.nan)
    values = [
        encoded(term, table.covariates[term.name]) if term.name in table.covariates else absent
        for term in columns.terms
    ]
    return cells._replace(covariates=tensor(np.column_stack(values))[None])


def companions_of(columns: Columns) -> Tensor:
    """As in `Curvature`: each preserved number, and each common level of the preserved groups."""
    preserved = ((place, term) for place, term in enumerate(columns.terms) if term.preserved)
    pairs = [
        (place, level) for place, term in preserved for level in ([-1] if term.levels is None else range(term.common))
    ]
    return torch.from_numpy(np.array(pairs, np.int64).reshape(1, len(pairs), 2))


def request_of(options: Options, training: Training) -> Request:
    """Each varying marker's transformation, if its values allow it."""
    columns, values = training.columns, training.values
    if not isinstance(options, ObservedOptions):
        return Request(("none",) * len(columns.kept))
    asked, levels = options.transformations(columns), []
    for place, j in enumerate(columns.kept.tolist()):
        if asked[j] == "log" and (negative := values[:, place] < 0).any():
            row = training.positions[negative.argmax()]
            raise InputError(
                f"{word('transformation')} asks for the log of {shown(columns.names[j])}, which has negative "
                f'values: {training.table.values[row, j]:g} in row {position(row)}. "auto" can give it a shifted log.'
            )
        if asked[j] == "ordinal":
            levels.append(_levels(values[:, place], columns, j))
    roles = tuple(Role(len(term.levels or ()), term.preserved) for term in columns.terms)
    return Request(tuple(asked[j] for j in columns.kept), tuple(levels), roles)


def _levels(values: np.ndarray, columns: Columns, j: int) -> tuple[float, ...]:
    found = np.arange(1.0, len(columns.levels[j]) + 1) if j in columns.levels else np.unique(values[~np.isnan(values)])
    if len(found) > MOST_LEVELS:
        raise InputError(
            f"{shown(columns.names[j])} is ordinal with {len(found):,} levels, and the limit is {MOST_LEVELS}. "
            "Give it as numbers."
        )
    return tuple(found.tolist())


def prepare_members(
    options: Options,
    request: Request,
    cells: Cells,
    weights: np.ndarray,
    device: torch.device,
    tick: Callable[[int], None] = lambda _: None,
    overwrite: bool = False,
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

    return prepare(cells, tensor(weights[..., None], device), request, scaled, lambda: tick(0), overwrite)


def scale_names(scales: Scales, columns: Columns) -> list[str]:
    """Each marker's scale as a paper would give it."""
    names, kept = ["none"] * len(columns.names), columns.kept
    for j, shift, edge in zip(kept, scales.shift.flatten().tolist(), scales.edge.flatten().tolist(), strict=True):
        if edge > 0:
            names[j] = f"log(x + {float(f'{shift:.3g}'):g})" if shift else "log"
    for j in kept[scales.items.columns[0].numpy()]:
        names[j] = "ordinal"
    return names


def warn_of_other_scale(observer: Observer, table: Table, columns: Columns) -> None:
    """Name the markers most of whose new cells lie far outside the training range. One or two rows can be extreme."""
    if (n := len(table.values)) < 3:
        return
    reading = observer.unscreened(cells_of(table, columns, slice(None, None, -(-n // 100))))
    z = (reading.face() - observer.gaussian.mean) / observer.gaussian.variances().sqrt()
    far, seen = (z.abs() > FAR_OUTSIDE).sum(1)[0], (~z.isnan()).sum(1)[0]
    strange = (far >= 3) & (2 * far > seen)
    if reading.sides is not None:  # nearly all beyond a limit that under a third of the training rows were beyond
        strange |= (seen >= 10) & ((z * reading.sides > 0.5).sum(1)[0] > 0.95 * seen)
    if strange.any():
        names = listing(columns.names[j] for j in columns.kept[strange.numpy()][:20])
        warn(
            f"Most values of {names} lie far outside the "
            "training rows' range. Unless that is a real change, check their units, and whether logs were taken.",
            DataWarning,
        )
