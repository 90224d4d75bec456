"""Batches that run out of memory, or are interrupted."""

import signal
import time
from threading import Event, main_thread

import numpy as np
import pytest
import torch

import fsdam
from fsdam.model.options import MonotoneOptions
from fsdam.resampling import batches


def run(job, count, n_jobs=1):
    return batches.run(job, MonotoneOptions(verbose=False), (10, 2, 1), count, n_jobs, "fit")


def with_room_for(most):
    def job(numbers, _):
        if len(numbers) > most:
            raise torch.cuda.OutOfMemoryError
        return {"number": np.array(numbers), "converged": np.ones(len(numbers), bool)}

    return job


def test_a_batch_that_does_not_fit_on_the_gpu_is_halved():
    np.testing.assert_array_equal(run(with_room_for(2), 11)["number"], np.arange(11))


def test_one_replicate_that_does_not_fit_gives_the_remedy():
    with pytest.raises(MemoryError, match=r'GPU ran out of memory.*device="cpu"'):
        run(with_room_for(0), 11)


def singular_at(bad):
    def job(numbers, _):
        if bad & set(numbers):
            torch.linalg.cholesky(torch.zeros(2, 2))
        return {"converged": np.ones(len(numbers), bool)}

    return job


def test_a_singular_replicate_is_left_out_and_named_unless_most_are():
    with pytest.warns(fsdam.DataWarning, match="2 of 6 fits were singular"):
        assert run(singular_at({1, 4}), 6)["number"].tolist() == [0, 2, 3, 5]
    with pytest.raises(FloatingPointError, match="Only 2 of 6"):
        run(singular_at({0, 1, 2, 3}), 6)


def test_no_worker_is_still_computing_after_an_interrupt(monkeypatch):
    """One that is inside PyTorch as the interpreter exits aborts it."""
    monkeypatch.setitem(batches.BATCH_BYTES, "cpu", 1)
    computing, both = set(), Event()

    def job(numbers, _):
        computing.add(numbers)
        try:
            if numbers.start == 0:
                both.wait(10)
                time.sleep(0.1)  # joblib has dealt out its first tasks
                signal.pthread_kill(main_thread().ident, signal.SIGINT)
            both.set()
            for _ in range(50):
                time.sleep(0.2)  # one long operation
                batches.give_up_if_abandoned(0)
        finally:
            computing.remove(numbers)

    with pytest.raises(KeyboardInterrupt):
        run(job, 6, n_jobs=2)
    assert both.is_set()
    assert not computing
