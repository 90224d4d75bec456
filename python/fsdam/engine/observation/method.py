"""What every method is to the layers above it: a way to fit prepared tables, and a fitted way to score rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.gaussian.intervals import Intervals
from fsdam.engine.machine.runtime import tensor
from fsdam.engine.numerics.ranks import Ordering, Quantiles, order_scores
from fsdam.engine.numerics.sample import Sample, Subsample
from fsdam.engine.numerics.solvers import Solution
from fsdam.engine.numerics.starts import Starts

from .observer import Observer
from .preparing import Prepared

# Quantiles of a score, on which fits can be compared; symmetric, so a reversed curve is on them too.
LEVELS = np.concatenate([[0.01], np.linspace(0.025, 0.975, 39), [0.99]])


class Structure(NamedTuple):
    """What a factor analysis says of the markers."""

    loadings: Tensor  # (B, p, m)
    uniquenesses: Tensor  # (B, p, 1)
    correlations: Tensor  # (B, m, m), of the factors


class Scorer(Protocol):
    """A fitted method: a named tuple of tensors. It takes each row by itself, as its observer reads it.

    Its model of a cell is link(y) = signal(scores) + noise. The link is increasing, and an autoencoder's is y itself.
    """

    @property
    def observer(self) -> Observer: ...

    @property
    def n_components(self) -> int: ...

    def scores(self, cells: Intervals, m: int | None = None) -> Tensor:
        """Each row's scores, or its first m; NaN where it has nothing observed."""

    def standard_errors(self, cells: Intervals) -> Tensor:
        """Of the scores."""

    def signal(self, scores: Tensor) -> Tensor:
        """From the first j scores, (B, n, p)."""

    def variances(self) -> Tensor:
        """Of link(y) under the model, (B, 1, p): about 1, but a yes-or-no item leaves its own scale open."""

    def link(self, cells: Intervals) -> Intervals: ...

    def unlink(self, signal: Tensor) -> Tensor: ...

    def predict_gaps(self, sample: Sample, scores: Tensor, errors: Tensor) -> Tensor:
        """Every cell from its row's seen ones, through these `scores` alone, whose training `errors` are (B, 1, p)."""

    def structure(self) -> Structure | None:
        """None for an autoencoder."""

    def _replace(self, *, observer: Observer) -> Self: ...


def decode(scorer: Scorer, scores: Tensor) -> Tensor:
    """Rows on the working scale from their first j scores, at the average of the covariates."""
    return scorer.observer.undo(scorer.unlink(scorer.signal(scores)))


def curves(scorer: Scorer, quantiles: Quantiles) -> tuple[Tensor, Tensor]:
    """The scores at LEVELS, (B, m, levels), and the markers there on the working scale, (B, m, levels, p).

    A component's curves hold the earlier scores at their medians.
    """
    scores = quantiles.at(tensor(LEVELS, quantiles.scores.device))
    medians = scores[:, None, :, len(LEVELS) // 2].expand(-1, len(LEVELS), -1)
    paths = [torch.cat([medians[..., :j], scores[:, j, :, None]], 2) for j in range(scores.shape[1])]
    return scores, torch.stack([decode(scorer, path) for path in paths], 1)


def where_seen(cells: Intervals, values: Tensor) -> Tensor:
    """`values` (B, n, m), but NaN in a row that has nothing observed."""
    return values if cells.seen is None else values.where(cells.seen_per_row() > 0, torch.nan)


@dataclass
class Fit:
    """B fitted models."""

    data: Prepared
    scorer: Scorer
    scores: Tensor  # (B, n, m), of all rows; or, if a score is costly, of those of `data.search` alone
    errors: Tensor  # (B, m + 1, p): each variable's with 0 ... m components, had every cell been measured
    solutions: list[Solution] = field(default_factory=list)
    directions: list[Tensor] = field(default_factory=list)
    ties: list[Tensor] = field(default_factory=list)
    falling: Tensor | None = None  # (B, m): the share of negative slopes, where monotonicity is only a penalty
    remarks: list[Remark] = field(default_factory=list)

    @property
    def mse(self) -> Tensor:
        """(B, m + 1)."""
        return self.errors.mean(2)

    @property
    def scored_all(self) -> bool:
        return self.scores.shape[1] == self.data.sample.y.shape[1]

    def search_scores(self) -> Tensor:
        return self.data.searched.take(self.scores) if self.scored_all else self.scores

    def reported(self) -> tuple[Subsample, Ordering]:
        """The rows from which correlations and quantiles are reported, and their scores."""
        rows = self.data.sample.reported
        if rows is None or not self.scored_all:
            return self.data.searched, order_scores(self.scores)
        return rows, order_scores(rows.take(self.scores))

    def explains(self, share: float | None) -> bool:
        return share is not None and bool((self.mse[:, -1] <= (1 - share) * self.mse[:, 0]).all())


class Remark(NamedTuple):
    """Something that a method found wrong with its model of one table. The layers above put it into words."""

    kind: str
    number: int = 0
    markers: tuple[tuple[int, ...], ...] = ()  # sets of them
    components: tuple[int, ...] = ()


class Goal(NamedTuple):
    """How many components to fit."""

    most: int
    share: float | None = None  # of the variance, at which to stop sooner
    given: bool = True  # whether `most` was asked for, and is not just all that are possible


class Method(Protocol):
    def fit(self, data: Prepared, goal: Goal, starts: Starts, tick: Callable[[int], None]) -> Fit:
        """`tick` hears how many components are finished."""
