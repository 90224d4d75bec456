"""The examples and links of the Markdown pages. R CMD check runs the vignettes."""

import re

import numpy as np
import pytest
from helpers import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def examples(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


def run_python(page):
    names = {}
    exec(examples(ROOT / page, "python"), names)
    return names


def test_the_readme_finds_the_vaccine_in_the_first_component_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    p_values = run_python("README.md")["result"].terms.set_index("component").p_value
    assert p_values["C1"] < 0.001
    assert p_values["C2"] > 0.05


def test_the_guide_takes_a_long_export_to_a_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_python("docs/python.md")
    plan, readings = names["adjusted"].plan_, names["readings"]
    assert plan.n_floor.tolist() == readings[plan.index].lt(readings.lod, axis=0).sum().tolist()
    assert plan.n_ceiling.tolist() == readings[plan.index].gt(6000).sum().tolist()
    assert plan.n_ceiling.sum() > 0
    scores = names["adjusted"].normal_scores(names["trial"])
    assert np.corrcoef(scores[:, 0], names["latents"].chi1)[0, 1] > 0.9


def test_r_examples_run_and_print_what_the_pages_show(rscript, tmp_path):
    """Each page has its own variables. They share a process, since starting one takes seconds."""
    scripts = {f"{page.stem}-example.R": code for page in PAGES if (code := examples(page, "r"))}
    for name, code in scripts.items():
        (tmp_path / name).write_text(code, encoding="utf-8")
    printed = rscript("\n".join(f'source("{name}", new.env(), print.eval = TRUE)' for name in scripts))
    shown = re.findall(r"^#>(.*)", "\n".join(scripts.values()), re.MULTILINE)
    assert shown
    assert not [line for line in shown if line.split() not in map(str.split, printed.splitlines())]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text())
    assert not [link for link in links if not leads_somewhere(link)]


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/method.md"])
def test_the_source_files_that_a_page_names_exist(page):
    named = re.findall(r"`(\w[\w/]*(?:/|\.py|\.R))`", (ROOT / page).read_text())
    folders = [ROOT, ROOT / "R", *ROOT.glob("python/fsdam/**/")]
    assert named
    assert not [path for path in named if not any((folder / path).exists() for folder in folders)]
