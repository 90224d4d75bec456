"""What covariates add to each marker on the working scale."""

from typing import NamedTuple

import torch
from torch import Tensor


class Effects(NamedTuple):
    """One entry for each covariate that is adjusted for. At an average plate and age they add nothing."""

    coefficients: tuple[Tensor, ...]  # (B, levels, p) for groups, (B, 1, p) for a standardised number
    grouped: tuple[bool, ...]
    variance: Tensor  # (B, 1, p), between groups

    @classmethod
    def none(cls, like: Tensor) -> "Effects":
        return cls((), (), torch.zeros_like(like))

    def parts(self, covariates: Tensor) -> list[Tensor]:
        """Each covariate's own term, (B, n, p), from their numbers or codes, (B, n, c)."""
        each = zip(self.coefficients, self.grouped, covariates.split(1, 2), strict=False)
        return [_looked_up(table, values) if grouped else values * table for table, grouped, values in each]

    def offset(self, covariates: Tensor | None) -> Tensor | None:
        if covariates is None or not self.coefficients:
            return None
        first, *others = self.parts(covariates)
        return sum(others, first)

    def rescaled(self, scale: Tensor) -> "Effects":
        return Effects(
            tuple(table / scale for table in self.coefficients), self.grouped, self.variance / scale.square()
        )


def _looked_up(table: Tensor, codes: Tensor) -> Tensor:
    """The row of a table (B, levels, p) for each code (B, n, 1). Either may be one member's, which serves all.

    This is `take_along_dim`, which is slower on a long table.
    """
    members = max(len(table), len(codes))
    return table.expand(members, -1, -1).gather(1, codes.long().expand(members, -1, table.shape[2]))
