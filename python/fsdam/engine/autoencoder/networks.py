"""The networks that every method fits, and the chain of stages that they form."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from fsdam.engine.numerics.nested import combine


def tanh_units(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    """tanh(x @ weights + bias), (B, n, k)."""
    return _logistic_units(x, weights, bias).mul_(2).sub_(1)


def unit_slopes(hidden: Tensor) -> Tensor:
    """The derivative of tanh units, from their values: 1 - hidden^2."""
    return torch.addcmul(hidden.new_ones(()), hidden, hidden, value=-1)


def _logistic_units(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    # tanh(a) = 2 sigmoid(2a) - 1, and PyTorch's sigmoid is several times faster on some CPUs.
    return torch.baddbmm(bias, x, weights, beta=2, alpha=2).sigmoid_()


class Network(NamedTuple):
    """x -> tanh(x @ w_in + b_in) @ w_out + b_out + x @ linear, from d inputs to o outputs."""

    w_in: Tensor  # (B, d, k)
    b_in: Tensor  # (B, 1, k)
    w_out: Tensor  # (B, k, o)
    b_out: Tensor  # (B, 1, o)
    linear: Tensor  # (B, d, o), or (B, 0, o) for a network with no linear path

    def __call__(self, x: Tensor, /) -> Tensor:
        folded = self._replace(w_out=2 * self.w_out, b_out=self.b_out - self.w_out.sum(1, keepdim=True))
        return folded.output(x, _logistic_units(x, self.w_in, self.b_in))

    def hidden(self, x: Tensor) -> Tensor:
        return tanh_units(x, self.w_in, self.b_in)

    def output(self, x: Tensor, hidden: Tensor) -> Tensor:
        out = torch.baddbmm(self.b_out, hidden, self.w_out)
        return out.baddbmm_(x, self.linear) if self.linear.shape[1] else out

    def slopes(self, hidden: Tensor) -> Tensor:
        """The derivative of every output in the last input, (B, n, o)."""
        return self._replace(w_in=self.w_in[:, -1:], linear=self.linear[:, -1:]).jacobian(hidden)[:, :, 0]

    def jacobian(self, hidden: Tensor) -> Tensor:
        """The derivative of every output in every input, (B, n, d, o)."""
        paths = self.w_in.mT[..., None] * self.w_out[:, :, None]
        slopes = (unit_slopes(hidden) @ paths.flatten(2)).unflatten(2, paths.shape[2:])
        return slopes.add_(self.linear[:, None]) if self.linear.shape[1] else slopes

    def backward(self, x: Tensor, hidden: Tensor, d_out: Tensor, gradient: Network) -> Tensor:
        """Add to `gradient` what d loss / d output implies; return d loss / d (x @ w_in)."""
        gradient.w_out.baddbmm_(hidden.mT, d_out)
        gradient.b_out.add_(d_out.sum(1, keepdim=True))
        if self.linear.shape[1]:
            gradient.linear.baddbmm_(x.mT, d_out)
        return gradient.add_first_layer(x, hidden, torch.bmm(d_out, self.w_out.mT))

    def add_first_layer(self, x: Tensor, hidden: Tensor, d_hidden: Tensor) -> Tensor:
        """On a gradient: add what d loss / d hidden implies; return d loss / d (x @ w_in)."""
        d_inner = unit_slopes(hidden).mul_(d_hidden)
        self.w_in.baddbmm_(x.mT, d_inner)
        self.b_in.add_(d_inner.sum(1, keepdim=True))
        return d_inner

    def of_units(self, units: slice) -> Network:
        return self._replace(w_in=self.w_in[..., units], b_in=self.b_in[..., units], w_out=self.w_out[:, units])

    def with_earlier_inputs(self, count: int) -> Network:
        """The same function of its inputs, behind `count` new ones that it ignores."""
        before = (0, 0, count, 0)
        linear = pad(self.linear, before) if self.linear.shape[1] else self.linear
        return self._replace(w_in=pad(self.w_in, before), linear=linear)

    def then(self, matrix: Tensor, shift: Tensor | float = 0.0) -> Network:
        """The network x -> (self(x) + shift) @ matrix."""
        return self._replace(
            w_out=self.w_out @ matrix, b_out=(self.b_out + shift) @ matrix, linear=self.linear @ matrix
        )

    def after(self, matrix: Tensor, shift: Tensor | None = None) -> Network:
        """The network x -> self(x @ matrix + shift)."""
        moved = self._replace(w_in=matrix @ self.w_in)
        if shift is not None:
            moved = moved._replace(b_in=self.b_in + shift @ self.w_in)
        if not self.linear.shape[1]:
            return moved
        b_out = self.b_out if shift is None else self.b_out + shift @ self.linear
        return moved._replace(linear=matrix @ self.linear, b_out=b_out)


def flatten(networks: Sequence[Network]) -> Tensor:
    """All parameters as one (B, parameters) tensor, which is what a solver moves."""
    return torch.cat([part.flatten(1) for network in networks for part in network], 1)


def views(flat: Tensor, like: Sequence[Network]) -> list[Network]:
    """Networks shaped as `like` that share their memory with `flat`."""
    sizes = [part.shape[1] * part.shape[2] for network in like for part in network]
    pieces = iter(flat.split(sizes, 1))
    return [combine(lambda part: next(pieces).unflatten(1, part.shape[1:]), network) for network in like]


class Stage(NamedTuple):
    """Stage m: score m = encoder(y) + earlier scores @ earlier, and a decoder of scores 1 ... m."""

    encoder: Network
    earlier: Tensor  # (B, m - 1, 1)
    decoder: Network

    def extend(self, y: Tensor, scores: Tensor) -> Tensor:
        """The earlier scores with this stage's beside them."""
        return torch.cat([scores, self.encoder(y).baddbmm_(scores, self.earlier)], 2)


