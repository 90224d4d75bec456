"""A fitted method and its observation model: rows' scores, and what their unknown cells would have been."""

from typing import NamedTuple, Protocol, Self

import torch
from torch import Tensor

from fsdam.engine.numerics.regression import regress_out
from fsdam.engine.observation.conditioning import Posterior, condition
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.learning.em import fit_gaussian
from fsdam.engine.observation.observer import Observer

from .networks import Autoencoder


class Curvature(NamedTuple):
    """y = bend(z) + a Gaussian row, where bend(z) = g(z) - z trend is what stage m's decoder adds to a line."""

    trend: Tensor  # (B, m, p)
    gaussian: Gaussian

    def bend(self, scorer: "Scorer", codes: Tensor) -> Tensor:
        return scorer.decode(codes).baddbmm_(codes, self.trend, alpha=-1)


class Scorer(Protocol):
    """All that is needed to use a fit on new rows: a named tuple of tensors. Each row is taken by itself."""

    @property
    def observer(self) -> Observer: ...

    @property
    def curvature(self) -> Curvature | None:
        """Replicates go without."""

    @property
    def n_components(self) -> int: ...

    def codes(self, cells: Intervals, m: int | None = None) -> Tensor:
        """Each row's codes, or its first m; NaN where it has nothing observed."""

    def decode(self, codes: Tensor) -> Tensor:
        """The signal on the working scale, from the first j codes."""

    def _replace(self, *, curvature: Curvature) -> Self: ...


class NetworkScorer(NamedTuple):
    """A `Scorer` that encodes each row's expectation."""

    observer: Observer
    network: Autoencoder
    curvature: Curvature | None = None

    @property
    def n_components(self) -> int:
        return len(self.network.stages)

    def codes(self, cells: Intervals, m: int | None = None) -> Tensor:
        return where_seen(cells, self.network.first(m or self.n_components).encode(self.observer.expected(cells)))

    def decode(self, codes: Tensor) -> Tensor:
        return self.network.decode(codes)


def where_seen(cells: Intervals, values: Tensor) -> Tensor:
    """`values` (B, n, m), but NaN in a row that has nothing observed."""
    return values if cells.complete else values.where(cells.seen().any(2, keepdim=True), torch.nan)


def posterior_of(scorer: Scorer, cells: Intervals) -> tuple[Posterior, Tensor]:
    """The posterior of each row less an offset, and that offset: the bend of the curves at the row's codes."""
    curvature = scorer.curvature
    assert curvature is not None
    offset = curvature.bend(scorer, scorer.codes(cells, curvature.trend.shape[1]).nan_to_num(0.0))
    return condition(curvature.gaussian, cells.less(offset)), offset


def fit_curvature(scorer: Scorer, codes: Tensor, cells: Intervals, weights: Tensor) -> Curvature:
    """From training cells and their first m codes."""
    curvature = Curvature(regress_out(scorer.decode(codes), codes, weights)[0][:, 1:], scorer.observer.gaussian)
    gaussian = fit_gaussian(cells.less(curvature.bend(scorer, codes)), weights, curvature.gaussian)
    return curvature._replace(gaussian=gaussian)
