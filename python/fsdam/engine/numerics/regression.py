"""Ridge regression whose last coefficients share a sign: what makes a network monotone."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import solve_triangular

from fsdam.engine.machine.blocks import by_variables

from .solvers import nonnegative_minimum

NEGLIGIBLE = 1e-10  # a variance below this, on standardised data, is rounding error


class Equations(NamedTuple):
    """Normal equations with the ridge added: gram @ coefficients = cross."""

    gram: Tensor  # (B, K, K)
    cross: Tensor  # (B, K, p)


def factor(gram: Tensor) -> Tensor:
    """The Cholesky factors of positive semidefinite matrices (..., K, K), checked.

    Collinear columns get just enough on the diagonal. A matrix that rounding has left indefinite gets
    a little more, in proportion to its size; the others of its batch are as they would be alone.
    """
    identity = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    lower, failed = torch.linalg.cholesky_ex(gram.add(identity, alpha=NEGLIGIBLE))
    if failed.any():
        rounding = gram.shape[-1] * torch.finfo(gram.dtype).eps * gram.abs().sum((-2, -1), keepdim=True)
        mended, still = torch.linalg.cholesky_ex(gram + (rounding + NEGLIGIBLE) * identity)
        if (still.bool() & failed.bool()).any():
            raise FloatingPointError(
                "A system of equations in the fit is not finite or not positive definite. "
                "Standardise the variables, or take logs of those that span many orders of magnitude."
            )
        lower = mended.where(failed.bool()[..., None, None], lower)
    return lower


def solve(gram: Tensor, cross: Tensor) -> Tensor:
    """The x with gram @ x = cross, for positive semidefinite matrices (..., K, K), checked."""
    return torch.cholesky_solve(cross, factor(gram))


def inverses_(matrices: Tensor) -> Tensor:
    """Of N positive definite matrices (k, k, N)."""
    if _worth_sweeping(matrices):
        _sweep_(matrices)
        return matrices
    return torch.linalg.inv(matrices.permute(2, 0, 1)).permute(1, 2, 0)


def inverses_and_log_determinants(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Of symmetric matrices (..., k, k). The second, (...), is NaN where one is not positive definite."""
    stacked = matrices.flatten(0, -3).permute(1, 2, 0)
    if not _worth_sweeping(stacked):
        root, failed = torch.linalg.cholesky_ex(matrices)
        logs = 2 * root.diagonal(dim1=-2, dim2=-1).log().sum(-1)
        return torch.linalg.inv_ex(matrices).inverse.mT, logs.masked_fill_(failed.bool(), torch.nan)
    logs = _sweep_(stacked := stacked.clone(memory_format=torch.contiguous_format)).log_().sum(0)
    return stacked.permute(2, 0, 1).reshape(matrices.shape), logs.view(matrices.shape[:-2])


def _worth_sweeping(matrices: Tensor) -> bool:
    """LAPACK takes matrices one by one. For many small ones it is over twice as fast to sweep all at once."""
    return len(matrices) <= 12 and matrices.shape[2] >= 40 * len(matrices)


def _sweep_(matrices: Tensor) -> Tensor:
    """Invert by sweeping on each pivot j in turn, which leaves minus the inverse, and give the pivots:

    a_il <- a_il - a_ij a_jl / a_jj,    a_ij <- a_ij / a_jj,    a_jj <- -1 / a_jj
    """
    pivots = []
    for j in range(len(matrices)):
        column = matrices[j].clone()
        pivots.append(column[j])
        row = column / column[j]
        matrices.addcmul_(column[:, None], row, value=-1)
        row[j] = -1 / column[j]
        matrices[j], matrices[:, j] = row, row
    matrices.neg_()
    return torch.stack(pivots)


def regression(values: Tensor, scores: Tensor, weights: Tensor) -> Tensor:
    """The coefficients of weighted least squares on 1 and the scores."""
    design = torch.cat([torch.ones_like(weights), scores], 2)
    weighted = (design * weights).mT
    return solve(weighted @ design, weighted @ values)


def regress_out(values: Tensor, scores: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Those coefficients, and the residuals."""
    coefficients = regression(values, scores, weights)
    return coefficients, (values - coefficients[:, :1]).baddbmm_(scores, coefficients[:, 1:], alpha=-1)


def signed_ridge(equations: Equations, n_free: int, signs: Tensor) -> tuple[Tensor, Tensor]:
    """Coefficients (B, K, p), all but the first `n_free` of one sign per response, and those signs.

    `signs` is +1 or -1 to enforce a sign, 0 for no constraint, and NaN to take the better one.
    """
    lower = factor(equations.gram)
    whitened = solve_triangular(lower, equations.cross, upper=False)
    # With the free columns profiled out, the problem is |corner' x - whitened[n_free:]|^2.
    corner, target = lower[:, n_free:, n_free:], whitened[:, n_free:]
    both = torch.cat([target, -target], 2)
    found = by_variables(partial(nonnegative_minimum, corner @ corner.mT), [corner @ both], dim=2, copies=2)
    rising, falling = (corner.mT @ found - both).square().sum(1, keepdim=True).chunk(2, 2)
    signs = signs.where(~signs.isnan(), 1 - 2 * (falling < rising).to(signs.dtype))
    up, down = found.chunk(2, 2)
    signed = up.where(signs > 0, -down).where(signs != 0, solve_triangular(corner.mT, target, upper=True))
    left = whitened[:, :n_free] - lower[:, n_free:, :n_free].mT @ signed
    free = solve_triangular(lower[:, :n_free, :n_free].mT, left, upper=True)
    return torch.cat([free, signed], 1), signs
