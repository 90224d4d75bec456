"""From training tables to their observation model, and to the rows that a method is trained on."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.machine.kernels import argsort
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.sample import Sample, Scaling, observe, rescale_, spread
from fsdam.engine.observation.conditioning import Posterior
from fsdam.engine.observation.covariates import Effects
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.engine.observation.intervals import Bounds, Intervals
from fsdam.engine.observation.observer import Observer, Reading
from fsdam.engine.observation.scales import Cells, Scales
from fsdam.engine.observation.wild import screen, tamed

from .effects import Design, fit_effects
from .em import first_guess, fit_gaussian
from .filling import fill, fill_in_blocks
from .margins import Request, learn_scales

SEARCH_ROWS = 12_000  # settle a few thousand parameters; longer data is thinned for the Gaussian and the search
REPORTED_ROWS = 100_000  # settle the errors and correlations of a longer table to about 0.003
SCALE_ROWS = (200, 2000)  # settle a marker's scale; as many as make SCALE_CELLS, within this range
SCALE_CELLS = 2_000_000
LONE_ROWS = (4, 0.002)  # rows that are far out throughout are mishaps up to this number or share; more are a subgroup


class Prepared(NamedTuple):
    """B tables, ready for a method."""

    sample: Sample  # standardised, with each unknown cell at its expectation; gaps and wild cells are not `seen`
    search: Sample  # all of its rows, or SEARCH_ROWS that stand for them
    observer: Observer
    face: Sample  # those of `sample.in_report` at face value, as in `Reading`, on any increasing scale
    cells: Intervals  # of at most SEARCH_ROWS rows that stand for all, whose values may be `sample.y` itself ...
    weights: Tensor  # ... their weights ...
    covariates: Tensor | None  # ... and their covariates
    variances: Tensor  # (B, 1, p): the errors with no component
    tallies: Tensor  # (B, 3, p): the weight of each marker's cells at its lower and its upper limit; its wild cells
    aside: Tensor  # (B, n, 1): lone rows that are far out throughout, and in `sample` are 0 with no weight

    @property
    def whole(self) -> bool:
        """Whether `cells` has all the rows of `sample`."""
        return self.cells.values.shape == self.sample.y.shape


def prepare(
    cells: Cells,
    weights: Tensor,
    request: Request,
    scaled: Callable[[Scaling], Scaling],
    tick: Callable[[], None],
    overwrite: bool,
) -> Prepared:
    """`scaled` turns means and spreads into the scaling to use, and `tick` hears that the work goes on.

    `cells` may stay on the host. If the caller has no more use for them, `overwrite` saves a copy of a long table.
    """
    weights = weights / weights.sum(1, keepdim=True)
    if not weights.all():
        cells = cells.without((weights == 0).to(cells.x.device))
    _, n, p = cells.x.shape
    most = min(max(SCALE_ROWS[0], SCALE_CELLS // p), SCALE_ROWS[1])
    order = _outwards(cells.x, weights) if n > most else None
    some, their_weights = _every_so_often(cells, weights, order, SEARCH_ROWS)
    tick()
    scales = learn_scales(*_every_so_often(cells, weights, order, most), request)
    tick()
    observer, reading = _observer(scales, some, their_weights, request)
    tick()

    reported = None
    if order is not None and n > REPORTED_ROWS and len(weights) == 1:
        reported = _spaced(order, REPORTED_ROWS).flatten().sort().values
    if n > SEARCH_ROWS:
        if observer.effects.coefficients:  # every row has something to say of its plate
            observer = _with_all_rows(observer, cells, weights, request)
        filled = fill_in_blocks(observer, cells, weights, reported, overwrite)
    reading = observer.screened(reading.less(observer.effects.offset(some.covariates)))
    intervals = reading.cells
    posterior = None if intervals.complete else Posterior(observer.gaussian, intervals)
    thinned = fill(observer, some, reading, intervals.values if posterior is None else posterior.mean(), their_weights)
    if n <= SEARCH_ROWS:
        filled = thinned
    lone = filled.extreme.sum(1, keepdim=True) <= max(LONE_ROWS[0], LONE_ROWS[1] * n)
    aside, their_weights = filled.extreme & lone, _without(their_weights, thinned.extreme & lone)
    doubt = None if posterior is None else posterior.solved.doubt(their_weights)
    del posterior, reading  # each holds a table
    y = filled.y.masked_fill(aside.to(filled.y.device), 0) if aside.any() else filled.y
    sample = Sample(y, filled.seen, _without(weights, aside), doubt, reported)

    # The first scaling came from some rows' face values. This one is the whole table's, had it been all measured.
    first, moments = observer.scaling, spread(replace(sample, seen=None))
    scaling = scaled(Scaling(first.undo(moments.centre), first.scale * moments.scale))
    change = Scaling(first.apply(scaling.centre), scaling.scale / first.scale)
    sample = rescale_(sample, change)
    shared = n <= SEARCH_ROWS and not aside.any()  # then one table serves both
    intervals = intervals.rescaled_as(sample.y, change) if shared else intervals.rescale_(change)
    mean = change.apply(moments.centre)
    variances = replace(sample, seen=None).errors(lambda _: mean)
    face = Sample(filled.y, filled.seen, weights, None, reported).in_report
    return Prepared(
        sample,
        sample.thinned(SEARCH_ROWS),
        Observer(
            observer.scales, scaling, observer.effects.rescaled(change.scale), observer.gaussian.rescaled(*change)
        ),
        face if filled.face is None else replace(face, y=filled.face),
        intervals,
        their_weights,
        some.covariates,
        variances if sample.doubt is None else variances + sample.doubt.variances(),
        filled.tallies,
        aside,
    )


def _without(weights: Tensor, rows: Tensor) -> Tensor:
    if not rows.any():
        return weights
    weights = weights.masked_fill(rows, 0)
    return weights / weights.sum(1, keepdim=True)


def _outwards(x: Tensor, weights: Tensor) -> Tensor:
    """The rows in an order that is the data's own, whatever the table's order, units and signs."""
    sample = observe(x, weights)
    scaling = spread(sample)
    return argsort(sample.collect(lambda _, block: block.mask(scaling.apply(block.y)).norm(dim=2)))[..., None]


def _spaced(order: Tensor, count: int) -> Tensor:
    return order[:, (2 * torch.arange(count, device=order.device) + 1) * order.shape[1] // (2 * count)]


def _every_so_often(cells: Cells, weights: Tensor, order: Tensor | None, most: int) -> tuple[Cells, Tensor]:
    """At most so many rows, evenly spaced in `order`, on the computing device."""
    n = weights.shape[1]
    if order is not None and n > most:
        rows = _spaced(order, most)
        cells = combine(lambda part: part.take_along_dim(rows.to(part.device), 1), cells)
        weights = weights.take_along_dim(rows, 1)
    return combine(lambda part: part.to(weights.device), cells), weights / weights.sum(1, keepdim=True)


def _observer(scales: Scales, cells: Cells, weights: Tensor, request: Request) -> tuple[Observer, Reading]:
    """The effects and the Gaussian, with far cells at their fences and wild ones as gaps; and the unadjusted cells."""
    cells = scales.censoring(cells)
    intervals, sides, covariates = scales.intervals(cells), cells.sides, cells.covariates
    del cells
    scaling = _tame_scaling(intervals, Bounds(scales.low_fence, scales.high_fence), weights)
    zero = torch.zeros_like(scaling.centre)
    observer = Observer(scales, scaling, Effects.none(zero), Gaussian(zero, zero.mT[..., :0], zero + 1))
    intervals, fences = intervals.rescale_(scaling), observer.fences()
    reading = Reading(intervals, sides)
    if covariates is not None and not request.roles[0].preserved:
        effects = fit_effects(Design(covariates, request.roles, weights), intervals, fences)
        observer, intervals = observer._replace(effects=effects), reading.less(effects.offset(covariates)).cells
    guess = first_guess(tamed(intervals, fences), weights)
    wild = screen(guess, intervals, fences).wild
    robust = tamed(intervals.without(wild) if wild else intervals, fences)
    if wild:
        guess = first_guess(robust, weights)
    return observer._replace(gaussian=guess if robust.complete else fit_gaussian(robust, weights, guess)), reading


def _tame_scaling(cells: Intervals, fences: Bounds, weights: Tensor) -> Scaling:
    """Of the seen cells at face value, with the far ones at their fences."""
    face = Sample(tamed(cells, fences).values, cells.seen_if_gaps(), weights)
    face.mask_(face.y)
    return spread(face)


def _with_all_rows(observer: Observer, cells: Cells, weights: Tensor, request: Request) -> Observer:
    """One more M-step of the effects, on every row."""
    assert cells.covariates is not None
    (_, n, p), device, fences = cells.x.shape, weights.device, observer.fences()
    design = Design(cells.covariates.to(device), request.roles, weights)

    def of_block(rows: slice) -> Tensor:
        reading = observer.read(cells.rows(rows, device))
        assert reading.offset is not None
        return design.sums(fences.nearest(observer.expected(reading.cells)).add_(reading.offset), rows)

    sums = over_blocks(of_block, row_blocks(n, p, device, units=0), device)
    return observer._replace(effects=design.effects(sum(sums, next(sums))))
