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
        return [
            table.take_along_dim(values.long(), 1) if grouped else values * table for table, grouped, values in each
        ]

    def offset(self, covariates: Tensor | None) -> Tensor | None:
        if covariates is None or not self.coefficients:
            return None
        first, *others = self.parts(covariates)
        return sum(others, first)

    def rescaled(self, scale: Tensor) -> "Effects":
        return Effects(
            tuple(table / scale for table in self.coefficients), self.grouped, self.variance / scale.square()
        )
