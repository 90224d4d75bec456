"""The number of components that the errors on hidden cells call for."""

import numpy as np

from . import NEXT_TO_NONE
from .folds import Folds, Squares

SURE = 1.0  # standard error of a paired difference; a spare component raises the error, so noise does not pass
FIRST_TRY = 8  # components
MOST_OF_THE_GAIN = 0.8


def choose(squares: Squares, sure: float = SURE) -> tuple[int, int]:
    """The ridge, and the fewest components whose error is within a standard error of the least.

    Both models predict the same cells, so they are compared unit by unit, which takes out the cells' own noise.
    """
    sums = squares.by_unit[:-1]
    errors = squares.mean(sums)
    excess = sums - sums[np.unravel_index(errors.argmin(), errors.shape)]
    slight = NEXT_TO_NONE * errors[0, 0] / squares.by_variable.shape[2]
    close = squares.mean(excess) <= np.maximum(sure * squares.standard_error(excess), slight)
    count = int(close.any(0).argmax())
    return int(errors[:, count].argmin()), count


def leading(errors: np.ndarray) -> int:
    """The fewest components that hold most of the gain from the first of these errors (none) to the last."""
    gains = errors[0] - errors
    return int((gains >= MOST_OF_THE_GAIN * gains[-1]).argmax())


def until_it_turns(folds: Folds, possible: int, n_fits: int, n_jobs: int | None) -> Squares:
    """The errors up to the first turn: a choice that the next few components do not improve on.

    Going further means fitting a nested model's first stages again. So one fold scouts ahead by doubling, and
    the others are as a rule fitted once, and not much too far.
    """
    nested = folds.refit.options.nested

    def to_the_turn(most: int, n_fits: int, sure: float) -> Squares:
        squares, seen = folds.run(range(1, min(most, possible) + 1), n_fits, n_jobs), 0
        while seen < (needed := min(_beyond(choose(squares.first(seen), sure)[1]), possible)):
            if needed > squares.most:
                falling = nested and choose(squares, sure)[1] == squares.most
                most = min(max(needed, 2 * squares.most * falling), possible)
                squares = squares.then(folds.run(range(squares.most + 1, most + 1), n_fits, n_jobs))
            seen = needed
        return squares.first(seen)

    if not nested:
        return to_the_turn(_beyond(0), n_fits, SURE)
    # One fold cannot be sure of small gains that all of them will find, so it takes gains at face value.
    most = possible if possible <= FIRST_TRY else to_the_turn(FIRST_TRY, 1, 0.0).most + 1
    return to_the_turn(most, n_fits, SURE)


def _beyond(chosen: int) -> int:
    """How far to look past a choice. A component that goes to a lone marker gains nothing, though the next may."""
    return chosen + max(4, chosen // 5)
