"""Random draws that depend on a seed and a start's number, never on the batch or the device."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsdam.engine.machine.runtime import tensor


class Starts(NamedTuple):
    """One start for each member of a batch. Start 0 is the one that a plain fit takes."""

    seed: int
    numbers: tuple[int, ...]

    def repeat(self, times: int) -> Starts:
        """`times` different starts for each member."""
        return self._replace(numbers=tuple(n * times + i for n in self.numbers for i in range(times)))

    def draw(
        self, purpose: tuple[int, ...], make: Callable[[np.random.Generator], np.ndarray], device: torch.device
    ) -> Tensor:
        """What `make` draws for each member, stacked."""
        distinct, member = np.unique(self.numbers, return_inverse=True)
        drawn = [make(np.random.default_rng([self.seed, number, *purpose])) for number in distinct]
        return tensor(np.stack(drawn)[member], device)

    def spread(self, count: int, dimensions: int, device: torch.device) -> Tensor:
        """Points that fill the open unit cube evenly, (B, dimensions, count). Start 0 has the same under any seed.

        Point i is the fractional part of shift + i step, with a different irrational step in each
        dimension (Richtmyer's rule: the square roots of the primes). A further start draws its shift.
        """
        steps = _primes(dimensions)[:, None] ** 0.5
        points = tensor(steps * np.arange(1, count + 1), device).expand(len(self.numbers), -1, -1)
        if any(self.numbers):
            shifts = self.draw((dimensions, 0), lambda rng: rng.random((dimensions, 1)), device)
            points = points + shifts * self.further(device)
        return points.frac()

    def reweighted(self, rows: Tensor, purpose: tuple[int, ...]) -> Tensor:
        """Rows (B, r, p) whose cross-products are a covariance, with random weights for a further start."""
        if not any(self.numbers):
            return rows
        weights = self.draw(purpose, lambda rng: rng.exponential(size=(rows.shape[1], 1)), rows.device)
        return rows * weights.where(self.further(rows.device), 1).sqrt()

    def further(self, device: torch.device) -> Tensor:
        """Whether each member is other than start 0, (B, 1, 1)."""
        return torch.tensor(self.numbers, device=device)[:, None, None] > 0


def _primes(count: int) -> np.ndarray:
    sieve = np.ones(16 + int(2 * count * np.log(count)), bool)
    for factor in range(2, int(len(sieve) ** 0.5) + 1):
        sieve[factor * factor :: factor] = False
    return np.flatnonzero(sieve)[2 : 2 + count]


def best_of(losses: Tensor, times: int) -> Tensor:
    """Indices of the lowest finite loss in each run of `times` members."""
    best = losses.nan_to_num(torch.inf).reshape(-1, times).argmin(1)
    return best + times * torch.arange(len(best), device=best.device)
