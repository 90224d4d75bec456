"""The benchmark's inputs, and how one call is measured."""

import ctypes
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

COMPONENTS = 3
UNSEEN = 2000
LIMIT = 10.0  # of detection, for every marker
PLATES = 8  # row i is on plate i % PLATES
SOME_CELLS = 1_000_000  # of the first rows, for the calls that are made on a batch of new rows


class Size(NamedTuple):
    n: int
    p: int
    n_boot: int
    epochs: int  # of the published recipe


SIZES = {
    "small": Size(200, 10, n_boot=200, epochs=1000),
    "long": Size(1_000_000, 20, n_boot=2, epochs=1),
    "wide": Size(500, 1000, n_boot=4, epochs=100),
}


def assays(
    n: int, p: int, plate_sd: float = 0.0, unseen: int = UNSEEN, means: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Training and unseen rows of raw readings: dose-response curves on three correlated latents.

    Some markers cross-react, the noise is multiplicative, and about one cell in twenty is reported at the LIMIT.
    """
    rng = np.random.default_rng(2027)
    reads = np.eye(3)[:, rng.permutation(p) % 3] + 0.3 * rng.random((3, p)) * (rng.random((3, p)) < 0.2)
    hill, half, top = rng.uniform(0.8, 3, p), rng.normal(0, 0.8, p), LIMIT * 10 ** rng.uniform(1.5, 3, p)
    plates = plate_sd * rng.standard_normal((PLATES, p))
    dose = (means + rng.standard_normal((n + unseen, 3)) + 0.4 * rng.standard_normal((n + unseen, 1))) @ reads
    noise = rng.normal(0, 0.2, dose.shape) + plates[np.arange(len(dose)) % PLATES]
    values = np.maximum(top * (0.005 + 1 / (1 + np.exp(hill * (half - dose)))) * np.exp(noise), LIMIT)
    return values[:n], values[n:]


def visits(n: int, p: int) -> pd.DataFrame:
    """Those assays at five visits of each subject, in two arms of which one rises with time."""
    subject, day = np.divmod(np.arange(n), 5)
    own = 0.7 * np.random.default_rng(1).standard_normal((subject[-1] + 1, 3))[subject]
    values = assays(n, p, unseen=0, means=own + 0.1 * (subject % 2 * day)[:, None])[0]
    return pd.DataFrame(values).add_prefix("V").assign(id=subject, arm=subject % 2, day=day)


def log_normal(n: int, p: int) -> np.ndarray:
    """Markers whose logs are straight in one of three latents, with no limit."""
    rng = np.random.default_rng(2027)
    return np.exp(rng.standard_normal((n, 3))[:, rng.integers(3, size=p)] + rng.normal(0, 0.5, (n, p)))


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def _megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(work: Callable[[], object]) -> Cost:
    """The best of up to ten runs in 0.3 seconds, and the first one's extra memory at its peak. Needs glibc."""
    ctypes.CDLL(None).malloc_trim(0)  # what earlier work has freed would otherwise be used without showing
    Path("/proc/self/clear_refs").write_text("5")
    held, times = _megabytes("VmRSS"), []
    while len(times) < 10 and sum(times) < 0.3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            peak = _megabytes("VmHWM") - held
    return Cost(min(times), peak)
