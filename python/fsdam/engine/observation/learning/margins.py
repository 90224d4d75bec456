"""What each marker's own values say: its floor and ceiling, its range and its fences; and then its scale."""

from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.ranks import Ordering
from fsdam.engine.observation.scales import Cells, End, Items, Scales

from .choice import best_shifts, predictions
from .effects import Role

FEW_VALUES = 10  # a marker with no more distinct values, each of them repeated, is discrete
TRIM = 0.015  # of a marker's cells at either end may be typos, and have no say in its limits or its scale
PILE = 4  # cells, at the least, make a floor or a ceiling
FENCE = 0.5  # of the span from the 5% to the 95% quantile, beyond those: 3.3 standard deviations of a normal marker
FEWEST_CELLS = 12  # say too little of a marker's scale or its tails


class Request(NamedTuple):
    """What the user asked for."""

    kinds: tuple[str, ...]  # for each marker "auto", "none", "log" or "ordinal"
    levels: tuple[tuple[float, ...], ...] = ()  # for each ordinal marker, the values that it takes
    roles: tuple[Role, ...] = ()  # of the covariates


class _Sorted(NamedTuple):
    """Each marker's values in increasing order (B, p, n), of which those from `start` to before `stop` count."""

    values: Tensor
    start: Tensor  # (B, p, 1)
    stop: Tensor

    @property
    def size(self) -> Tensor:
        return self.stop - self.start

    def at(self, places: Tensor) -> Tensor:
        return self.values.gather(2, places.minimum(self.stop - 1).clamp_min(0))

    def quantile(self, level: float) -> Tensor:
        """Between two neighbours, so that it is no one participant's value."""
        place = self.start + (level * (self.size - 2).double()).round().long().clamp_min(0)
        return self.at(place) / 2 + self.at(place + 1) / 2

    def trimmed(self) -> tuple[Tensor, Tensor]:
        aside = (TRIM * self.size.double()).ceil().long() * (self.size >= FEWEST_CELLS)
        return self.at(self.start + aside), self.at(self.stop - 1 - aside)

    def places(self, value: Tensor) -> tuple[Tensor, Tensor]:
        """Where the run of cells with this value starts and stops."""
        return torch.searchsorted(self.values, value), torch.searchsorted(self.values, value, right=True)


def learn_scales(cells: Cells, weights: Tensor, request: Request) -> Scales:
    """From rows whose weights (B, n, 1) sum to 1; a row of weight 0 must be all gaps."""
    x = cells.x.mT.contiguous()
    auto, log = (
        torch.tensor([kind == each for each in request.kinds], device=x.device)[:, None] for kind in ("auto", "log")
    )
    screened, sides = auto | log, torch.zeros_like(x[..., :1]) if cells.sides is None else cells.sides.mT
    ordering = Ordering.of(x.nan_to_num(torch.inf))
    stop = (~x.isnan()).sum(2, keepdim=True)
    every = _Sorted(ordering.values, torch.zeros_like(stop), stop)
    distinct = (ordering.values.diff() > 0).sum(2, keepdim=True) + (stop == x.shape[2])

    floor, ceiling, discrete = _ties(every, distinct)
    # A limit that was declared says more than any tie.
    floor = floor.where(~(sides < 0).any(2, keepdim=True), -torch.inf)
    ceiling = ceiling.where(~(sides > 0).any(2, keepdim=True), torch.inf)
    lowest = floor.where(floor.isfinite(), torch.zeros_like(floor).where(every.trimmed()[0] >= 0, -torch.inf))
    highest = ceiling
    floor, ceiling = floor.where(screened & ~discrete, -torch.inf), ceiling.where(screened & ~discrete, torch.inf)
    inner = _Sorted(ordering.values, every.places(floor)[1], every.places(ceiling)[0])

    shift = edge = torch.zeros_like(floor)
    if screened.any():
        open_to = auto & ~discrete & (inner.size >= FEWEST_CELLS)
        shift, edge = _logs(x, sides, weights.mT, ordering, inner, open_to, log)
    # Under a plain log, 0 is a floor: less than anything that was measured.
    floor = floor.maximum(torch.zeros_like(floor).where((edge > 0) & (shift == 0), -torch.inf))
    inner = inner._replace(start=every.places(floor)[1])
    low, middle, high = (inner.quantile(level) for level in (0.05, 0.25, 0.95))
    scales = Scales.plain(floor.mT)._replace(
        shift=shift.mT,
        edge=edge.mT,
        floor=_end(floor, inner.at(inner.start), middle),
        ceiling=_end(ceiling, inner.at(inner.stop - 1), low),
        screened=screened.mT.to(x.dtype).expand_as(floor.mT),
    )

    low, high = (scales.apply(end.mT).mT for end in (low, high))
    fenced = screened & (inner.size >= FEWEST_CELLS) & (high > low)
    fences = (
        (low - FENCE * (high - low)).where(fenced, -torch.inf),
        (high + FENCE * (high - low)).where(fenced, torch.inf),
    )
    # A discrete marker keeps to its values, codes such as 99 aside; any other that is never negative, to that.
    least, most = every.at(every.places(fences[0])[0]), every.at(every.places(fences[1])[1] - 1)
    lowest = lowest.where(
        floor.isfinite()
        | (every.places(fences[0].clamp_max(0))[0] == every.places(torch.zeros_like(floor))[0])
        | (lowest != 0),
        -torch.inf,
    )
    discrete = discrete & (distinct > 1)
    return scales._replace(
        lowest=least.where(discrete, lowest).mT,
        highest=most.where(discrete, highest).mT,
        low_fence=fences[0].mT,
        high_fence=fences[1].mT,
        items=_items(cells.x, weights, request) if request.levels else scales.items,
    )


