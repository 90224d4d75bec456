"""From training tables to their observation model, and to the rows that a method is trained on."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.runtime import argsort, home, row_blocks
from fsdam.engine.numerics.sample import Sample, Scaling, observe, rescale, spread
from fsdam.engine.observation.conditioning import condition
from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.observer import Observer, Reading, far_cells, unscreened
from fsdam.engine.observation.scales import Cells, Scales
from fsdam.engine.observation.wild import wild_cells

from .em import first_guess, fit_gaussian
from .margins import Request, learn_scales

SEARCH_ROWS = 12_000  # settle a few thousand parameters; longer data is thinned for the Gaussian and the search
SCALE_ROWS = (200, 2000)  # settle a marker's scale; as many as make SCALE_CELLS, within this range
SCALE_CELLS = 2_000_000


class Prepared(NamedTuple):
    """B tables, ready for a method."""

    sample: Sample  # standardised, with each unknown cell at its expectation; gaps and wild cells are not `seen`
    search: Sample  # all of its rows, or SEARCH_ROWS that stand for them
    observer: Observer
    face: Sample  # the same rows at face value, as in `Reading`, on any increasing scale
    cells: Intervals  # of at most SEARCH_ROWS rows that stand for all ...
    weights: Tensor  # ... and their weights
    variances: Tensor  # (B, 1, p): the errors with no component
    tallies: Tensor  # (B, 3, p): the weight of each marker's cells at its lower and its upper limit; its wild cells


def prepare(
    cells: Cells, weights: Tensor, request: Request, scaled: Callable[[Scaling], Scaling], seed: int
) -> Prepared:
    """`cells` may stay on the host, and are not changed. `scaled` turns means and spreads into the scaling to use."""
    weights = weights / weights.sum(1, keepdim=True)
    if not weights.all():
        cells = cells._replace(x=cells.x.where(weights.to(cells.x.device) > 0, torch.nan))
    _, n, p = cells.x.shape
    most = min(max(SCALE_ROWS[0], SCALE_CELLS // p), SCALE_ROWS[1])
    order = _outwards(cells.x, weights) if n > most else None
    some, their_weights = _every_so_often(cells, weights, order, SEARCH_ROWS)
    scales = learn_scales(*_every_so_often(cells, weights, order, most), request)
    observer = _observer(scales, some, their_weights)

    reading = observer.read(some)
    posterior = None if reading.cells.complete else condition(observer.gaussian, reading.cells)
    doubt = None if posterior is None else posterior.solved.doubt(their_weights)
    face: Tensor | None
    if n <= SEARCH_ROWS:
        y, tallies = (
            reading.face.clone() if posterior is None else posterior.mean(),
            _tallies(scales, some, reading, weights),
        )
        seen, face = None if posterior is None else reading.cells.seen(), reading.face
    else:
        y, seen, face, tallies = _read_all(observer, cells, weights)
    sample = Sample(y, None if seen is None or seen.all() else seen, weights, doubt)

    # The first scaling came from some rows' face values. This one is the whole table's, had it been all measured.
    first, moments = observer.scaling, spread(replace(sample, seen=None))
    scaling = scaled(Scaling(first.undo(moments.centre), first.scale * moments.scale))
    change = Scaling(first.apply(scaling.centre), scaling.scale / first.scale)
    sample = rescale(sample, change)
    mean = change.apply(moments.centre)
    variances = replace(sample, seen=None).errors(lambda _: mean)
    return Prepared(
        sample,
        sample.thinned(SEARCH_ROWS, seed),
        Observer(scales, scaling, observer.gaussian.rescaled(*change)),
        sample
        if face is None or posterior is None or not len(posterior.unknowns.bounded)
        else Sample(face.nan_to_num(), sample.seen, weights),
        Intervals(
            lower := change.apply(reading.cells.lower),
            lower if posterior is None else change.apply(reading.cells.upper),
        ),
        their_weights,
        variances if sample.doubt is None else variances + sample.doubt.variances(),
        tallies,
    )


def _outwards(x: Tensor, weights: Tensor) -> Tensor:
    """The rows in an order that is the data's own, whatever the table's order, units and signs."""
    sample = observe(x.clone(), weights)
    scaling = spread(sample)
    return argsort(sample.collect(lambda _, block: block.mask(scaling.apply(block.y)).norm(dim=2)))[..., None]


def _every_so_often(cells: Cells, weights: Tensor, order: Tensor | None, most: int) -> tuple[Cells, Tensor]:
    """At most so many rows, evenly spaced in `order`, on the computing device."""
    n = weights.shape[1]
    if order is not None and n > most:
        rows = order[:, (2 * torch.arange(most, device=order.device) + 1) * n // (2 * most)]
        cells = combine(lambda part: part.take_along_dim(rows.to(part.device), 1), cells)
        weights = weights.take_along_dim(rows, 1)
    return combine(lambda part: part.to(weights.device), cells), weights / weights.sum(1, keepdim=True)


def _observer(scales: Scales, cells: Cells, weights: Tensor) -> Observer:
    """The Gaussian of the cells that are not wild. Those in far tails count as if at their fence."""
    h = scales.apply(scales.censoring(cells).x).clamp(scales.low_fence, scales.high_fence)
    scaling = spread(observe(h, weights))
    reading = unscreened(scales, scaling, cells)
    tamed, far = reading.cells, far_cells(scales, scaling, reading)
    if far is not None and far.any():
        fenced = scaling.apply(h)
        lower = fenced.where(far, tamed.lower)
        tamed = Intervals(lower, lower if tamed.complete else fenced.where(far, tamed.upper))
        if (wild := wild_cells(first_guess(tamed, weights), reading.cells, far)) is not None:
            tamed = tamed.without(wild)
    return Observer(scales, scaling, fit_gaussian(tamed, weights))


def _read_all(observer: Observer, cells: Cells, weights: Tensor) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
    """Block by block: the expected rows, which cells were seen, their face values if any differs, and the tallies."""
    (_, n, p), device, scales = cells.x.shape, weights.device, observer.scales
    y = torch.empty(cells.x.shape, dtype=torch.float64, device=home(cells.x.nbytes, device))
    seen, face, tallies = torch.ones_like(y, dtype=torch.bool), None, weights.new_zeros(len(y), 3, p)
    for rows in row_blocks(n, p // 8, device):
        block = cells.rows(rows, device)
        reading = observer.read(block)
        y[:, rows] = observer.expected(reading.cells)
        if not reading.cells.complete:
            seen[:, rows] = reading.cells.seen()
        if face is None and (reading.sides is not None or scales.items.columns.numel()):
            face = y.clone()
        if face is not None:
            face[:, rows] = reading.face
        tallies += _tallies(scales, block, reading, weights[:, rows])
    return y, seen, face, tallies


def _tallies(scales: Scales, cells: Cells, reading: Reading, weights: Tensor) -> Tensor:
    at_ends = cells.x <= scales.lowest, cells.x >= scales.highest
    if reading.sides is not None:
        at_ends = at_ends[0] | (reading.sides < 0), at_ends[1] | (reading.sides > 0)
    tallies = weights.new_zeros(len(weights), 3, cells.x.shape[2])
    for place, marked in enumerate((*at_ends, reading.wild)):
        if marked is not None and marked.any():
            counted = marked if marked is reading.wild or reading.wild is None else marked & ~reading.wild
            tallies[:, place, None] = (weights if place < 2 else torch.ones_like(weights)).mT @ counted.to(
                weights.dtype
            )
    return tallies
