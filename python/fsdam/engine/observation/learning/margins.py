"""Each marker's `Scales` from training rows: its floor and ceiling, its log, its fences and its range."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.machine.blocks import by_variables
from fsdam.engine.numerics.ranks import Ordering
from fsdam.engine.numerics.sample import TINY
from fsdam.engine.observation.constants import FENCE, FEWEST_CELLS, TRIM, UNSURE
from fsdam.engine.observation.scales import Cells, End, Items, Scales

from .choice import best_shifts, predictions
from .effects import Role
from .sorted import Sorted


class Request(NamedTuple):
    """What the user asked for."""

    kinds: tuple[str, ...]  # for each marker "auto", "none", "log" or "ordinal"
    levels: tuple[tuple[float, ...], ...] = ()  # for each ordinal marker, the values that it takes
    roles: tuple[Role, ...] = ()  # of the covariates


def learn_scales(cells: Cells, weights: Tensor, request: Request) -> Scales:
    """From rows whose weights (B, n, 1) sum to 1; a row of weight 0 must be all gaps. Series here are (B, p, n)."""
    x = cells.x.mT.contiguous()
    sides = torch.zeros_like(x[..., :1]) if cells.sides is None else cells.sides.mT
    auto, log = (
        torch.tensor([kind == each for each in request.kinds], device=x.device)[:, None] for kind in ("auto", "log")
    )
    values, zero = Sorted.of(x), torch.zeros_like(x[..., :1])
    screened, discrete = auto | log, values.discrete()

    # A limit that was declared says more than any tie.
    low_pile, high_pile = values.piles()
    low_pile = low_pile.masked_fill((sides < 0).any(2, keepdim=True), -torch.inf)
    high_pile = high_pile.masked_fill((sides > 0).any(2, keepdim=True), torch.inf)
    floor, ceiling = low_pile.where(screened & ~discrete, -torch.inf), high_pile.where(screened & ~discrete, torch.inf)
    inner = values.between(floor, ceiling)

    shift = torch.full_like(zero, torch.nan)
    if (open_to := auto & ~discrete & (inner.size >= FEWEST_CELLS)).any():
        shift = _chosen_shifts(x, (sides == 0) & open_to, weights.mT, inner)
    shift, edge = _logs(shift.masked_fill(log, 0), inner)
    # Under a plain log, 0 is a floor: less than anything that was measured.
    floor = floor.maximum(zero.where((edge > 0) & (shift == 0), -torch.inf))
    inner = values.between(floor, ceiling)
    low, lowish, high = inner.quantiles(0.05, 0.25, 0.95)
    scales = Scales.plain(zero.mT)._replace(
        shift=shift.mT,
        edge=edge.mT,
        floor=_end(floor, inner.least(), lowish),
        ceiling=_end(ceiling, inner.most(), low),
        screened=(zero + screened).mT,
    )

    low, high = scales.continuous(torch.cat([low, high], 2).mT).mT.split(1, 2)
    reach = (FENCE * (1 + (UNSURE / inner.size.double()).square()) * (high - low)).where(
        screened & (inner.size >= FEWEST_CELLS) & (high > low), torch.inf
    )
    low_fence, high_fence = (
        (low - reach).nan_to_num(-torch.inf, neginf=-torch.inf),
        (high + reach).nan_to_num(torch.inf, torch.inf),
    )
    # Codes such as -999 aside, a discrete marker keeps to its values, and any other to its piles or its sign.
    ordinary = values.between(low_fence.where(edge == 0, -torch.inf), high_fence.where(edge == 0, torch.inf))
    never_negative = ordinary.least().where(edge == 0, values.trimmed()[0]) >= 0
    return scales._replace(
        lowest=ordinary.least().where(discrete, low_pile.maximum(zero.where(never_negative, -torch.inf))).mT,
        highest=ordinary.most().where(discrete, high_pile).mT,
        low_fence=low_fence.mT,
        high_fence=high_fence.mT,
        items=_items(cells.x, weights, request) if request.levels else scales.items,
    )


def _end(tie: Tensor, limit: Tensor, inside: Tensor) -> End:
    """Its reach is as far beyond the tie as `inside` is within it."""
    return End(tie.mT, limit.where(tie.isfinite(), tie).mT, (2 * tie - inside).where(tie.isfinite(), tie).mT)


def _chosen_shifts(x: Tensor, measured: Tensor, weights: Tensor, inner: Sorted) -> Tensor:
    """The c of each marker's best log(x + c); NaN if it is best as it is, or none of its cells is `measured`."""
    low, high = inner.trimmed()
    origin = low.clamp_max(0)
    unit = inner.quantiles(0.5)[0] - origin
    predicted = predictions(by_variables(partial(_normal_scores, weights), [x], dim=1).mT, weights.mT).mT.contiguous()
    counted = measured & (x >= low) & (x <= high) & (unit > 0)
    u = (x - origin).div_(unit).masked_fill_(~counted, 1)
    return best_shifts(u, predicted, weights * counted, low > 0) * unit - origin


def _normal_scores(weights: Tensor, x: Tensor) -> Tensor:
    """0 in a gap."""
    seen = weights * ~x.isnan()
    levels = Ordering.of(x.nan_to_num(torch.inf)).ranks(seen / seen.sum(2, keepdim=True).clamp_min(TINY))
    return torch.special.ndtri(levels.add_(0.5).clamp_(1e-3, 1 - 1e-3)).mul_(seen > 0)


def _logs(shift: Tensor, inner: Sorted) -> tuple[Tensor, Tensor]:
    """The shift and the edge of each log, and 0 for both where `shift` is NaN or nothing is positive."""
    positive = inner.between(-shift.nan_to_num(), torch.full_like(shift, torch.inf))
    # A plain log holds to a thousandth of the least value, roundly so as not to give that away; a shifted one less far.
    typical = positive.quantiles(0.5)[0]
    plain = (1e-3 * positive.least() / typical).log2().floor().exp2() * typical
    edge = plain.where(shift == 0, (inner.quantiles(TRIM + 0.005)[0].clamp_max(0) + shift) / 2)
    logged = (edge > 0) & (positive.size > 0)
    return shift.where(logged, 0), edge.where(logged, 0)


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
