"""Starts depend on their seed and number alone, and the first on neither."""

import numpy as np
import torch

from fsdam.engine.machine.runtime import CPU
from fsdam.engine.numerics.starts import Starts


def test_points_fill_the_open_cube_evenly_in_every_dimension():
    points = Starts(1, (0, 1)).spread(48, 300, CPU)
    assert points.shape == (2, 300, 48)
    assert ((points > 0) & (points < 1)).all()
    assert (np.diff(points[:, :3].sort().values) < 3 / 48).all()
    assert len(np.unique(points[0, :, 0])) == 300


def test_only_further_starts_depend_on_the_seed_and_none_on_its_batch():
    first, further = Starts(1, (0, 3)).spread(8, 4, CPU)
    assert torch.equal(Starts(2, (0,)).spread(8, 4, CPU)[0], first)
    assert torch.equal(Starts(1, (3,)).spread(8, 4, CPU)[0], further)
    assert not torch.equal(Starts(2, (3,)).spread(8, 4, CPU)[0], further)
