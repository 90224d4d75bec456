"""Replicates in memory-bounded batches, through joblib: on local cores or on a Dask cluster."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from secrets import token_hex
from threading import get_ident
from typing import Any

import numpy as np
import torch
from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.parallel import get_active_backend

from fsdam import __version__
from fsdam.engine.machine.runtime import computing
from fsdam.model import costs
from fsdam.model.options import Options
from fsdam.support import checks
from fsdam.support.messages import DataWarning, InputError, UnfinishedWarning, listing, warn, word
from fsdam.support.resources import memory_left, on_device, progress, require_memory

MOST_REPLICATES = 100_000
BATCH_BYTES = {"cpu": 2**25, "cuda": 2**32}
CELLS_AT_ONCE = 2**25  # each worker copies the table, so the cores share one replicate of a larger table instead

Arrays = dict[str, np.ndarray]
Job = Callable[[range, torch.device], Arrays]

# Nothing can interrupt a worker thread, so its fit looks out for the end of the call that it serves.
_serving: dict[int, str] = {}  # thread -> call
_abandoned: set[str] = set()


def give_up_if_abandoned(_: int) -> None:
    if _serving.get(get_ident()) in _abandoned:
        raise InterruptedError


def run(job: Job, options: Options, shape: tuple[int, int, int], count: int, n_jobs: int | None, unit: str) -> Arrays:
    """The job's arrays for replicates 0 ... count - 1, stacked. Each fits m components to n rows of p: its `shape`.

    One that cannot be fitted is left out with a warning, and "number" says which are there.
    Batches depend on the data's size alone, so the results do not depend on the workers.
    """
    n, p, m = shape
    if n_jobs is not None:
        n_jobs = checks.whole("n_jobs", n_jobs, -1, 10_000) or None
    each = costs.replicate_bytes(options, n, p, m)
    require_memory(each, "One replicate", f"Use fewer rows, starts or {word('hidden_units')}.")
    size = (count * n, count * m * costs.cpu_seconds(options, n, p))

    def fit_all(choice: str, n_jobs: int | None) -> Arrays:
        # Each task holds its own data: as arguments it would be scattered to one Dask worker, and lost with it.
        batch = _Batch(job, choice, size, n * p, get_ident(), token_hex(8))
        with progress(count, unit, options.verbose) as report:
            return _in_batches(batch, count, each, n_jobs, report)

    if _dask_client():  # a worker's GPUs are not this machine's, so it settles the choice for itself
        stacked = fit_all(options.device, n_jobs or -1)
    else:
        stacked = on_device(options.device, *size, lambda device: fit_all(str(device), n_jobs))
    if 2 * (done := len(stacked.get("number", ()))) <= count:
        raise FloatingPointError(f"Only {done:,} of {count:,} {unit}s could be fitted. Use fewer components.")
    if done < count:
        warn(f"{count - done:,} of {count:,} {unit}s were singular, and are left out.", DataWarning)
    if unfinished := int((~stacked.pop("converged")).sum()):
        warn(f"{unfinished} of {count} fits were still improving at {word('max_iter')}.", UnfinishedWarning)
    return stacked


def _in_batches(batch: _Batch, count: int, each: float, n_jobs: int | None, report: Callable[[int], None]) -> Arrays:
    """Share out `count` replicates of `each` bytes, and stack the arrays of those that could be fitted."""
    kind = "cpu" if batch.choice in ("auto", "cpu") else "cuda"
    n_batches = min(count, int(np.ceil(count * each / BATCH_BYTES[kind])))
    edges = np.linspace(0, count, n_batches + 1).round().astype(int)
    at_once = min(int(memory_left()[0] / 2 // max(each, BATCH_BYTES[kind])), CELLS_AT_ONCE // batch.cells)
    workers = 1 if kind == "cuda" else max(1, min(cpu_count(), n_batches, at_once))
    tasks = (delayed(partial(batch, range(*ends)))() for ends in pairwise(edges))
    stacked, done = Arrays(), 0
    with _abandoning(batch.call):
        # Threads share the data and start at once; PyTorch releases the interpreter lock as it computes.
        parallel = Parallel(n_jobs or workers, prefer="threads", batch_size=1, return_as="generator")
        for parts, stop in zip(parallel(tasks), edges[1:], strict=True):
            for arrays in parts:
                for name, array in arrays.items():
                    if name not in stacked:
                        stacked[name] = np.empty((count, *array.shape[1:]), array.dtype)
                    stacked[name][done : done + len(array)] = array
                done += len(arrays["number"])
            report(int(stop))
    return {name: array[:done] for name, array in stacked.items()}


@dataclass(frozen=True)
class _Batch:
    """What a worker does with some replicates."""

    job: Job
    choice: str  # of device
    size: tuple[int, float]  # of the whole job, in rows and CPU seconds
    cells: int  # of one replicate
    caller: int  # the thread that waits for the results
    call: str

    def __call__(self, replicates: range) -> list[Arrays]:
        _serving[get_ident()] = self.call
        try:
            with suppress(InterruptedError):  # and free its tensors while the caller still waits
                give_up_if_abandoned(0)
                return on_device(self.choice, *self.size, partial(self._halving, replicates))
            return []
        finally:
            _serving.pop(get_ident(), None)

    def _halving(self, replicates: range, device: torch.device) -> list[Arrays]:
        """All at once, or in halves if memory runs out or one fails. Members never affect one another."""
        try:
            # Workers fill the cores; threads of their own would only compete.
            with computing(self.cells if get_ident() == self.caller else 0):
                return [self.job(replicates, device) | {"number": np.array(replicates)}]
        except MemoryError:
            if len(replicates) == 1:
                raise
        except FloatingPointError, torch.linalg.LinAlgError:  # type: ignore[attr-defined]
            if len(replicates) == 1:
                return []
        middle = len(replicates) // 2
        return self._halving(replicates[:middle], device) + self._halving(replicates[middle:], device)


@contextmanager
def _abandoning(call: str) -> Iterator[None]:
    """On an error or an interrupt, stop the workers and wait: one that is inside PyTorch at exit aborts Python."""
    try:
        yield
    except BaseException:
        _abandoned.add(call)
        _serving.pop(get_ident(), None)
        while call in _serving.copy().values():
            time.sleep(0.01)
        raise


def _dask_client() -> Any:
    """The client of the cluster that joblib has been told to use, if any."""
    client = getattr(get_active_backend()[0], "client", None)
    if client is not None:
        # joblib would wait for ever for a task that a worker cannot unpickle.
        versions = client.run(lambda: __import__("fsdam").__version__, on_error="return")
        if stale := [worker for worker, version in versions.items() if version != __version__]:
            raise InputError(f"Install fsdam {__version__} on these Dask workers: {listing(stale)}.")
    return client


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send batches to the Dask scheduler at this address, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A Dask scheduler needs the Python package `distributed`. Install it.") from error
    with Client(address, timeout=10), parallel_config(backend="dask"):
        yield
