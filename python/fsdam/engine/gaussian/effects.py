"""What covariates add to each marker on the working scale, and its estimate from complete rows.

For each marker, y = fixed terms + group effects + noise. Numbers and preserved covariates are fixed terms. The effects
of groups, such as plates, are drawn from N(0, variance), so those of small groups shrink; and what a preserved
covariate can account for, as a cohort does for the plates within it, is left to it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import effective_size

PRIOR_GROUPS = 4.0  # what the other markers count for in a marker's variance between groups


class Role(NamedTuple):
    levels: int  # 0 for a number
    preserved: bool = False


class Effects(NamedTuple):
    """One entry for each covariate. At an average plate and age they add nothing."""

    coefficients: tuple[Tensor, ...]  # (B, levels, p) for groups, (B, 1, p) for a standardised number
    roles: tuple[Role, ...]
    variance: Tensor  # (B, 1, p), between groups

    @classmethod
    def none(cls, like: Tensor) -> Effects:
        return cls((), (), torch.zeros_like(like))

    def terms(self, covariates: Tensor | None, preserved: bool = False) -> list[Tensor]:
        """Of each adjusted covariate, or each preserved one, (B, n, p). A value that is NaN adds nothing."""
        each = zip(self.coefficients, self.roles, () if covariates is None else covariates.split(1, 2), strict=False)
        return [_term(table, role, values) for table, role, values in each if role.preserved == preserved]

    def offset(self, covariates: Tensor | None, preserved: bool = False) -> Tensor | None:
        terms = self.terms(covariates, preserved)
        return sum(terms[1:], terms[0]) if terms else None

    def rescaled(self, scale: Tensor) -> Effects:
        return Effects(tuple(table / scale for table in self.coefficients), self.roles, self.variance / scale.square())


def _term(table: Tensor, role: Role, values: Tensor) -> Tensor:
    if not role.levels and table.shape[1]:
        return values.nan_to_num() * table
    members, padded = max(len(table), len(values)), torch.nn.functional.pad(table, (0, 0, 0, 1))
    rows = values.nan_to_num(table.shape[1]).long().expand(members, -1, table.shape[2])
    return padded.expand(members, -1, -1).gather(1, rows)


class Design:
    """The regression on covariates (B, n, c): standardised numbers, or the positions of levels."""

    def __init__(self, covariates: Tensor, roles: Sequence[Role], weights: Tensor) -> None:
        self.covariates, self.roles = covariates, tuple(roles)
        self.size = effective_size(weights)
        self.weights = weights * self.size  # in rows
        self.widths = [max(role.levels, 1) for role in roles] + [1]
        grouped = torch.tensor([role.levels > 0 for role in roles] + [False], device=weights.device)
        widths = torch.tensor(self.widths, device=weights.device)
        # Each row has one term of each covariate, and the intercept: a column of the design, and a value in it.
        values = torch.nn.functional.pad(covariates, (0, 1), value=1)
        self.columns = widths.cumsum(0) - widths + values.long() * grouped
        self.values = values.masked_fill(grouped, 1)
        d = sum(self.widths)
        gram = weights.new_zeros(len(weights), d * d)
        for columns, values in zip(self.columns.split(1, 2), self.values.split(1, 2), strict=True):
            gram.scatter_add_(
                1, (columns * d + self.columns).flatten(1), (values * self.weights * self.values).flatten(1)
            )
        gram = gram.unflatten(1, (d, d))
        self.shares = (gram[:, -1:] / self.size).split(self.widths, 2)  # the mean of each column

        removed = torch.tensor([not role.preserved for role in roles] + [False], device=weights.device)
        self.random = (removed & grouped).repeat_interleave(widths, output_size=d)
        fixed = gram[:, ~self.random][..., ~self.random]
        # A number gives way to a preserved covariate that it cannot be told from.
        ridge = torch.where(removed.repeat_interleave(widths, output_size=d)[~self.random], 1e-5, 1e-9)
        self.inverse = torch.linalg.inv(fixed + torch.diag_embed(ridge * self.size[:, 0]))
        self.n_fixed = (self.inverse * fixed).sum((1, 2), keepdim=True)
        self.shared = gram[:, ~self.random][..., self.random]
        own = gram[:, self.random][..., self.random] - self.shared.mT @ self.inverse @ self.shared
        information, self.contrasts = torch.linalg.eigh(own)
        self.information = information.where(information > 1e-6 * self.size[:, 0], 0)[..., None]

    def sums(self, y: Tensor, rows: slice = slice(None)) -> Tensor:
        """What the regression needs of these rows: X'Wy and then the sum of w y^2, (B, d + 1, p)."""
        sums, weighted = y.new_zeros(len(y), sum(self.widths) + 1, y.shape[2]), y * self.weights[:, rows]
        for columns, values in zip(self.columns[:, rows].split(1, 2), self.values[:, rows].split(1, 2), strict=True):
            sums.scatter_add_(1, columns.expand_as(y), weighted * values)
        sums[:, -1] = weighted.mul_(y).sum(1)
        return sums

    def effects(self, sums: Tensor) -> Effects:
        """With the fixed terms profiled out, a contrast of groups with information e has the score u:

        E u^2 = e^2 variance + e noise,    effect = variance u / (e variance + noise)
        """
        cross, squares = sums[:, :-1].clone(), sums[:, -1:]
        fixed, e = self.inverse @ cross[:, ~self.random], self.information
        u = self.contrasts.mT @ (cross[:, self.random] - self.shared.mT @ fixed) * (e > 0)
        between, count = (u.square() / e.clamp_min(NEGLIGIBLE)).sum(1, keepdim=True), (e > 0).sum(1, keepdim=True)
        left = squares - (fixed * cross[:, ~self.random]).sum(1, keepdim=True) - between
        noise = left.clamp_min(NEGLIGIBLE) / (self.size - self.n_fixed - count).clamp_min(1)
        own = (between - count * noise).clamp_min(0) / e.sum(1, keepdim=True).clamp_min(NEGLIGIBLE)
        variance = (count * own + PRIOR_GROUPS * own.mean(2, keepdim=True)) / (count + PRIOR_GROUPS)
        cross[:, self.random] = random = self.contrasts @ (variance * u / (e * variance + noise))
        cross[:, ~self.random] = fixed - self.inverse @ self.shared @ random
        each = zip(cross.split(self.widths, 1), self.roles, self.shares, strict=False)
        centred = (table - shares @ table if role.preserved and role.levels else table for table, role, shares in each)
        return Effects(tuple(centred), self.roles, variance)
