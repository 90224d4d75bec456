"""A fitted method and its observation model, which together score rows."""

from typing import NamedTuple, Protocol, Self

import torch
from torch import Tensor

from fsdam.engine.observation.conditioning import Posterior
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.engine.observation.intervals import Intervals
from fsdam.engine.observation.observer import Observer

from .networks import Autoencoder

TRUST = 0.8  # in a bend, which was fitted about codes that had seen the cell; beats 1 on real and on linear tables


class Curvature(NamedTuple):
    """y = bend(z) + a Gaussian row, where bend(z) = TRUST (g(z) - z trend): what a decoder adds to a line.

    The Gaussian also spans k companions: preserved covariates, which inform the imputations where a table has them.
    """

    trend: Tensor  # (B, m, p)
    companions: Tensor  # (B, k, 2) integer: which covariate, and which of its levels or -1 for a number
    gaussian: Gaussian  # of p + k variables

    def bend(self, signal: Tensor, codes: Tensor) -> Tensor:
        """In place of the `signal` g(z)."""
        return signal.baddbmm_(codes, self.trend, alpha=-1).mul_(TRUST)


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

    def standard_errors(self, cells: Intervals) -> Tensor:
        """Of the codes."""

    def _replace(self, *, observer: Observer = ..., curvature: Curvature = ...) -> Self: ...


class NetworkScorer(NamedTuple):
    """A `Scorer` that encodes each row's expectation."""

    observer: Observer
    network: Autoencoder
    curvature: Curvature | None = None

    @property
    def n_components(self) -> int:
        return self.network.n_components

    def codes(self, cells: Intervals, m: int | None = None) -> Tensor:
        return where_seen(cells, self.network.first(m or self.n_components).encode(self.observer.expected(cells)))

    def decode(self, codes: Tensor) -> Tensor:
        return self.network.decode(codes)

    def standard_errors(self, cells: Intervals) -> Tensor:
        """What a row's unknown cells leave uncertain: sqrt(a' Cov(y | cells) a), with a the code's gradient."""
        if cells.complete:
            return cells.values.new_zeros(*cells.values.shape[:2], self.n_components)
        posterior = Posterior(self.observer.gaussian, cells)
        gradients = self.network.gradients(posterior.mean()).unbind(2)
        variances = torch.stack([(posterior.solved.times(a) * a).sum(2) for a in gradients], 2)
        return where_seen(cells, variances.clamp_min(0).sqrt())


def where_seen(cells: Intervals, values: Tensor) -> Tensor:
    """`values` (B, n, m), but NaN in a row that has nothing observed."""
    return values if cells.complete else values.where(cells.seen_per_row() > 0, torch.nan)
