"""Operations at which NumPy is from several to fifty times faster than PyTorch on a CPU."""

import numpy as np
import torch
from torch import Tensor


def argsort(series: Tensor) -> Tensor:
    """Along the last axis."""
    return series.argsort() if series.is_cuda else torch.from_numpy(np.argsort(series.numpy()))


def sort_(series: Tensor) -> Tensor:
    """Along the last axis. It takes over the series."""
    if series.is_cuda:
        return series.sort().values
    series.numpy().sort()
    return series


def nonzero(mask: Tensor) -> Tensor:
    """The places of a mask's true cells, counted through all of it."""
    return mask.flatten().nonzero()[:, 0] if mask.is_cuda else torch.from_numpy(np.flatnonzero(mask.numpy()))


def any_of(mask: Tensor) -> bool:
    """Whether a cell is true."""
    return bool(mask.any() if mask.is_cuda else mask.numpy().any())
