"""The truncated normal, against SciPy's."""

import numpy as np
import pytest
import torch
from scipy.stats import norm, truncnorm

from fsdam.engine.numerics.truncated import truncated_normal, truncated_quantile


def tensors(*values):
    return (torch.tensor([value], dtype=torch.float64) for value in values)


@pytest.mark.parametrize(
    ("a", "b"), [(-np.inf, 0.3), (1, np.inf), (-1, 2), (12, 13), (-np.inf, -20), (-np.inf, np.inf)]
)
def test_moments_mass_and_quantiles(a, b):
    expected, cell = truncnorm(a, b, 5, 2), list(tensors(5, 4, 5 + 2 * a, 5 + 2 * b))
    found = [part.item() for part in truncated_normal(*cell)]
    np.testing.assert_allclose(found[:2], expected.stats(), rtol=1e-7)
    assert found[2] == pytest.approx(norm.logpdf(found[0], 5, 2) - expected.logpdf(found[0]))
    assert truncated_quantile(*tensors(0.7), *cell).item() == pytest.approx(expected.ppf(norm.cdf(0.7)))


def test_a_limit_beyond_all_probability_is_the_answer():
    found = truncated_normal(*tensors(0, 1, 1e6, np.inf))
    assert found.mean.item() == 1e6
    assert 0 < found.variance.item() < 0.01
