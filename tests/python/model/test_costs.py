"""The estimates of memory, against what fits take."""

import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np, psutil, fsdam
from fsdam.model import costs

def peak():
    return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

model, rng = fsdam.{model}, np.random.default_rng(0)
model.fit(rng.normal(size=(23, 30)))
values, before = rng.normal(size=(23, 4000)), psutil.Process().memory_info().rss
model.fit(values)
print(costs.fit_bytes(model._options(), *values.shape) / (peak() - before))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("model", ["FSDAM(12, max_iter=1, tol=1e9)", "PublishedFSDAM(12, epochs=2)"])
def test_a_wide_fit_takes_about_what_was_estimated(model):
    assert 0.75 < float(subprocess.check_output([sys.executable, "-c", SCRIPT.format(model=model)])) < 3
