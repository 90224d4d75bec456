"""Letting a fit use its memory again.

The GNU C library gives large blocks back to the system as soon as they are freed. Each new table in a computation
then starts on fresh pages, which the system must map and clear. That takes a fifth of the time of a fit to
10,000 x 20, and a quarter of one to 700 x 20,000.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

FEWEST_CELLS = 50_000  # a smaller table gains nothing
LARGE_BYTES = 2**25

# From <malloc.h>.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
KEEPING = {M_MMAP_MAX: 0, M_TRIM_THRESHOLD: -1}
# What the library sets for itself once it has freed large blocks.
USUAL = {M_MMAP_MAX: 65536, M_MMAP_THRESHOLD: LARGE_BYTES, M_TRIM_THRESHOLD: 2 * LARGE_BYTES}


@contextmanager
def reusing_memory(cells: float) -> Iterator[None]:
    """During work on a table of so many cells, freed memory stays with the process."""
    if cells < FEWEST_CELLS or platform.libc_ver()[0] != "glibc":
        yield
        return
    library = ctypes.CDLL(None)
    try:
        for setting in KEEPING.items():
            library.mallopt(*setting)
        yield
    finally:
        for setting in USUAL.items():
            library.mallopt(*setting)
        if 8 * cells > LARGE_BYTES:  # also return the free memory that lies between blocks in use
            library.malloc_trim(0)
