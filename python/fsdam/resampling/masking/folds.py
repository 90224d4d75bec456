"""Which cells each fold hides, and the errors of refits on them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.runtime import tensor
from fsdam.engine.observation.holdout import HeldOut, pca_predictions, predictions
from fsdam.engine.observation.method import Method
from fsdam.engine.observation.observer import Observer
from fsdam.resampling import batches
from fsdam.resampling.batches import Arrays
from fsdam.resampling.refit import Refit, converged

MOST_UNITS = 1000  # more clusters are pooled into this many, which still settle a standard error to 2%


@dataclass(frozen=True)
class Squares:
    """Weighted sums of squared errors on hidden cells, with 0 ... m components; a model is a ridge, or PCA (last)."""

    by_unit: np.ndarray  # (models, m + 1, units); units are independent of one another
    by_variable: np.ndarray  # (models, m + 1, p)
    cells: np.ndarray  # (units,): the weight of the hidden cells

    @property
    def most(self) -> int:
        return int(self.by_unit.shape[1]) - 1

    def first(self, m: int) -> Squares:
        return Squares(self.by_unit[:, : m + 1], self.by_variable[:, : m + 1], self.cells)

    def then(self, later: Squares) -> Squares:
        """With further numbers of components, from the same folds."""
        pairs = (self.by_unit, later.by_unit), (self.by_variable, later.by_variable)
        by_unit, by_variable = (np.concatenate([first, second[:, 1:]], 1) for first, second in pairs)
        return Squares(by_unit, by_variable, self.cells)

    def mean(self, sums: np.ndarray) -> np.ndarray:
        """A cell's mean, from sums by unit (..., units): of squares, or of their differences between two models."""
        return np.asarray(sums.sum(-1) / self.cells.sum())

    def standard_error(self, sums: np.ndarray) -> np.ndarray:
        """Of that ratio, over G units: sqrt(G / (G - 1) sum_g (sums_g - mean cells_g)^2) / sum_g cells_g."""
        count, residuals = len(self.cells), sums - self.mean(sums)[..., None] * self.cells
        return np.asarray(np.sqrt(np.square(residuals).sum(-1) * count / (count - 1)) / self.cells.sum())


@dataclass(frozen=True)
class Folds:
    """A fold takes the plan as it is, and learns all else from the cells that it keeps."""

    refit: Refit
    unit: Tensor  # (1, 1, p) of the working scale, in which the errors are told
    methods: list[Method]
    clusters: np.ndarray  # (n,), numbered from 0
    n_folds: int
    seed: int
    counts: range = range(1, 2)  # the numbers of components

    def run(self, counts: range, n_fits: int, n_jobs: int | None) -> Squares:
        """The errors of the first `n_fits` folds, with no component and with each of `counts`."""
        n, p, _ = self.refit.shape
        job = replace(self, counts=counts)
        found = batches.run(job, self.refit.options, (n, p, counts[-1]), n_fits, n_jobs, "fold")
        return Squares(*(found[name].sum(0) for name in ("by_unit", "by_variable", "cells")))

    def hidden(self, number: int) -> np.ndarray:
        """The cells of one fold. A row's cells are dealt out evenly, so no fold takes them all.

        The rows of a cluster lose the same variables: a cell's twin from another visit would give it away.
        """
        repeat, fold = divmod(number, self.n_folds)
        rng, n, p = np.random.default_rng([self.seed, repeat]), self.clusters.max() + 1, self.refit.shape[1]
        dealt = rng.permuted(np.broadcast_to(np.arange(p), (n, p)), axis=1) + rng.permutation(n)[:, None]
        return np.asarray(dealt % self.n_folds == fold)[self.clusters]

    def __call__(self, numbers: range, device: torch.device) -> Arrays:
        refit, counts = self.refit, self.counts
        hidden = torch.from_numpy(np.stack([self.hidden(number) for number in numbers]))
        cells, weights = refit.cells.without(hidden), np.broadcast_to(refit.weights, hidden.shape[:2])
        shares = tensor(weights / refit.weights.sum(), device)[..., None]
        whole = refit.cells.rows(slice(None), device)
        held_out = HeldOut.of(whole.intervals, hidden.to(device), shares, self.unit.to(device))

        def sums(observer: Observer, predicted: Iterable[Tensor]) -> list[tuple[np.ndarray, np.ndarray]]:
            squares = (held_out.squares(observer, each, whole.covariates) for each in predicted)
            return [(self._by_unit(each.sum(2)), each.sum(1).cpu().numpy()) for each in squares]

        # A model that does not hold the smaller ones is fitted anew for each number.
        groups = [counts] if refit.options.nested else [range(m, m + 1) for m in counts]
        models, done = [], []
        for method in self.methods:
            models.append(list[tuple[np.ndarray, np.ndarray]]())
            for group in groups:
                each = replace(refit, method=method, n_components=group[-1])
                fit = each.fit(cells, weights, refit.plain_starts(len(numbers)), device)
                models[-1] += sums(fit.data.observer, predictions(fit, group))
                done.append(converged(fit))
        models.append(sums(fit.data.observer, pca_predictions(fit.data, counts)))
        means = sums(fit.data.observer, [torch.zeros_like(fit.data.search.y)])
        by_unit, by_variable = (np.array([[pair[i] for pair in means + model] for model in models]) for i in (0, 1))
        return {
            "converged": np.all(done, 0),
            "by_unit": np.moveaxis(by_unit, 2, 0),
            "by_variable": np.moveaxis(by_variable, 2, 0),
            "cells": self._by_unit(held_out.recorded.mask(shares).sum(2)),
        }

    def _by_unit(self, by_row: Tensor) -> np.ndarray:
        return np.stack([np.bincount(self.clusters % MOST_UNITS, each) for each in by_row.cpu().numpy()])
