"""Each kind of work on the CPU, on the GPU, and where device="auto" sends it; and how far the answers differ."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import torch
from cases import COMPONENTS, assays, measure, visits

import fsdam

QUIET = {"random_state": 1, "verbose": False}
START = "import time, torch; t = time.time(); torch.linalg.eigh(torch.eye(3).cuda()); print(time.time() - t)"
Work = Callable[[str], np.ndarray]  # on a device


def fit(kind: type, x: np.ndarray, device: str, **options: int) -> np.ndarray:
    return kind(COMPONENTS, device=device, **QUIET, **options).fit(x).mse_


def scores(model: fsdam.FSDAM, x: np.ndarray, device: str) -> np.ndarray:
    return model.set_params(device=device).transform(x)


def bootstrap(model: fsdam.FSDAM, x: np.ndarray, count: int, device: str) -> np.ndarray:
    return fsdam.bootstrap(model.set_params(device=device), x, count, random_state=1).mse.mean(0)


def regression(model: fsdam.MonotoneFactors, table: pd.DataFrame, device: str) -> np.ndarray:
    return fsdam.regress(model.set_params(device=device), table, "arm * day", subject="id").coefficients["estimate"]


def works() -> Iterator[tuple[str, Work]]:
    for n, p in ((200, 10), (10**4, 20), (10**5, 20), (10**6, 20), (500, 1000), (10**4, 500), (700, 20_000)):
        x = assays(n, p)[0]
        yield f"fit, {n:,} x {p:,}", partial(fit, fsdam.FSDAM, x)
        if p <= 1000:
            yield f"joint fit, {n:,} x {p:,}", partial(fit, fsdam.MonotoneFactors, x)
        if p == 20:
            for name, kind in (("scores", fsdam.FSDAM), ("joint scores", fsdam.MonotoneFactors)):
                yield f"{name}, {n:,} x {p}", partial(scores, kind(COMPONENTS, **QUIET).fit(x[:2000]), x)
    for n, p, count in ((200, 10, 200), (200, 10, 2000), (5000, 20, 200)):
        x = assays(n, p)[0]
        yield (
            f"{count:,} replicates, {n:,} x {p}",
            partial(bootstrap, fsdam.FSDAM(COMPONENTS, **QUIET).fit(x), x, count),
        )
    for n, p in ((200, 10), (5000, 20), (500, 1000)):
        x = np.log(assays(n, p)[0])
        yield f"500 published epochs, {n:,} x {p:,}", partial(fit, fsdam.PublishedFSDAM, x, epochs=500)
    yield "free-form fit, 3,000 x 20", partial(fit, fsdam.NonlinearPCA, np.log(assays(3000, 20)[0]))
    for n in (2000, 100_000):
        table = visits(n, 20)
        model = fsdam.MonotoneFactors(COMPONENTS, **QUIET).fit(table.filter(like="V"))
        yield f"regression, {n:,} x 20", partial(regression, model, table)


def timed(work: Work, device: str) -> tuple[float, np.ndarray]:
    found: list[np.ndarray] = []
    return measure(lambda: found.append(np.asarray(work(device)))).seconds, found[0]


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, {torch.get_num_threads()} CPU threads, PyTorch {torch.__version__}")
    print(f"Starting CUDA: {float(subprocess.check_output([sys.executable, '-c', START])):.1f} s")
    print(f"{'':36}{'CPU, s':>8}{'GPU, s':>8}{'auto, s':>9}{'difference':>12}")
    for index, (name, work) in enumerate(works()):
        if index < 2:  # the first fits load the card's kernels
            work("cuda")
        (cpu, expected), (gpu, found), (auto, _) = (timed(work, device) for device in ("cpu", "cuda", "auto"))
        difference = np.abs(found - expected).max() / np.abs(expected).max()
        print(f"{name:36}{cpu:8.2f}{gpu:8.2f}{auto:9.2f}{difference:12.0e}", flush=True)
