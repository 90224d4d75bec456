import numpy as np
import pytest

from fsdam import datasets


@pytest.mark.parametrize("mixed", [False, True])
def test_the_simulation_is_the_paper_s(mixed):
    data, latents = datasets.simulation(20_000, mixed=mixed, random_state=0)
    a, b, c = latents.to_numpy().T
    past_a, past_b = 0.9 * (a - 0.5).clip(0), 0.9 * (b - 0.5).clip(0)
    y3, y8 = (0.3 * a + 0.7 * b, 0.7 * a + 0.3 * b) if mixed else (a, b * b)
    noise = data - np.c_[a, a - past_a, y3, 0.1 * a + past_a, a * a, b - past_b, 0.1 * b + past_b, y8, c]
    np.testing.assert_allclose(np.sqrt((noise**2).mean()), 0.06, rtol=0.02)


def test_takane_s_examples_have_his_shapes():
    helix, guttman, cylinders = datasets.helix(), datasets.guttman(), datasets.cylinders(random_state=0)
    np.testing.assert_allclose(helix.data.iloc[25], [1, 0, 2.5 * np.pi], atol=1e-12)
    np.testing.assert_array_equal(guttman.data, np.eye(10) + np.eye(10, k=1))
    assert cylinders.data.shape == (169, 12)
    assert len(cylinders.latents.drop_duplicates()) == 169
    assert np.linalg.matrix_rank(cylinders.data) == 11  # the two diagonal angles sum to a constant
