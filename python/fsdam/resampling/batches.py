"""Replicates in memory-bounded batches, through joblib: on local cores or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import pairwise
from secrets import token_hex
from threading import get_ident

import numpy as np
import torch
from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.parallel import get_active_backend

from fsdam import __version__
from fsdam.engine.numerics.runtime import computing
from fsdam.model import costs
from fsdam.model.options import Options
from fsdam.support import checks
from fsdam.support.messages import InputError, UnfinishedWarning, listing, warn, word
from fsdam.support.resources import pick_device, progress, require_memory

MOST_REPLICATES = 100_000
BATCH_BYTES = {"cpu": 2**25, "cuda": 2**32}

Arrays = dict[str, np.ndarray]

# Nothing can interrupt a worker thread, so its fit looks out for the end of the call that it serves.
_serving: ContextVar[str] = ContextVar("serving", default="")
_abandoned: set[str] = set()


def give_up_if_abandoned(_: int) -> None:
    if _serving.get() in _abandoned:
        raise InterruptedError


Job = Callable[[range, torch.device], Arrays]


def run(job: Job, options: Options, shape: tuple[int, int, int], count: int, n_jobs: int | None, unit: str) -> Arrays:
    """The job's arrays for replicates 0 ... count - 1, stacked. Each fits m components to n rows of p: its `shape`.

    Batches depend on the data's size alone, so the results do not depend on the workers.
    """
    n, p, m = shape
    device = pick_device(options.device, count * n, count * m * costs.cpu_seconds(options, n, p))
    each = costs.working_bytes(options, n, p) + 32 * n * (p + m)
    require_memory(each, "One replicate", f"Use fewer rows, starts or {word('hidden_units')}.")
    n_batches = min(count, int(np.ceil(count * each / BATCH_BYTES[device.type])))
    edges = np.linspace(0, count, n_batches + 1).round().astype(int)
    if n_jobs is not None:
        n_jobs = checks.whole("n_jobs", n_jobs, -1, 10_000) or None
    local = 1 if device.type == "cuda" else max(1, min(cpu_count(), n_batches, int(2**33 // each)))
    # Each task holds its own data: as arguments it would be scattered to one Dask worker, and lost with it.
    caller, call, workers = get_ident(), token_hex(8), _workers(local)
    tasks = (delayed(partial(_run_batch, job, range(*ends), device, n * p, caller, call))() for ends in pairwise(edges))
    stacked: Arrays = {}
    with progress(count, unit, options.verbose) as report, _abandoning(call):
        # Threads share the data and start at once; PyTorch releases the interpreter lock as it computes.
        parallel = Parallel(n_jobs or workers, prefer="threads", batch_size=1, return_as="generator")
        for arrays, (start, stop) in zip(parallel(tasks), pairwise(edges), strict=True):
            for name, array in arrays.items():
                if name not in stacked:
                    stacked[name] = np.empty((count, *array.shape[1:]), array.dtype)
                stacked[name][start:stop] = array
            report(int(stop))
    if unfinished := int((~stacked.pop("converged")).sum()):
        warn(f"{unfinished} of {count} fits were still improving at {word('max_iter')}.", UnfinishedWarning)
    return stacked


@contextmanager
def _abandoning(call: str) -> Iterator[None]:
    try:
        yield
    except BaseException:
        _abandoned.add(call)
        raise


def _workers(local: int) -> int:
    """All of a Dask cluster's workers, or so many local ones."""
    client = getattr(get_active_backend()[0], "client", None)
    if client is None:
        return local
    # joblib would wait for ever for a task that a worker cannot unpickle.
    versions = client.run(lambda: __import__("fsdam").__version__, on_error="return")
    if stale := [worker for worker, version in versions.items() if version != __version__]:
        raise InputError(f"Install fsdam {__version__} on these Dask workers: {listing(stale)}.")
    return -1


def _run_batch(job: Job, replicates: range, device: torch.device, cells: int, caller: int, call: str) -> Arrays:
    _serving.set(call)
    with computing(cells if get_ident() == caller else 0):  # workers fill the cores; their threads would only compete
        return job(replicates, device)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send batches to the Dask scheduler at this address, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client  # noqa: PLC0415 - an optional extra
    except ImportError as error:
        raise InputError("A Dask scheduler needs the Python package `distributed`. Install it.") from error
    with Client(address, timeout=10), parallel_config(backend="dask"):
        yield
