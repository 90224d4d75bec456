"""A fitted autoencoder and its observation model: rows' scores, and what their unknown cells would have been."""

from typing import NamedTuple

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

    def bend(self, network: Autoencoder, y: Tensor) -> Tensor:
        codes = network.first(self.trend.shape[1]).encode(y)
        return network.decode(codes).baddbmm_(codes, self.trend, alpha=-1)


class Scorer(NamedTuple):
    """All that is needed to use a fit on new rows. Each row is taken by itself."""

    observer: Observer
    network: Autoencoder
    curvature: Curvature | None = None  # replicates go without

    @property
    def n_components(self) -> int:
        return len(self.network.stages)

    def codes(self, cells: Intervals) -> Tensor:
        """The codes of each row's expectation; NaN where it has nothing observed."""
        codes = self.network.encode(self.observer.expected(cells))
        return codes if cells.complete else codes.where(cells.seen().any(2, keepdim=True), torch.nan)

    def decode(self, codes: Tensor) -> Tensor:
        """The signal on the working scale, from the first j codes."""
        return self.network.decode(codes)

    def posterior(self, cells: Intervals) -> tuple[Posterior, Tensor]:
        """The posterior of each row less an offset, and that offset: the bend of the curves at the row's codes."""
        assert self.curvature is not None
        offset = self.curvature.bend(self.network, self.observer.expected(cells))
        return condition(self.curvature.gaussian, cells.less(offset)), offset


def fit_curvature(scorer: Scorer, m: int, cells: Intervals, weights: Tensor) -> Curvature:
    """For the decoder of stage m, from training cells."""
    network, y = scorer.network.first(m), scorer.observer.expected(cells)
    codes = network.encode(y)
    curvature = Curvature(regress_out(network.decode(codes), codes, weights)[0][:, 1:], scorer.observer.gaussian)
    return curvature._replace(
        gaussian=fit_gaussian(cells.less(curvature.bend(network, y)), weights, curvature.gaussian)
    )
