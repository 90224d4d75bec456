"""Batched matrix products, of which the large ones in single precision go to the faster of PyTorch's two libraries.

PyTorch gives them to MKL, which leaves the widest vectors of AMD's processors unused. Its oneDNN uses them, and takes
half the time. That is reached through the operator that PyTorch's own compiler emits for a linear layer.
"""

import torch
from torch import Tensor

FEWEST_TERMS = 4_000_000  # multiplications, to pay for oneDNN's setting up
SHORTEST_SIDE = 64  # a thinner product gains nothing

_WIDE_VECTORS = torch.backends.cpu.get_cpu_capability() == "AVX512"
_linear = getattr(torch.ops.mkldnn, "_linear_pointwise", None) if _WIDE_VECTORS else None


def product(a: Tensor, b: Tensor, bias: Tensor | None = None, scale: float = 1) -> Tensor:
    """scale (a @ b + bias), for a (B, n, d), b (B, d, o) and a bias (B, 1, o)."""
    if _linear is not None and _large(a, b):
        found: Tensor = _linear(a, b[0].T, None if bias is None else bias.flatten(), "none", [], "")
    elif bias is None:
        found = torch.bmm(a, b)
    else:
        return torch.baddbmm(bias, a, b, beta=scale, alpha=scale)
    return found if scale == 1 else found.mul_(scale)


def add_product(total: Tensor, a: Tensor, b: Tensor) -> None:
    if _linear is None or not _large(a, b):
        total.baddbmm_(a, b)
    else:
        total.add_(product(a, b))


def _large(a: Tensor, b: Tensor) -> bool:
    if a.dtype != torch.float32 or a.numel() * b.shape[2] < FEWEST_TERMS:
        return False
    return a.is_cpu and len(a) == 1 and min(a.shape[1], *b.shape[1:]) >= SHORTEST_SIDE
