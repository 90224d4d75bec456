"""What only very wide tables meet: work in blocks, and fewer units."""

import numpy as np
import pytest
from helpers import holed, panel

import fsdam
from fsdam.engine.machine import blocks
from fsdam.engine.numerics import pca
from fsdam.engine.stepwise.units import units_for


@pytest.mark.parametrize("share", [0, 0.3])
def test_blocks_change_nothing(share, monkeypatch):
    x = holed(panel(60, 150)[0], share)
    whole = fsdam.FSDAM(3).fit(x)
    monkeypatch.setattr(pca, "BAND", 25)
    monkeypatch.setitem(blocks.BLOCK_CELLS, "cpu", 2400)
    in_blocks = fsdam.FSDAM(3).fit(x)
    np.testing.assert_allclose(in_blocks.transform(x), whole.transform(x), atol=1e-7)
    np.testing.assert_allclose([in_blocks.mse_, in_blocks.pca_mse_], [whole.mse_, whole.pca_mse_], atol=1e-9)


def test_units_are_as_documented():
    assert [units_for(64, n, 6000) for n in (23, 200, 700)] == [32, 50, 64]
    assert [units_for(64, n, 12_500) for n in (23, 200, 700)] == [16, 32, 32]
    assert [units_for(64, n, 240_000) for n in (23, 700)] == [5, 32]
