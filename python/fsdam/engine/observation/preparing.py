"""From training tables to their observation model, and to the complete rows that a method is trained on."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.gaussian.effects import Design, Role
from fsdam.engine.gaussian.em import EStep, fit_gaussian
from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.gaussian.posterior import expected
from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.machine.runtime import empty, home
from fsdam.engine.numerics.sample import Sample, Sampler, Scaling, Subsample, rescale_, spread
from fsdam.engine.numerics.solvers import TINY
from fsdam.engine.numerics.truncated import truncated_normal

from .observer import Cells, Observer

SEARCH_ROWS = 12_000  # settle a few thousand parameters
REPORTED_ROWS = 100_000  # settle errors and correlations to about 0.003


class Prepared(NamedTuple):
    """B tables, ready for a method."""

    observer: Observer
    sample: Sample  # all rows, with each unknown cell at its expectation
    searched: Subsample  # at most SEARCH_ROWS that stand for them, from which the parameters are learnt
    search: Sample  # those rows
    cells: Intervals  # of the search's rows, as the observer reads them
    given: Cells  # all rows, as they came
    sampler: Sampler
    variances: Tensor  # (B, 1, p): the errors with no component
    stop: Tensor  # (B, 1, 1): why EM ended

    @property
    def whole(self) -> bool:
        """Whether the search has all the rows."""
        return self.searched.rows is None


def prepare(
    cells: Cells,
    weights: Tensor,
    roles: tuple[Role, ...],
    scaled: Callable[[Scaling], Scaling],
    tick: Callable[[], None],
) -> Prepared:
    """`scaled` turns means and spreads into the scaling to use. `cells` may stay on the host."""
    weights = weights / weights.sum(1, keepdim=True)

    # 1. A rough scaling, from the cells as they were recorded, and the rows that stand for a long table.
    recorded = cells.intervals.recorded(weights)
    rough = spread(recorded)
    sampler = _sampler(recorded, rough)
    some, reported = sampler.draw(SEARCH_ROWS), sampler.draw(REPORTED_ROWS)
    few = cells.take(some)
    del recorded
    if not few.intervals.complete:
        rough = _uncensored(rough, few.intervals, some.weights)

    # 2. The Gaussian and the covariates' effects, by EM.
    intervals = few.intervals.rescaled(rough)
    design = None if few.covariates is None else Design(few.covariates, roles, some.weights)
    gaussian, effects, stop = fit_gaussian(intervals, some.weights, design, tick=tick)
    observer = Observer(rough, effects, gaussian)
    if design is not None and some.rows is not None:
        observer = _with_every_row(observer, cells, weights)
    tick()

    # 3. Each unknown cell at its expectation.
    intervals = intervals.less(observer.effects.offset(few.covariates))
    y, conditional = EStep(intervals, some.weights).expect_(gaussian, last=True)
    sample = search = Sample(y, intervals.seen, some.weights, conditional)
    if some.rows is not None:
        sample = Sample(*_expected_rows(observer, cells), weights, conditional, reported)

    # 4. The scaling that the table would have, had every cell been measured.
    moments = spread(replace(sample, seen=None))
    scaling = scaled(Scaling(rough.undo(moments.centre), rough.scale * moments.scale))
    change = Scaling(rough.apply(scaling.centre), scaling.scale / rough.scale)
    sample = rescale_(sample, change)
    search = sample if some.rows is None else rescale_(search, change)
    variances = replace(sample, seen=None).errors(lambda _: change.apply(moments.centre), weights)
    return Prepared(
        Observer(scaling, observer.effects.rescaled(change.scale), gaussian.rescaled(change)),
        sample,
        some,
        search,
        Intervals(search.y, search.y) if intervals.complete else intervals.map(change.apply_),
        cells,
        sampler,
        variances if sample.conditional is None else variances + sample.conditional.variances(),
        stop,
    )


def _uncensored(recorded: Scaling, cells: Intervals, weights: Tensor) -> Scaling:
    """The moments of normal markers that would have the `recorded` ones with their censored cells at the limits.

    EM would crawl to those from the recorded moments. An ordinal marker is standard normal.
    """
    bounded, seen = cells.bounded, cells.coverage(weights).clamp_min(TINY)
    low, high = (
        cells.weight_of(bounded, weights, end.isinf()).div_(seen).clamp(0, 0.999)
        for end in (bounded.lower, bounded.upper)
    )
    a, b = torch.special.ndtri(low).clamp_min(-9), -torch.special.ndtri(high).clamp_min(-9)
    inside, share = truncated_normal(torch.zeros_like(a), torch.ones_like(a), a, b), (1 - low - high).clamp_min(0)
    mean = low * a + high * b + share * inside.mean
    variance = low * a**2 + high * b**2 + share * (inside.variance + inside.mean**2) - mean**2
    scale = (recorded.scale / variance.clamp_min(1e-4).sqrt()).masked_fill(cells.ordinal, 1)
    return Scaling(recorded.centre - scale * mean.masked_fill(cells.ordinal, 0), scale)


def _sampler(recorded: Sample, scaling: Scaling) -> Sampler:
    """A cell adds to its row's distance in inverse proportion to its marker's coverage, so rare assays are drawn."""

    def squares(_: slice, block: Sample) -> Tensor:
        return block.mask_(scaling.apply(block.y).square_()) @ (1 / recorded.coverage.clamp_min(TINY)).mT

    return Sampler(recorded.collect(squares), recorded.weights)


def _expected_rows(observer: Observer, cells: Cells) -> tuple[Tensor, Tensor | None]:
    """Of a long table, and which of its cells are seen. They stay on the host if the device has no room."""
    shape, device = cells.intervals.shape, observer.scaling.centre.device
    y = empty(shape, home(8 * shape.numel(), device))
    seen = torch.ones_like(y, dtype=torch.bool)

    def fill(rows: slice) -> bool:
        block = observer.read(cells.rows(rows, device))
        y[:, rows] = expected(observer.gaussian, block)
        if block.seen is not None:
            seen[:, rows] = block.seen
        return block.seen is not None

    gaps = list(over_blocks(fill, row_blocks(shape, device), device))
    return y, seen if any(gaps) else None


def _with_every_row(observer: Observer, cells: Cells, weights: Tensor) -> Observer:
    """One more M-step of the effects on all of a long table, since every row has something to say of its plate."""
    assert cells.covariates is not None
    design = Design(cells.covariates.to(weights.device), observer.effects.roles, weights)

    def sums(rows: slice) -> Tensor:
        block = cells.rows(rows, weights.device)
        gaussian = observer.gaussian.shifted(observer.effects.offset(block.covariates))
        return design.sums(expected(gaussian, block.intervals.rescaled(observer.scaling)), rows)

    parts = over_blocks(sums, row_blocks(cells.intervals.shape, weights.device), weights.device)
    return observer._replace(effects=design.effects(sum(parts, next(parts))))


def as_recorded(data: Prepared, some: Subsample, discrete: Tensor) -> Sample:
    """Some rows' cells, in the order that their rank correlations take.

    Measured cells are adjusted. Censored and ordinal cells, and those of `discrete` markers (p,), are not: the
    slightest effect would break their ties.
    """
    cells = data.given.take(some)
    recorded = cells.intervals.recorded(some.weights)
    if (offset := data.observer.effects.offset(cells.covariates)) is None:
        return recorded
    adjusted = (cells.intervals.lower == cells.intervals.upper) & ~discrete.to(offset.device)
    return replace(recorded, y=recorded.y - offset * data.observer.scaling.scale * adjusted)
