"""The reproductions in inst/paper, at their quick setting, against the papers and against closed forms.

That setting undertrains the published recipe, so it is trained in full once, on the paper's simulation.
"""

from importlib import import_module

import numpy as np
import pytest
from helpers import ROOT, SHARED, hvtn505

import fsdam

NOISE_LINE = 0.05  # the paper's Figure 2 draws the simulation's noise here


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    trial = SHARED / "hvtn505tier1.csv"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "inst" / "paper")
        reproduce = import_module("reproduce").reproduce
        return reproduce(tmp_path_factory.mktemp("paper"), "quick", trial if trial.exists() else None)


def left_by_pca(data):
    """The share of the variance that 1, 2, ... principal components leave."""
    return 1 - np.linalg.eigvalsh(np.corrcoef(np.transpose(data)))[::-1].cumsum() / data.shape[1]


def test_every_table_and_figure_is_written(report):
    assert {path.stem for path in report.folder.glob("*.png")} >= {
        "figure_2",
        "figure_3",
        "figure_4",
        "takane",
        "vacuum",
    }
    written = (report.folder / "tables.txt").read_text()
    assert [title for title in report.tables if title not in written] == []


def test_takane_s_examples_are_rebuilt_almost_perfectly(report):
    table = report.tables["Takane's examples"]
    assert (table["MSE"] < 1e-3).all()
    assert (table["Spearman after a linear map"] >= 0.9833).all()  # his figure for the cylinders
    helix = fsdam.datasets.helix().data
    assert table.loc["helix", "PCA's MSE"] == pytest.approx(left_by_pca(helix)[0] * (1 - 1 / len(helix)))
    assert table.loc["helix", "FSDAM's MSE"] > 0.3  # no monotone curve follows a helix


def test_figure_2_s_error_is_below_the_paper_s_and_near_the_noise(report):
    table = report.tables["Figure 2"]
    assert 0.8 * NOISE_LINE < table.loc["default", "median"] < table.loc["grid", "paper"]
    assert table.loc["default", "sets below clamp"] == report.n_sets


@pytest.mark.parametrize("design", ["plain", "mixed"])
def test_figure_3_needs_three_components_and_pca_more(design, report):
    data = fsdam.datasets.simulation(mixed=design == "mixed", random_state=1).data
    needed = report.tables["Figure 3"][design]
    assert needed["default"] == 3 < needed["PCA"] == 1 + np.argmax(left_by_pca(data) <= 0.1)


def test_figure_4_s_latents_are_recovered_and_less_well_when_mixed_or_from_few_rows(report):
    by_design = report.tables["Figure 4"].xs("default", level=1)
    assert by_design.loc["plain"].min() > 0.95
    assert 0.9 < by_design.loc["mixed"].mean() < by_design.loc["plain"].mean()
    by_size = report.tables["Sample size"].loc["default"].mean(axis=1)
    assert 0.9 < by_size[50] < by_size[250]


def test_no_curve_falls_in_a_vacuum(report):
    table = report.tables["The vacuum"]
    assert table.loc["default", "largest fall, in SD"] < 1e-10
    assert table.loc["grid", "largest fall, in SD"] < 0.01
    assert table.loc["default", "widest gap / range"] < 0.15


def test_figure_6_and_table_2(report):
    data = hvtn505()
    errors, correlations = report.tables["Figure 6a"], report.tables["Table 2"]
    np.testing.assert_allclose(errors.loc["PCA"], left_by_pca(data) * (1 - 1 / len(data)), atol=1e-4)
    assert errors.loc["default", 1] < errors.loc["PCA", 1]
    assert report.tables["Figure 6b"]["default"].item() > 0.95
    paper, ours = correlations["paper"], correlations["default"]
    np.testing.assert_allclose(ours["C1"], paper["C1"], atol=0.21)
    for component in ("C2", "C3"):  # IgA and CD8 each have a component of their own
        assert ours.loc[paper[component].idxmax(), "C2":].max() >= 0.7


def test_iga_and_cd8_have_the_second_and_third_components_as_in_the_paper():
    markers = hvtn505()
    leading = markers.columns[np.abs(fsdam.FSDAM(3).fit(markers).correlations_).argmax(0)]
    assert [name[:3] for name in leading[1:]] == ["IgA", "CD8"]
