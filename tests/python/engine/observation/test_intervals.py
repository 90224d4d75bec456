"""Work on the list of unknown cells, against the same work on whole tables of bounds."""

import numpy as np
import torch
from fsdam.engine.observation.places import Places
from helpers import between, ends, randn
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from fsdam.engine.numerics.sample import Scaling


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
    cells, (lower, upper) = between(*bounds), bounds
    seen, fitted, weights = (
        lower.isfinite() | upper.isfinite(),
        randn(*lower.shape, seed=100),
        randn(*lower.shape[:2], 1).softmax(1),
    )
    assert_close(cells.seen(), seen)
    assert (cells.complete, cells.seen_if_gaps() is None) == ((lower == upper).all(), seen.all())
    assert_close(cells.seen_per_row(), seen.sum(2, keepdim=True))
    assert_close(cells.coverage(weights), weights.mT @ seen.double())
    assert_close(cells.residuals(fitted.clone()), fitted.clamp(lower, upper) - fitted)


@given(tables(), st.lists(st.integers(0, 5), min_size=1))
def test_some_rows(bounds, rows):
    for index in (torch.tensor(rows) % bounds[0].shape[1], slice(rows[0], None, 2)):
        found, expected = between(*bounds).rows(index), between(*(end[:, index] for end in bounds))
        assert_close(ends(found), ends(expected))
        assert_close((found.unknown.rows, found.unknown.markers), (expected.unknown.rows, expected.unknown.markers))


@given(tables())
def test_shifts_units_further_gaps_and_further_columns(bounds):
    (members, n, p), cells = bounds[0].shape, between(*bounds)
    offset, scaling = randn(members, n, p, seed=100), Scaling(randn(members, 1, p), randn(members, 1, p).exp())
    assert_close(ends(cells.less(offset)), [end - offset for end in bounds])
    wild, more = (bounds[0] == bounds[1]) & (offset > 0), offset.where(offset < 0, torch.nan)
    for side, gap in enumerate((-np.inf, np.inf)):
        assert_close(ends(cells.without(Places.of(wild)))[side], bounds[side].masked_fill(wild, gap))
        assert_close(ends(cells.beside(more))[side], torch.cat([bounds[side], more.nan_to_num(gap)], 2))
    assert_close(ends(cells.rescale_(scaling)), [scaling.apply(end) for end in bounds])
