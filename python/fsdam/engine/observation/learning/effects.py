"""Estimating covariates' effects, inside the E-step so that limits stay limits.

For each marker, y = fixed terms + group effects + noise. Numbers and preserved covariates are fixed terms. The effects
of groups, such as plates, are drawn from N(0, variance), so those of small groups shrink; and what a preserved
covariate can account for, as a cohort does for the plates within it, is left to it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fsdam.engine.numerics.nested import choose
from fsdam.engine.numerics.regression import NEGLIGIBLE
from fsdam.engine.numerics.sample import effective_size, sum_of_squares
from fsdam.engine.observation.conditioning import Posterior
from fsdam.engine.observation.constants import MOST_ROUNDS, PRIOR_GROUPS
from fsdam.engine.observation.covariates import Effects
from fsdam.engine.observation.gaussian import Gaussian
from fsdam.engine.observation.intervals import Bounds, Intervals
from fsdam.engine.observation.wild import tamed

from .em import first_guess, maximise, unsettled


class Role(NamedTuple):
    levels: int  # 0 for a number
    preserved: bool = False


class Design:
    """The regression on covariates (B, n, c), which come before any preserved ones. A negative code adds no term."""

    def __init__(self, covariates: Tensor, roles: Sequence[Role], weights: Tensor, intercept: bool = True) -> None:
        self.covariates, self.roles = covariates, roles
        self.size = effective_size(weights)
        self.weights = weights * self.size  # in rows
        self.widths = [max(role.levels, 1) for role in roles] + [1]
        grouped = torch.tensor([role.levels > 0 for role in roles] + [False], device=weights.device)
        widths = torch.tensor(self.widths, device=weights.device)
        # Each row has one term of each covariate, and the intercept: a column of the design, and a value in it.
        values = torch.nn.functional.pad(covariates, (0, 1), value=float(intercept))
        self.columns = widths.cumsum(0) - widths + values.clamp_min(0).long() * grouped
        self.values = (values >= 0).to(values.dtype).where(grouped, values)
        d = sum(self.widths)
        gram = weights.new_zeros(len(weights), d * d)
        for columns, values in zip(self.columns.split(1, 2), self.values.split(1, 2), strict=True):
            gram.scatter_add_(
                1, (columns * d + self.columns).flatten(1), (values * self.weights * self.values).flatten(1)
            )
        gram = gram.unflatten(1, (d, d))

        removed = torch.tensor([not role.preserved for role in roles] + [False], device=weights.device)
        self.random = (removed & grouped).repeat_interleave(widths)
        fixed = gram[:, ~self.random][..., ~self.random]
        # A number gives way to a preserved covariate that it cannot be told from.
        ridge = torch.where(removed.repeat_interleave(widths)[~self.random], 1e-5, 1e-9) * self.size[:, 0]
        self.inverse = torch.linalg.inv(fixed + torch.diag_embed(ridge))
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

    def effects(self, sums: Tensor, earlier: Effects | None = None, noise: Tensor | None = None) -> Effects:
        """With the fixed terms profiled out, a contrast of groups with information e has the score u:

        E u^2 = e^2 variance + e noise,    effect = variance u / (e variance + noise)
        """
        cross, squares = sums[:, :-1].clone(), sums[:, -1:]
        fixed, e = self.inverse @ cross[:, ~self.random], self.information
        u = self.contrasts.mT @ (cross[:, self.random] - self.shared.mT @ fixed) * (e > 0)
        between, count = (u.square() / e.clamp_min(NEGLIGIBLE)).sum(1, keepdim=True), (e > 0).sum(1, keepdim=True)
        if noise is None:
            left = squares - (fixed * cross[:, ~self.random]).sum(1, keepdim=True) - between
            noise = left.clamp_min(NEGLIGIBLE) / (self.size - self.n_fixed - count).clamp_min(1)
        own = (between - count * noise).clamp_min(0) / e.sum(1, keepdim=True).clamp_min(NEGLIGIBLE)
        prior = own.mean(2, keepdim=True) if earlier is None else earlier.variance
        variance = (count * own + PRIOR_GROUPS * prior) / (count + PRIOR_GROUPS)
        cross[:, self.random] = random = self.contrasts @ (variance * u / (e * variance + noise))
        cross[:, ~self.random] = fixed - self.inverse @ self.shared @ random
        removed = [role for role in self.roles if not role.preserved]
        return Effects(
            cross.split(self.widths, 1)[: len(removed)], tuple(role.levels > 0 for role in removed), variance
        )

    def offset(self, effects: Effects) -> Tensor:
        parts = effects.parts(self.covariates.where(self.values[..., :-1] != 0, 0))
        return torch.stack([part * (self.values[..., j, None] != 0) for j, part in enumerate(parts)]).sum(0)


def fit_effects(
    design: Design, cells: Intervals, fences: Bounds, known: tuple[Gaussian, Effects] | None = None
) -> Effects:
    """EM: expected rows given the effects, then effects given those. `known` is a model that the rows are new to."""
    weights = design.weights / design.size
    gaussian = first_guess(tamed(cells, fences), weights) if known is None else known[0]
    offset, effects, sites = torch.zeros_like(cells.values), None, None
    running = torch.ones_like(design.size, dtype=torch.bool)
    for _ in range(MOST_ROUNDS):
        adjusted = tamed(cells.less(offset), fences)
        y = adjusted.values
        if not adjusted.complete:
            posterior = Posterior(gaussian, adjusted, 1 + (sites is None), sites)
            y, sites = posterior.mean(), posterior.sites
        if known is None:
            found = design.effects(design.sums(y + offset))
        else:
            found = design.effects(design.sums(y + offset - gaussian.mean), known[1], gaussian.variances())
        effects = found if effects is None else choose(running, found, effects)
        move = design.offset(effects) - offset
        offset += move
        running = running & unsettled(sum_of_squares(2 * move, weights), weights)
        if not running.any():
            break
        if known is None and not adjusted.complete:
            gaussian = maximise(y - move, weights, posterior.solved.doubt(weights), gaussian)
    assert effects is not None
    return effects
