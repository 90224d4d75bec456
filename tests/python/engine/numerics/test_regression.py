"""The linear algebra of the regressions, against known answers."""

import numpy as np
import pytest
import torch
from helpers import randn

from fsdam.engine.numerics.regression import factor, inverses_, solve


def test_solve_takes_any_batch_shape():
    rows, x = randn(2, 3, 9, 4), randn(2, 3, 4, 2)
    np.testing.assert_allclose(solve(rows.mT @ rows, rows.mT @ rows @ x), x, atol=1e-8)


def test_a_matrix_that_rounding_left_indefinite_is_mended_and_its_neighbour_is_untouched():
    rows = randn(2, 30, 20)
    rows[0] = 1e8 * rows[0, :, :2] @ rows[1, :2]
    gram = rows.mT @ rows
    assert torch.linalg.cholesky_ex(gram).info.bool().tolist() == [True, False]
    lower = factor(gram)
    np.testing.assert_allclose(lower[0] @ lower[0].T, gram[0], atol=1e-10 * gram[0].max())
    np.testing.assert_array_equal(lower[1], factor(gram[1:])[0])


@pytest.mark.parametrize("bad", [-1.0, torch.nan])
def test_one_member_that_cannot_be_factored_stops_the_batch(bad):
    gram = torch.eye(3, dtype=torch.float64).repeat(4, 1, 1)
    gram[2, 1, 1] = bad
    with pytest.raises(FloatingPointError, match="not finite or not positive definite"):
        factor(gram)


@pytest.mark.parametrize(("k", "count"), [(1, 600), (12, 600), (13, 600), (4, 10)])
def test_inverses_are_the_same_swept_or_one_by_one(k, count):
    rows = randn(count, k + 3, k)
    gram = rows.mT @ rows
    found = inverses_(gram.permute(1, 2, 0).clone()).permute(2, 0, 1)
    np.testing.assert_allclose(found @ gram, np.broadcast_to(np.eye(k), gram.shape), atol=1e-10)
