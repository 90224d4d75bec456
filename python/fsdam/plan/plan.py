"""The decisions about each marker, and the working scale h that they define.

    y = x, or log(x + shift)
    h = c + width asinh((y - c) / width),    c = y clipped to the fences

So h is y between the fences. Beyond them it flattens and goes on rising: a far cell keeps its place in the order, and
has little influence.
"""

from typing import NamedTuple

import numpy as np
import torch

SIDES = np.array([[-1], [1]])  # of the two rows of an array of ends
LARGEST_LOG = 700.0  # its exponential is still finite


def open_ends(p: int) -> np.ndarray:
    """The ends (2, p) of markers that have none."""
    return np.tile(SIDES * np.inf, p)


def normal_quantiles(levels: np.ndarray) -> np.ndarray:
    """From PyTorch, which is loaded already: SciPy would slow the start of a fit from R."""
    return torch.special.ndtri(torch.from_numpy(levels)).numpy()


def outwards(ends: np.ndarray) -> np.ndarray:
    """Ends moved out by a hair, so that a cell at one is still at it after the plan has been through a CSV file."""
    return ends * (1 + SIDES * np.sign(ends) * 1e-13)


def inwards(ends: np.ndarray) -> np.ndarray:
    return -outwards(-ends)


class Scales(NamedTuple):
    """y = log(x + shift), which goes on as asinh does below x + shift = edge. Where the edge is 0, y = x."""

    shift: np.ndarray  # (p,)
    edge: np.ndarray

    @property
    def logged(self) -> np.ndarray:
        return self.edge > 0

    def apply(self, x: np.ndarray) -> np.ndarray:
        """A new array, in C's order."""
        y = np.add(x, self.shift, order="C")
        if (logged := self.logged).any():
            under = np.flatnonzero(y < np.where(logged, self.edge, -np.inf))
            edges = self.edge[under % len(logged)]
            tails = np.log(edges) + np.arcsinh(y.take(under) / edges - 1)
            y.put(under, 1)
            np.log(y, out=y, where=True if logged.all() else logged)
            y.put(under, tails)
        return y

    def undo(self, y: np.ndarray) -> np.ndarray:
        """As if the log had no edge, so that x + shift is positive."""
        logged = self.logged
        return np.where(logged, np.exp(np.minimum(y, LARGEST_LOG)) - self.shift, y) if logged.any() else y

    def invert(self, y: np.ndarray) -> np.ndarray:
        """The exact inverse of `apply`."""
        edge = np.where(self.logged, self.edge, 1)
        under = (y - np.log(edge)).clip(-LARGEST_LOG, 0)
        return np.where(self.logged & (under < 0), edge * (1 + np.sinh(under)) - self.shift, self.undo(y))


class Levels(NamedTuple):
    """The r markers with a few values. Each level is an interval of the working scale."""

    columns: np.ndarray  # (r,) integer
    ordinal: np.ndarray  # (r,) bool: fitted as intervals of a standard normal variable; otherwise only drawn so
    values: np.ndarray  # (r, L) increasing, padded with the last
    cuts: np.ndarray  # (r, L + 1) from -inf to inf; a padded level has inf for both ends

    @classmethod
    def none(cls) -> Levels:
        return cls(np.empty(0, int), np.empty(0, bool), np.empty((0, 2)), np.empty((0, 3)))

    def items(self) -> Levels:
        """Those that are ordinal."""
        return Levels(*(part[self.ordinal] for part in self))


class Plan(NamedTuple):
    """For p markers. An array of ends is (2, p), the low ones first, and infinite where there is none."""

    # What users see and set, in the markers' own units
    scales: Scales
    limits: np.ndarray  # the declared detection limits: a cell beyond one is censored there
    ties: np.ndarray  # the floor and the ceiling: a cell at or beyond one is censored
    fences: np.ndarray
    codes: np.ndarray  # (k, p), padded with NaN
    levels: Levels

    # What follows from those and the training cells
    nearest: np.ndarray  # the measured value at which the cells at a tie, and those such as "<LOD", are censored
    width: np.ndarray  # (p,) of the flattening
    followed: np.ndarray  # the way back from h undoes the flattening out to these values, and no further
    usual: np.ndarray  # a row with most of its cells beyond these is outlying
    plausible: np.ndarray  # in new rows, a value beyond these that is all nines is a code too
    fitted: np.ndarray  # the range of a reconstruction
    imputed: np.ndarray  # the range of an imputed gap
    depth: np.ndarray  # how far censored values lie beyond their limit, over what a normal marker's would
    counts: np.ndarray  # (4, p) training cells: censored low, censored high, beyond the fences, and codes
    shares: np.ndarray  # of the training cells at either end, by weight: censored, or piled up and taken as they come

    @classmethod
    def plain(cls, p: int) -> Plan:
        """Every value as it comes."""
        zero, none = np.zeros(p), open_ends(p)
        decided = Scales(zero, zero), none, none, none, np.empty((0, p)), Levels.none()
        return cls(
            *decided, none, zero + 1, none, none, none, none, none, np.ones((2, p)), np.zeros((4, p)), np.zeros((2, p))
        )

    def flatten_(self, y: np.ndarray, far: np.ndarray, shifts: np.ndarray | None = None) -> np.ndarray:
        """From y (n, p) to h, given the places of the cells that are beyond the fences, which move by the `shifts`."""
        markers, values = far % y.shape[1], y.take(far)
        fences = self.scales.apply(self.fences)[:, markers] + (0 if shifts is None else shifts.take(far))
        fence, width = values.clip(*fences), self.width[markers]
        y.put(far, fence + width * np.arcsinh((values - fence) / width))
        return y

    def slopes(self, x: np.ndarray, shifts: np.ndarray | None = None) -> np.ndarray:
        """dh / dx."""
        (shift, edge), y = self.scales, self.scales.apply(x) - (0 if shifts is None else shifts)
        inverse = np.where(x + shift < edge, np.hypot(edge, x + shift - edge), x + shift)
        beyond = (y - y.clip(*self.scales.apply(self.fences))) / self.width
        return 1 / (np.where(self.scales.logged, inverse, 1) * np.hypot(1, beyond))

    def unflatten(self, h: np.ndarray) -> np.ndarray:
        """From h to y. The exact inverse grows exponentially, so beyond the data y moves only as h does."""
        fences, y = self.scales.apply(self.fences), np.array(h, order="C")
        far = np.flatnonzero((y < fences[0]) | (y > fences[1]))
        markers, values = far % h.shape[-1], y.take(far)
        fence, width = values.clip(*fences[:, markers]), self.width[markers]
        sides = (values > fence).astype(int)
        room = ((self.scales.apply(self.followed)[sides, markers] - fence) * (2 * sides - 1)).clip(0)
        followed = np.clip((values - fence) / width, *(SIDES * np.arcsinh(room / width)))
        y.put(far, values + width * (np.sinh(followed) - followed))
        return y
