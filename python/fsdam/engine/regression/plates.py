"""How much plates vary in the factors, from the contrasts between them that no term of the formula accounts for."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.regression import solve

LEAST_VARIANCE = 1e-4
WEAK = 0.25  # a precision of plates' effects, under which they are as good as fixed


class Variation(NamedTuple):
    """Of one grouping."""

    levels: slice  # among all plates
    between: Tensor  # (m, m): the covariance of a plate's effect
    sampling: Tensor  # (m, m): that of a typical contrast's estimate
    df: int  # the contrasts


def variation(information: Tensor, effects: Tensor, groupings: Sequence[slice]) -> list[Variation]:
    """From all the coefficients' information in rows, of which the plates' are last, and those `effects` (plates, m).

    A contrast t with information e has E t t' = between + its sampling covariance. They are pooled with weights e, as
    in a meta-analysis.
    """
    (count, m), found = effects.shape, []
    for levels in groupings:
        own = torch.zeros(len(information) // m, dtype=torch.bool, device=effects.device)
        own[len(own) - count :][levels] = True
        own = own.repeat_interleave(m)
        # With the other terms profiled out. The constant is no term, and a common shift is no contrast.
        others, shared = information[~own][:, ~own], information[~own][:, own]
        ridge = 1e-9 * information.diagonal().max() * torch.eye(len(others), dtype=others.dtype, device=others.device)
        left = information[own][:, own] - shared.T @ solve(others + ridge, shared)
        common = left.unflatten(1, (-1, m)).sum(1)
        left = (
            (left - common @ solve(common.unflatten(0, (-1, m)).sum(0), common.T))
            .unflatten(1, (-1, m))
            .unflatten(0, (-1, m))
        )
        e, contrasts = torch.linalg.eigh(left.diagonal(dim1=1, dim2=3).mean(2))
        kept = e > 1e-5 * information.diagonal().max()
        e, contrasts = e[kept], contrasts[:, kept]
        if not len(e):
            found.append(
                Variation(levels, torch.eye(m, dtype=e.dtype, device=e.device) / WEAK, others.new_zeros(m, m), 0)
            )
            continue
        t, shares = contrasts.T @ effects[levels], e / e.sum()
        sampling = (
            torch.linalg.inv(torch.einsum("gc,gahb,hc->cab", contrasts, left, contrasts)) * shares[:, None, None]
        ).sum(0)
        variances, axes = torch.linalg.eigh((t.T * shares) @ t - sampling)
        found.append(Variation(levels, (axes * variances.clamp_min(LEAST_VARIANCE)) @ axes.T, sampling, len(e)))
    return found
