"""The default method: FS-DAM in its constrained form, one stage after another."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.autoencoder.networks import Autoencoder, Network, Stage
from fsdam.engine.autoencoder.stages import Prepared, Tick, Trained, by_convention
from fsdam.engine.numerics.nested import choose
from fsdam.engine.numerics.pca import sign_of
from fsdam.engine.numerics.sample import TINY, Sample
from fsdam.engine.numerics.starts import Starts

from .axes import orientation
from .decoder import Basis, refit
from .encoder import decorrelate
from .search import Found, Progress, Search

FINISHING_ROWS = 100_000  # k output weights fitted to these add under a thousandth to the error


@dataclass(frozen=True)
class Monotone(Search):
    """Search each stage on the search rows, then finish it on many more."""

    sequential = False

    def train(self, data: Prepared, m: int, starts: Starts, tick: Tick) -> Iterator[Trained]:
        sample, search = data.sample, data.search
        signs = search.weights.new_tensor(self.signs)[None, None]
        guide = self._guide(search, signs.mT, starts.seed)
        progress = Progress(search.y[..., :0], search.mask(search.y), search.y[:, 0, :0], guide)
        earlier, last, mse = sample.weights[..., :0], None, sample.pooled(data.variances)
        finishing, done = sample.thinned(FINISHING_ROWS, starts.seed), list[Stage]()
        for _ in range(m):
            found = self.find(search, progress, starts, tick)
            stage, codes, errors, directions = found.best
            trained = Trained(stage, codes, errors, found.solution, directions)
            if sample.y.shape[1] > search.y.shape[1]:
                trained = _finish(data, finishing, done, earlier, found, signs)
            if last is not None and (worse := sample.pooled(trained.errors) > mse).any():
                trained = _at_least(last, sample, trained, signs, worse[..., None])
            last = trained if self.enforces else by_convention(sample, trained, search.precedence)
            earlier, before, mse = last.codes, mse, sample.pooled(last.errors)
            yield last._replace(solution=last.solution._replace(loss=mse[:, 0]))
            done.append(last.stage)
            codes = last.stage.extend(search.y, progress.codes)
            gains = torch.cat([progress.gains, before - mse], 1)
            progress = Progress(codes, search.residuals(last.stage.decoder(codes)), gains, guide)

    def _guide(self, sample: Sample, given: Tensor, seed: int) -> Tensor:
        """The given signs, and for the other variables the learnt ones that agree with them best."""
        if self.contrast:
            return torch.zeros_like(sample.y[:, :1].mT)
        learnt = orientation(sample, seed)
        return (learnt * sign_of((learnt * given).nansum(1, keepdim=True))).where(given.isnan(), given)


def _finish(
    data: Prepared, finishing: Sample, done: list[Stage], earlier: Tensor, found: Found, signs: Tensor
) -> Trained:
    """Decorrelate the code on all rows, solve the decoder again on the finishing rows, and score all."""
    sample, (searched, _, start) = data.sample, found.best.stage
    raw = sample.collect(lambda _, block: searched(block.y))
    encoder, mixing, codes = decorrelate(searched, raw, earlier, sample.weights)
    chain = Autoencoder((*done, Stage(encoder, mixing, start)), sequential=False)
    basis, strength = Basis(start.w_in, start.b_in, found.n_free), found.strength * data.search.size / finishing.size
    their_codes = finishing.collect(lambda _, block: chain.encode(block.y))
    decoder, directions = refit(finishing, their_codes, basis, start, strength, signs)
    errors = sample.errors(lambda rows: decoder(codes[:, rows]))
    return Trained(Stage(encoder, mixing, decoder), codes, errors, found.solution, directions)


def _at_least(last: Trained, sample: Sample, trained: Trained, signs: Tensor, worse: Tensor) -> Trained:
    """Where a stage came out `worse` than the last, use the last decoder plus a line in the new code.

    That happens when the new code adds less than a stronger ridge takes away.
    """
    old, codes = last.stage.decoder, trained.codes

    def moments(rows: slice, block: Sample) -> Tensor:
        code = block.mask(codes[:, rows, -1:].expand_as(block.y))
        return torch.cat([block.mean(code * (block.y - old(last.codes[:, rows]))), block.mean(code * code)], 1)

    covariance, variance = sample.total(moments).split(1, 1)
    slopes = (covariance / variance.clamp_min(TINY)).masked_fill(covariance * signs < 0, 0)
    idle = trained.stage.decoder.w_in.shape[2] - old.w_in.shape[2]
    padded = pad(old.w_in, (0, idle, 0, 1)), pad(old.b_in, (0, idle)), pad(old.w_out, (0, 0, 0, idle))
    decoder = choose(worse, Network(*padded, old.b_out, torch.cat([old.linear, slopes], 1)), trained.stage.decoder)
    assert trained.directions is not None
    errors = sample.errors(lambda rows: decoder(codes[:, rows]))
    return trained._replace(
        stage=trained.stage._replace(decoder=decoder),
        errors=errors,
        directions=sign_of(slopes).where(worse & signs.isnan(), trained.directions),
    )
