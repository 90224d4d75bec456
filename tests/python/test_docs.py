"""The examples in the docs."""

import re

import pytest
from helpers import ROOT


def examples(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(examples(page, "python"), names)
    assert names["model"].n_components_ == 3


@pytest.mark.parametrize(("page", "printed"), [("README.md", "FS-DAM, exact method"), ("docs/resampling.md", "upper")])
def test_r_examples_run(page, printed, rscript):
    assert printed in rscript(examples(page, "r"))
