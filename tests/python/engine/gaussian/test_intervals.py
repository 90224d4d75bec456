"""Work on the list of unknown cells, against the same work on whole tables of bounds."""

import numpy as np
import torch
from helpers import randn
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from fsdam.engine.gaussian.intervals import Intervals


@st.composite
def tables(draw):
    """The bounds of measured cells, gaps, cells censored on either side, and levels, in any mixture."""
    shape, seed = [draw(st.integers(1, most)) for most in (3, 6, 5)], draw(st.integers(0, 99))
    kinds = np.random.default_rng(seed).choice(draw(st.lists(st.integers(0, 4), min_size=1)), shape)
    below, above = torch.tensor([[0, np.inf, np.inf, 0, 0.5], [0, np.inf, 0, np.inf, 0.5]], dtype=torch.float64)
    y, kinds = randn(*shape, seed=seed), torch.from_numpy(kinds)
    return y - below[kinds], y + above[kinds]


@given(tables())
def test_counts_and_residuals(bounds):
    cells, (lower, upper) = Intervals(*bounds), bounds
    seen, fitted, weights = (
        lower.isfinite() | upper.isfinite(),
        randn(*lower.shape, seed=100),
        randn(*lower.shape[:2], 1).softmax(1),
    )
    assert seen.all() if cells.seen is None else torch.equal(cells.seen, seen)
    assert_close(cells.seen_per_row(), seen.sum(2, keepdim=True).double())
    assert_close(cells.coverage(weights), weights.mT @ seen.double())
    assert_close(cells.residuals(fitted.clone()), fitted.clamp(lower, upper) - fitted)

    assert_close(cells.filled(7.0), lower.where(lower == upper, 7))
