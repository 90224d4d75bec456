"""Freed memory is used again during a fit, and given back after it."""

import platform

import psutil
import pytest
import torch
from fsdam.engine.machine.memory import reusing_memory

CELLS = 2**23
pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only the GNU C library is told anything")


def tables_held():
    return psutil.Process().memory_info().rss / (8 * CELLS)


def test_a_freed_table_stays_until_the_work_ends():
    with reusing_memory(CELLS):
        pass
    before = tables_held()
    with reusing_memory(CELLS):
        torch.ones(2, CELLS, dtype=torch.float64)
        assert tables_held() - before > 1.5
    assert tables_held() - before < 0.5
    torch.ones(2, CELLS, dtype=torch.float64)
    assert tables_held() - before < 0.5
