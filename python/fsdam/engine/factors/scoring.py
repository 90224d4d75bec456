"""The joint model with its observation model: how it is fitted to prepared tables, and used on new rows."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.autoencoder.incomplete import linear_remainder, optimism
from fsdam.engine.autoencoder.scoring import Curvature, where_seen
from fsdam.engine.autoencoder.stages import Fit
from fsdam.engine.machine.blocks import row_blocks
from fsdam.engine.numerics.pca import sign_of
from fsdam.engine.numerics.regression import solve
from fsdam.engine.numerics.sample import Sample
from fsdam.engine.numerics.starts import Starts
from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.learning.preparing import Prepared
from fsdam.engine.observation.observer import Observer

from .estimation.method import Evidence, Joint
from .factors import Factors
from .posterior import infer


class FactorScorer(NamedTuple):
    """A `Scorer` whose codes are posterior means."""

    observer: Observer
    factors: Factors
    curvature: Curvature | None = None

    @property
    def n_components(self) -> int:
        return self.factors.axes.shape[2]

    def codes(self, cells: Intervals, m: int | None = None) -> Tensor:
        return where_seen(cells, self.factors.scores(infer(self.factors.markers, cells)[0])[..., :m])

    def decode(self, codes: Tensor) -> Tensor:
        return self.factors.signal(codes)

    def standard_errors(self, cells: Intervals) -> Tensor:
        return where_seen(cells, self.factors.standard_errors(cells, infer(self.factors.markers, cells)[0]))


def fit_factors(
    data: Prepared, method: Joint, m: int, starts: Starts, tick: Callable[[], None], find: bool = False
) -> Fit:
    """Fit m factors, or `find` a number up to m.

    A posterior costs far more than an encoder's code, so of a long table only the rows that were fitted are scored.
    They are the result's `data.sample` and `data.face`.
    """
    data = _fitted_rows(data)
    sample, rows = data.sample, Evidence(data.cells, data.sample.y, data.weights, starts)
    factors, solution = (method.find if find else method.fit)(rows, m, tick)
    (_, n, p), m = sample.y.shape, factors.axes.shape[2]
    blocks = map(data.cells.rows, row_blocks(n, p, data.weights.device))
    codes = torch.cat([factors.scores(infer(factors.markers, block)[0]) for block in blocks], 1)

    def errors(j: int) -> Tensor:
        found = sample.errors(lambda block: factors.signal(codes[:, block, :j]))
        if sample.seen is None:
            return found
        line = _StraightScores.of(factors, j)
        return (found + optimism(sample, linear_remainder(sample, line, line.encode(sample.y)))).clamp_min(0)

    each = torch.cat([data.variances, *(errors(j + 1) for j in range(m))], 1)
    directions = list(sign_of(factors.loadings()).mT.split(1, 1))
    return Fit(data, FactorScorer(data.observer, factors), codes, each, [solution] * m, directions)


def _fitted_rows(data: Prepared) -> Prepared:
    if data.whole:
        return data._replace(sample=data.sample.rows(slice(None)))
    seen = data.cells.seen_if_gaps()
    sample = Sample(data.observer.expected(data.cells), seen, data.weights, data.sample.doubt)
    return data._replace(sample=sample, face=Sample(data.cells.values, sample.seen, data.weights))


class _StraightScores(NamedTuple):
    """The first m scores of complete rows under the straightened model."""

    weights: Tensor  # (B, p, m)

    @classmethod
    def of(cls, factors: Factors, m: int) -> "_StraightScores":
        loadings, noise = factors.markers.straightened()
        information = loadings.mT @ (loadings / noise)
        information.diagonal(dim1=1, dim2=2).add_(1)
        return cls(solve(information, (loadings / noise).mT).mT @ factors.axes[..., :m])

    def encode(self, y: Tensor) -> Tensor:
        return y @ self.weights
