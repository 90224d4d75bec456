"""The benchmark's inputs, and how one call is measured."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

COMPONENTS = 3
UNSEEN = 2000


class Size(NamedTuple):
    n: int
    p: int
    n_boot: int
    epochs: int  # of the published recipe


SIZES = {
    "small": Size(200, 10, n_boot=200, epochs=1000),
    "long": Size(1_000_000, 20, n_boot=4, epochs=1),
    "wide": Size(500, 1000, n_boot=20, epochs=100),
}


def assays(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and unseen rows of dose-response curves on three correlated latents, with some cross-reaction."""
    rng = np.random.default_rng(2027)
    reads = np.eye(3)[:, rng.permutation(p) % 3] + 0.3 * rng.random((3, p)) * (rng.random((3, p)) < 0.2)
    hill, half, floor = rng.uniform(0.8, 3, p), rng.normal(0, 0.8, p), rng.uniform(0, 0.1, p)
    dose = (rng.standard_normal((n + UNSEEN, 3)) + 0.4 * rng.standard_normal((n + UNSEEN, 1))) @ reads
    values = np.maximum(1 / (1 + np.exp(hill * (half - dose))) + rng.normal(0, 0.04, dose.shape), floor)
    values = (values - values[:n].mean(0)) / values[:n].std(0, ddof=1)
    return values[:n], values[n:]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def _megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(work: Callable[[], object]) -> Cost:
    """The best of up to twenty runs in two seconds, and the first one's extra memory at its peak. Needs Linux."""
    Path("/proc/self/clear_refs").write_text("5")
    held, times = _megabytes("VmRSS"), []
    while len(times) < 20 and sum(times) < 2:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            peak = _megabytes("VmHWM") - held
    return Cost(min(times), peak)
