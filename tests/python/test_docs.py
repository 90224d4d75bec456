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


def test_the_readme_s_r_example_runs(rscript):
    assert "FS-DAM, exact method" in rscript(examples("README.md", "r"))
