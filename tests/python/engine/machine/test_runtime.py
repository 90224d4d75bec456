"""Threads and blocks."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
import torch
from helpers import assays, every_estimator, gap_takers, holed, markers
from torch.overrides import TorchFunctionMode

import fsdam
from fsdam.engine.machine import blocks, runtime
from fsdam.engine.machine.runtime import computing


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
    monkeypatch.setattr(runtime, "_cores", lambda: 8)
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


@pytest.mark.usefixtures("_three_threads")
def test_a_container_s_quota_bounds_the_threads(monkeypatch):
    monkeypatch.setattr(runtime, "_cores", runtime._cores.__wrapped__)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # which joblib takes as it takes a quota
    with computing(10**9):
        assert torch.get_num_threads() == 1


@gap_takers
def test_fits_work_under_deterministic_algorithms(make):
    values = holed(assays(60, 6)[0].clip(lower=5), 0.1)
    expected = make().fit(values).impute(values)
    torch.use_deterministic_algorithms(True)
    try:
        np.testing.assert_allclose(make().fit(values).impute(values), expected)
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(("n", "p"), [(13_000, 6), (50, 400)])
@pytest.mark.usefixtures("_three_threads")
def test_the_size_of_the_blocks_changes_nothing(n, p, monkeypatch):
    values = holed(assays(n, p)[0].clip(lower=5), 0.1)  # floors and gaps together
    expected = fsdam.FSDAM(2).fit(values)
    monkeypatch.setattr(blocks, "CPU_CELLS", 2000)
    model = fsdam.FSDAM(2).fit(values)
    np.testing.assert_allclose(model.transform(values), expected.transform(values), atol=1e-3)
    np.testing.assert_allclose(model.correlations_, expected.correlations_, atol=1e-3)
