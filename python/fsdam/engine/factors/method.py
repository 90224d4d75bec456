"""Fitting the joint model: from its start to its rotation, and how many factors it takes when none is given."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.blocks import over_blocks, row_blocks
from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.lowrank import LowRank, sign_of
from fsdam.engine.numerics.nested import combine
from fsdam.engine.numerics.regression import NEGLIGIBLE, regression
from fsdam.engine.numerics.solvers import Solution
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.numerics.truncated import truncated_normal
from fsdam.engine.observation.method import Fit, Goal, Remark
from fsdam.engine.observation.preparing import Prepared

from .ascent import ascend
from .dependence import dependent_sets
from .markers import Links, Markers
from .objective import Objective, Point
from .parameters import POOLING, Parameters
from .posterior import SETTLED
from .priors import moments
from .rotation import pattern, rotate
from .scoring import FactorScorer
from .start import linear_start

MOST_FOUND = 30
NOISE_CELLS = 100_000  # settle the eigenvalues of noise
LEAST_SHARED = 0.15  # in squared loadings; a spare factor has under 0.05 with 300 rows of 12 markers
SALIENT = 0.5  # a loading


class Climbed(NamedTuple):
    """Unrotated factors."""

    markers: Markers
    links: Links
    solution: Solution  # whose loss is minus the objective for each cell


@dataclass(frozen=True)
class Joint:
    linked: tuple[bool, ...] = ()  # for each marker, whether its link may bend
    rotation: str = "varimax"
    flexibility: tuple[float, float] = (1.0, 1.0)
    max_iter: int = 1000
    tol: float = 1e-4

    def fit(self, data: Prepared, goal: Goal, starts: Starts, tick: Callable[[int], None]) -> Fit:
        """A posterior costs far more than an encoder's score, so of a long table only the search's rows are scored."""

        @cache
        def with_so_many(m: int) -> Climbed:
            objective, point, solution = self.climb(data, m, starts, lambda: tick(0))
            markers, links = objective.fitted(point.numbers)
            # The curves' prior gains when z is stretched, and with many markers that outweighs z's own prior.
            q = combine(lambda *parts: torch.cat(parts, 1), *point.marginals)
            return Climbed(markers.standardised(*moments(q, data.search.weights)), links, solution)

        climbed = with_so_many(goal.most if goal.given else _number_of_factors(data, goal.most, with_so_many))
        return finished(data, climbed, rotate(climbed.markers, self.rotation, resolution(data)))

    def climb(
        self, data: Prepared, m: int, starts: Starts, tick: Callable[[], None]
    ) -> tuple[Objective, Point, Solution]:
        search, p = data.search, len(self.linked)
        parameters = Parameters.of(
            data.cells, search.weights, m, self.flexibility, search.weights.new_tensor(self.linked)[:, None]
        )
        covariance = search.covariance()
        covariance = covariance._replace(loadings=starts.reweighted(covariance.loadings.mT, ()).mT)
        numbers = parameters.straight(*linear_start(covariance, m, POOLING / search.size)).flatten(1)[:, None]
        objective = Objective(parameters)
        point, solution = ascend(
            objective, objective.at(numbers, objective.first_sites(numbers)), self.max_iter, self.tol * p, tick
        )
        return objective, point, solution._replace(history=solution.history / p, loss=solution.loss / p)


def finished(data: Prepared, climbed: Climbed, axes: Tensor) -> Fit:
    """The fit whose factors are z @ axes. A factor's share of a marker is its loading times their correlation."""
    # Laid out as a loaded model is, so that both round alike.
    parts = combine(lambda part: part.clone(memory_format=torch.contiguous_format), (*climbed[:2], axes))
    scorer = FactorScorer(data.observer, *parts, data.search.size, torch.full_like(data.search.size, SETTLED))
    (members, n, p), m = data.cells.shape, axes.shape[2]
    blocks = row_blocks((n, p), axes.device)
    scores = torch.cat(list(over_blocks(lambda rows: scorer.scores(data.cells.rows(rows)), blocks, axes.device)), 1)
    loadings, _, correlations = scorer.structure()
    shares = (loadings * (loadings @ correlations)).mT
    shares = shares * (shares.sum(2, keepdim=True) > 0)  # of correlated factors, one that adds nothing can have less
    errors = data.variances * (1 - torch.nn.functional.pad(shares.cumsum(1), (0, 0, 1, 0)))
    directions = list(sign_of(loadings).mT.split(1, 1))
    remarks = _remarks(data, scorer, scores.nan_to_num(0.0)) if members == 1 else []
    return Fit(data, scorer, scores.nan_to_num(0.0), errors, [climbed.solution] * m, directions, remarks=remarks)


