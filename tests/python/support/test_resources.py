"""Memory limits, and progress in terminals and logs."""

import subprocess
import sys
import time

import pytest

import fsdam
from fsdam.support import resources

GIB = 2**30


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/", {"memory.max": "max"}, float("inf")),
        ("0::/", {"memory.max": GIB}, GIB),
        ("0::/job/step", {"job/memory.max": 2 * GIB, "job/step/memory.max": "max", "other/memory.max": 1}, 2 * GIB),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 3 * GIB}, 3 * GIB),
        (None, {}, float("inf")),
    ],
)
def test_the_limits_of_containers_and_jobs_are_read(membership, files, limit, tmp_path):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert resources.control_group_bytes(tmp_path) == limit


def test_a_fit_beyond_the_container_s_limit_is_refused(data, monkeypatch):
    monkeypatch.setattr(resources, "control_group_bytes", lambda: GIB)
    with pytest.raises(fsdam.InputError, match="this container or job"):
        fsdam.FSDAM(1, n_init=1000, hidden_units=256).fit(data)


@pytest.mark.skipif(sys.platform != "linux", reason="these limits are enforced on Linux")
def test_a_process_s_own_limit_counts():
    script = """
import psutil
from fsdam.support.resources import memory_left
process = psutil.Process()
process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2**28, psutil.RLIM_INFINITY))
print(*memory_left())
"""
    room, cause = subprocess.check_output([sys.executable, "-c", script], text=True).split(maxsplit=1)
    assert int(room) == pytest.approx(2**28, rel=0.05)
    assert "ulimit" in cause


@pytest.mark.parametrize("terminal", [False, True])
def test_a_terminal_gets_a_bar_and_a_log_a_line_each_minute(terminal, capsys, monkeypatch):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with resources.progress(150, "fold", None) as report:
        for now in range(150):
            report(now)
    printed = capsys.readouterr().err
    if terminal:
        assert printed.count("\r") >= 148
    else:
        assert printed.splitlines() == [f"fsdam: {done} of 150 folds after {done} s" for done in (2, 62, 122)]
