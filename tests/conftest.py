import os
import signal
import subprocess

import matplotlib
import pytest
from helpers import markers
from hypothesis import HealthCheck, settings

import fsdam

matplotlib.use("agg")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it, and tests send it
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    return markers()


@pytest.fixture(scope="session")
def model(data):
    return fsdam.FSDAM(3, random_state=0).fit(data)


@pytest.fixture
def rscript(tmp_path):
    """Run code after library(fsdamr) in a process of its own, and return what it printed."""

    def run(code, **environment):
        (tmp_path / "script.R").write_text(f"library(fsdamr)\n{code}", encoding="utf-8")
        # Without the checkout on Python's path, R must use the engine that it installed.
        names = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | environment
        done = subprocess.run(
            ["Rscript", "script.R"], cwd=tmp_path, env=names, capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
