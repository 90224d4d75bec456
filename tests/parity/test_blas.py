"""PyTorch beside the OpenBLAS that many builds of R bring. tools/check-stock does this with conda-forge's PyTorch."""

import subprocess
import sys
from pathlib import Path

import pytest

OPENBLAS = Path(sys.base_prefix) / "lib" / "libopenblas.so.0"
PRODUCT = f"""
import ctypes
ctypes.CDLL("{OPENBLAS}", ctypes.RTLD_GLOBAL)
import numpy, torch
import fsdam.bridge
blocks = torch.arange(4800.0, dtype=torch.float64).sin().reshape(3, 40, 40)
numpy.testing.assert_allclose(blocks.bmm(blocks), numpy.einsum("bij,bjk->bik", blocks, blocks), atol=1e-10)
"""


@pytest.mark.skipif(not OPENBLAS.exists(), reason="needs conda-forge's OpenBLAS on Linux")
def test_a_batched_product_survives_an_openblas_that_was_loaded_first():
    done = subprocess.run([sys.executable, "-c", PRODUCT], capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
