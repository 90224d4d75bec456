"""Threads, and CUDA graphs with a stand-in for the card."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from threading import Event
from unittest import mock

import numpy as np
import pytest
import torch
from helpers import assays, every_estimator, holed, markers
from torch.overrides import TorchFunctionMode

import fsdam
from fsdam.engine.machine import blocks, runtime
from fsdam.engine.machine.runtime import computing, replayable


@pytest.fixture
def _three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


class ThreadCounts(TorchFunctionMode):
    """Notes how many threads each matrix product is given."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if getattr(function, "__name__", "") in ("bmm", "baddbmm", "matmul", "__matmul__"):
            self.seen.add(torch.get_num_threads())
        return function(*args, **kwargs or {})


def threads_of_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.get_num_threads).result()


@pytest.mark.usefixtures("_three_threads")
@every_estimator
def test_small_work_has_one_thread_and_the_user_keeps_theirs(make, data):
    with ThreadCounts() as counts:
        model = make().fit(data)
        model.transform(data)
        fsdam.bootstrap(model, data, 2, n_jobs=1)
    assert counts.seen == {1}
    assert torch.get_num_threads() == threads_of_a_new_thread() == 3


@pytest.mark.usefixtures("_three_threads")
def test_large_work_has_the_user_s_threads(monkeypatch):
    monkeypatch.setattr(runtime, "THREADED_CELLS", 1000)
    model, data = fsdam.FSDAM(1), markers(200)
    for work in (model.fit, model.transform):
        with ThreadCounts() as counts:
            work(data)
        assert 3 in counts.seen


@pytest.mark.usefixtures("_three_threads")
def test_overlapping_callers_and_errors_leave_the_user_s_threads():
    entered, first_has_left = Event(), Event()

    def second():
        with computing():
            entered.set()
            first_has_left.wait(10)
        return torch.get_num_threads()

    with ThreadPoolExecutor(1) as pool:
        with computing():
            afterwards = pool.submit(second)
            entered.wait(10)
            with computing(10**9):
                assert torch.get_num_threads() == 1
        first_has_left.set()
        assert afterwards.result() == 3
    with pytest.raises(ZeroDivisionError), computing():
        _ = 1 / 0
    assert torch.get_num_threads() == threads_of_a_new_thread() == 3


@pytest.fixture
def events(monkeypatch):
    """What a stand-in for CUDA's graphs is asked to do."""
    log = []

    @contextmanager
    def capture(*_, **__):
        log.append("capture")
        yield
        log.append("end")

    monkeypatch.setattr(torch.cuda, "graph", capture)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: mock.Mock(replay=lambda: log.append("replay")))
    for name in ("device", "stream"):
        monkeypatch.setattr(torch.cuda, name, nullcontext)
    for name in ("Stream", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, mock.Mock())
    return log


def test_a_graph_is_not_captured_while_another_thread_computes(events):
    step = replayable(lambda: events.append("step"), torch.device("cuda", 0))

    def steps(count):
        with computing():
            for _ in range(count):
                step()

    with ThreadPoolExecutor(1) as pool:
        with computing():
            pool.submit(steps, 3).result()
        pool.submit(steps, 2).result()
    assert events == ["step", "step", "step", "capture", "step", "end", "replay", "replay"]


def test_no_thread_starts_computing_during_a_capture(events):
    def intrude():
        with computing():
            events.append("intruder")

    def work():
        if "capture" in events:
            with pytest.raises(TimeoutError):
                pool.submit(intrude).result(timeout=0.1)

    with ThreadPoolExecutor(1) as pool, computing():
        step = replayable(work, torch.device("cuda", 0))
        step()
        step()
    assert events.index("end") < events.index("intruder")


@pytest.mark.parametrize(("n", "p"), [(13_000, 6), (50, 400)])
@pytest.mark.usefixtures("_three_threads")
def test_the_size_of_the_blocks_changes_nothing(n, p, monkeypatch):
    values = holed(assays(n, p)[0].clip(lower=5), 0.1)  # floors and gaps together
    expected = fsdam.FSDAM(2).fit(values)
    monkeypatch.setitem(blocks.BLOCK_CELLS, "cpu", 2000)
    model = fsdam.FSDAM(2).fit(values)
    np.testing.assert_allclose(model.transform(values), expected.transform(values), atol=1e-6)
    np.testing.assert_allclose(model.correlations_, expected.correlations_, atol=1e-6)
