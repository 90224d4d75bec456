"""Random draws that depend on a seed and a start's number, never on the batch or the device."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .runtime import tensor


class Starts(NamedTuple):
    """One start for each member of a batch. Start 0 is the one that a plain fit takes."""

    seed: int
    numbers: tuple[int, ...]

    def repeat(self, times: int) -> "Starts":
        """`times` different starts for each member."""
        return self._replace(numbers=tuple(n * times + i for n in self.numbers for i in range(times)))

    def draw(
        self, purpose: tuple[int, ...], make: Callable[[np.random.Generator], np.ndarray], device: torch.device
    ) -> Tensor:
        """What `make` draws for each member, stacked."""
        distinct, member = np.unique(self.numbers, return_inverse=True)
        drawn = [make(np.random.default_rng([self.seed, number, *purpose])) for number in distinct]
        return tensor(np.stack(drawn)[member], device)


def best_of(losses: Tensor, times: int) -> Tensor:
    """Indices of the lowest finite loss in each run of `times` members."""
    best = losses.nan_to_num(torch.inf).reshape(-1, times).argmin(1)
    return best + times * torch.arange(len(best), device=best.device)