def _ties(every: _Sorted, distinct: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The values at which a marker's cells pile up at either end, or infinities; and whether it is discrete."""
    low, high = every.trimmed()
    (under, floor_stop), (ceiling_start, over) = every.places(low), every.places(high)
    above, below = every.at(floor_stop), every.at(ceiling_start - 1)
    span = every.quantile(0.95) - every.quantile(0.05)

    def piled(tied: Tensor, beyond: Tensor, neighbour: Tensor, gap: Tensor) -> Tensor:
        """More than rounding would give, with next to nothing beyond, and not a rare code such as 9999."""
        start, stop = every.places(neighbour)
        common = tied >= 0.05 * every.size
        return (
            (gap > 0)
            & (tied >= PILE)
            & (tied > 2 * (stop - start))
            & (tied >= 4 * beyond)
            & (common | (gap < 3 * span))
        )

    floor = low.where(piled(floor_stop - under, under, above, above - low), -torch.inf)
    ceiling = high.where(piled(over - ceiling_start, every.stop - over, below, high - below), torch.inf)
    off_floor = every.stop - floor_stop
    return floor, ceiling, (distinct <= FEW_VALUES) & ((off_floor >= 2 * (distinct - 1)) | (off_floor < 2))


def _end(tie: Tensor, limit: Tensor, inside: Tensor) -> End:
    return End(tie.mT, limit.where(tie.isfinite(), tie).mT, (2 * tie - inside).where(tie.isfinite(), tie).mT)


def _logs(
    x: Tensor, sides: Tensor, weights: Tensor, ordering: Ordering, inner: _Sorted, open_to: Tensor, asked: Tensor
) -> tuple[Tensor, Tensor]:
    """The shift and the edge of each marker's log, (B, p, 1); 0 for one that stays as it is."""
    low, high = inner.trimmed()
    origin = low.clamp_max(0)
    unit = inner.quantile(0.5) - origin
    open_to = open_to & (unit > 0)
    shift = torch.full_like(low, torch.nan)
    if open_to.any():
        seen = weights * ~x.isnan()
        levels = ordering.ranks(seen / seen.sum(2, keepdim=True).clamp_min(1e-300))
        scores = torch.special.ndtri(levels.add_(0.5).clamp_(1e-3, 1 - 1e-3)).mul_(seen > 0)
        counted = (x >= low) & (x <= high) & (sides == 0) & open_to
        u = ((x - origin) / unit).where(counted, 1)
        predicted = predictions(scores.mT.contiguous(), weights.mT).mT.contiguous()
        shift = best_shifts(u, predicted, weights * counted, low > 0).where(open_to, torch.nan)
    logged, shifted = asked | ~shift.isnan(), shift > 0
    # A plain log holds far below anything that was measured, to a round number.
    least = inner.at(inner.places(torch.zeros_like(low))[1].maximum(inner.start))
    plain_edge = (1e-3 * least / inner.quantile(0.95).maximum(least)).log2().floor().exp2() * inner.quantile(
        0.95
    ).maximum(least)
    edge = (shift * unit / 2).where(shifted, plain_edge)
    logged = logged & (edge > 0) & edge.isfinite()
    return (shift * unit - origin).where(shifted & logged, 0), edge.where(logged, 0)


def _items(x: Tensor, weights: Tensor, request: Request) -> Items:
    """Cuts at the normal quantiles of the levels' shares, each level with half a row added."""
    columns = torch.tensor([j for j, kind in enumerate(request.kinds) if kind == "ordinal"], device=x.device)
    most = max(map(len, request.levels))
    levels = x.new_tensor([[*each, *each[-1:] * (most - len(each))] for each in request.levels])
    real = torch.nn.functional.pad(levels.diff() > 0, (1, 0), value=True)
    shares = torch.stack([weights.mT @ (x[..., columns] == level).to(x.dtype) for level in levels.T], 3)[:, 0]
    below = ((shares + weights.square().sum(1, keepdim=True) / 2) * real).cumsum(2)
    cuts = torch.special.ndtri(torch.nn.functional.pad(below / below[..., -1:], (1, 0)))
    return Items(columns.repeat(len(x), 1), levels.repeat(len(x), 1, 1), cuts)