def _remarks(data: Prepared, scorer: FactorScorer, scores: Tensor) -> list[Remark]:
    search, m, remarks = data.search, scorer.n_components, []
    if m > (most := identified(search.y.shape[2])):
        remarks.append(Remark("unidentified", most))
    elif (shared := _shared(scorer.markers, scorer.axes)) < m:
        weakest = _common(scorer.markers, scorer.axes)[0].argsort()[: m - shared]
        remarks.append(Remark("unshared", shared, components=tuple(weakest.tolist())))
    # Two curves that bend alike would pass for shared noise, so the bends are taken out.
    signal = scorer.signal(scores)
    bends = signal - scores @ regression(signal, scores, search.weights)[:, 1:]
    linked = LowRank.of_table(scorer.links.at(search.y)[0] - bends, search.weights, search.conditional)
    if sets := dependent_sets(linked, scorer.markers.uniquenesses(), search.size.item(), m):
        remarks.append(Remark("dependent", markers=tuple(sets)))
    return remarks


def resolution(data: Prepared) -> Tensor:
    """The share of each marker's variance that a cell resolves, gaps aside, (B, p, 1); 1 if all are measured.

    The direction of a marker that is mostly censored is ill determined, and should not decide a rotation.
    """
    cells, bounded, weights = data.cells, data.cells.bounded, data.search.weights
    left = truncated_normal(weights.new_zeros(()), weights.new_ones(()), bounded.lower, bounded.upper).variance
    return (1 - cells.weight_of(bounded, weights, left) / cells.coverage(weights).clamp_min(NEGLIGIBLE)).mT


def _number_of_factors(data: Prepared, most: int, with_so_many: Callable[[int], Climbed]) -> int:
    """For one member, from 1 to `most`.

    Parallel analysis gives the first number. It takes the bends of the curves for factors, so factors are dropped
    while that lowers the BIC, or while one is not shared. It misses factors that are strongly correlated, so others
    are added while that lowers the BIC and all are major. On real panels the BIC alone adds many minor ones.

    The BIC charges a factor for every marker's loading, which a small assay beside a large one cannot pay. So factors
    also stand if three markers have salient loadings on their weakest axis. A rotation's axes would not do: it can
    split a large factor into several that each have salient markers.
    """
    p, n = data.search.y.shape[2], data.search.size.item()

    @cache
    def varimax(m: int) -> Tensor:
        return rotate(with_so_many(m).markers, "varimax", resolution(data))

    def bic(m: int) -> float:
        return 2 * n * p * with_so_many(m).solution.loss.item() + (p * m - m * (m - 1) / 2) * math.log(n)

    def earns_its_place(m: int) -> bool:
        loadings = with_so_many(m).markers.loadings()[0]
        weakest = loadings @ torch.linalg.eigh(loadings.T @ loadings)[1][:, 0]
        salient = (weakest.abs() > max(SALIENT, 4 / math.sqrt(n))).sum()
        return _shared(with_so_many(m).markers, varimax(m)) == m and bool(salient >= 3 or bic(m) < bic(m - 1))

    most = max(1, min(most, identified(p), MOST_FOUND))
    m = first = max(1, parallel_analysis(data.search.covariance(), round(n), most))
    while m > 1 and not earns_its_place(m):
        m -= 1
    # A major factor explains a whole marker's variance, besides that of its strongest marker.
    while (
        first <= m < most and earns_its_place(m + 1) and _common(with_so_many(m + 1).markers, varimax(m + 1)).min() > 1
    ):
        m += 1
    return m


def _common(markers: Markers, axes: Tensor) -> Tensor:
    """Each factor's sum of squared loadings, without its strongest marker's, (B, m)."""
    squares = pattern(markers.loadings(), axes).square()
    return squares.sum(1) - squares.amax(1)


def _shared(markers: Markers, axes: Tensor) -> int:
    """How many of one member's factors two or more markers share.

    A rotation can split one factor into two that are nearly the same, so the loadings' own axes must pass too.
    """
    spans = torch.linalg.svdvals(markers.loadings()).square()
    return int(min((_common(markers, axes) > LEAST_SHARED).sum(), (spans > LEAST_SHARED).sum()))


def parallel_analysis(covariance: LowRank, n: int, most: int) -> int:
    """How many leading eigenvalues, up to `most`, pass their means in tables of pure noise (Horn 1965)."""
    n, p = max(2, n), covariance.diagonal.shape[2]
    tables = min(20, math.ceil(NOISE_CELLS / (n * p)))
    noise = tensor(np.random.default_rng(0).standard_normal((tables, n, p)), covariance.diagonal.device)
    noise -= noise.mean(1, keepdim=True)
    found, by_chance = (
        each.principal_axes(most + 5)[..., :most].square().sum(1).mean(0)
        for each in (covariance, LowRank.of_rows(noise / noise.norm(dim=1, keepdim=True)))
    )
    return int((found > by_chance).cumprod(0).sum())


def identified(p: int) -> int:
    """The most factors that the correlations of p markers determine: (p - m)^2 >= p + m (Ledermann's bound)."""
    return math.floor((2 * p + 1 - math.sqrt(8 * p + 1)) / 2)