class Lines(NamedTuple):
    """t linear components of what m stages, whose scores are c, leave of a row:

    z = left @ axes + c @ earlier + offset,    and left is rebuilt as z @ loadings
    """

    axes: Tensor  # (B, p, t)
    earlier: Tensor  # (B, m, t)
    offset: Tensor  # (B, 1, t)
    loadings: Tensor  # (B, t, p)

    def first(self, t: int) -> Lines:
        return Lines(self.axes[..., :t], self.earlier[..., :t], self.offset[..., :t], self.loadings[:, :t])

    def extend(self, left: Tensor, scores: Tensor) -> Tensor:
        return torch.cat([scores, torch.baddbmm(self.offset, left, self.axes).baddbmm_(scores, self.earlier)], 2)

    def decoder(self, curved: Network) -> Network:
        """The last stage's decoder, with these scores as further inputs."""
        w_in = pad(curved.w_in, (0, 0, 0, self.loadings.shape[1]))
        return curved._replace(w_in=w_in, linear=torch.cat([curved.linear, self.loadings], 1))


class Autoencoder(NamedTuple):
    """Stages in order, and then perhaps lines. If `sequential`, each reads and rebuilds what the earlier ones left."""

    stages: tuple[Stage, ...]
    sequential: bool
    lines: Lines | None = None

    @property
    def n_components(self) -> int:
        return len(self.stages) + (0 if self.lines is None else self.lines.axes.shape[2])

    def first(self, m: int) -> Autoencoder:
        t = m - len(self.stages)
        return self._replace(stages=self.stages[:m], lines=self.lines.first(t) if self.lines and t > 0 else None)

    def encode(self, y: Tensor) -> Tensor:
        scores = y[..., :0]
        for stage in self.stages:
            scores = stage.extend(y, scores)
            if self.sequential:
                y = y - stage.decoder(scores)
        return scores if self.lines is None else self.lines.extend(y - self.decode(scores), scores)

    def gradients(self, y: Tensor) -> Tensor:
        """The derivative of `encode`, (B, n, m, p), by the chain rule."""
        scores, found, rebuilt = y[..., :0], y[:, :, None][:, :, :0], None
        for stage in self.stages:
            own = stage.encoder.jacobian(stage.encoder.hidden(y)).mT
            through = stage.earlier.mT[:, None]  # how this score moves with the earlier ones
            if rebuilt is not None:  # it reads y less their reconstruction, whose Jacobian this is
                through = through - own @ rebuilt.mT
            scores, found = stage.extend(y, scores), torch.cat([found, own + through @ found], 2)
            if self.sequential:
                y = y - stage.decoder(scores)
                rebuilt = self.jacobian(scores)
        if self.lines is None:
            return found
        own = self.lines.axes.mT[:, None]
        through = self.lines.earlier.mT[:, None] - (self.jacobian(scores) @ own.mT).mT
        return torch.cat([found, (through @ found).add_(own)], 2)

    def central_gradients(self, like: Tensor) -> Tensor:
        """The same at the centre of a table `like` this, (B, p, m). Encoders are nearly straight."""
        return self.gradients(torch.zeros_like(like[:, :1]))[:, 0].mT

    def decode(self, scores: Tensor) -> Tensor:
        """The reconstruction from the first j scores, (B, n, j) -> (B, n, p)."""
        last, *others = (decoder(scores[..., :j]) for j, decoder in self._decoders(scores))
        return sum(others, last)

    def jacobian(self, scores: Tensor) -> Tensor:
        """The derivative of `decode`, (B, n, j, p)."""
        *others, total = (decoder.jacobian(decoder.hidden(scores[..., :j])) for j, decoder in self._decoders(scores))
        for part in others:
            total[:, :, : part.shape[2]] += part
        return total

    def _decoders(self, scores: Tensor) -> list[tuple[int, Network]]:
        m = scores.shape[2]
        if lines := self.first(m).lines:
            return [(m, lines.decoder(self.stages[-1].decoder))]
        return [(j, self.stages[j - 1].decoder) for j in range(1 if self.sequential else m, m + 1)]
