"""The summary's tables, and the page that is printed of them."""

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, error, markers, panel

import fsdam
from fsdam.report.display import Tables


@pytest.fixture(scope="module")
def serology():
    data = pd.DataFrame(100 * np.exp(3 * panel(150, 100, m=10)[0])).add_prefix("antigen")
    data.iloc[0, 3] = 1e12
    return data


@pytest.mark.parametrize("estimator", [fsdam.FSDAM, fsdam.MonotoneFactors])
def test_a_large_panel_prints_a_page_and_keeps_its_tables(serology, estimator):
    model = estimator(10, transformation="auto", lower={"antigen7": serology.antigen7.median()}).fit(serology)
    summary = model.summary()
    lines = str(summary).splitlines()
    assert len(lines) <= 55
    assert max(map(len, lines)) <= 80
    assert f"explain {model.explained_variance_ratio_.sum():.1%} of the variance" in lines[0]
    assert "antigen7 50%" in str(summary)
    assert "antigen3 (1)" in " ".join(str(summary).split())
    assert (summary.variables.shape[0], summary.correlations.shape) == (100, (100, 10))
    strengths = summary.correlations if summary.loadings is None else summary.loadings
    for component, leaders in summary.leaders.groupby("component"):
        assert leaders.variable.tolist() == strengths[component].abs().nlargest(2).index.tolist()


def test_a_small_panel_prints_every_variable_under_its_cluster(model):
    summary = model.summary()
    assert summary.leaders.set_index("variable").component.to_dict() == summary.variables.cluster.to_dict()
    assert all(f" {name} " in str(summary) for name in summary.variables.index)


def test_with_no_number_given_the_summary_is_of_the_leading_components(data):
    model = fsdam.FSDAM(transformation="none").fit(data)
    every, three = model.summary(), fsdam.FSDAM(3, transformation="none").fit(data).summary()
    assert (every.n_leading, len(every.components)) == (3, 9)
    pd.testing.assert_frame_equal(every.variables, three.variables, atol=1e-6)
    assert every.variables.explained.mean() == pytest.approx(1 - error(model, data, 3) * 120 / 119)
    assert str(every).startswith("The first 3 of 9 components")
    assert fsdam.figures.correlation_map(model).components == ["C1", "C2", "C3"]


def test_each_covariate_has_its_share():
    rng = np.random.default_rng(0)
    data = markers(400).assign(plate=np.tile(list("ab"), 200), age=rng.standard_normal(400))
    data.loc[data.plate == "b", "Y3"] += 2 * data.Y3.std()  # as much variance again
    summary = fsdam.FSDAM(3, adjust=["age", "plate"], transformation="none").fit(data).summary()
    assert summary.covariates.variable["plate"] == "Y3"
    assert summary.covariate_shares.plate["Y3"] == pytest.approx(0.5, abs=0.1)
    assert summary.covariates.share["age"] < 0.02
    assert "Covariates:" in str(summary)


def test_near_ties_are_named_unasked():
    rng = np.random.default_rng(0)
    latents = np.linalg.qr(rng.standard_normal((300, 2)))[0] * np.sqrt(300)
    equal, unequal = (
        fsdam.FSDAM(2).fit(np.repeat(latents, sizes, 1) + rng.normal(0, 0.3, (300, 12))).summary()
        for sizes in ([6, 6], [9, 3])
    )
    assert "Nearly tied with the next-best axis: C1." in str(equal)
    assert "tied" not in str(unequal)
    assert equal.components.tie["C1"] > 0.16 > unequal.components.tie.max()


def test_a_long_table_says_what_was_cut():
    class Long(Tables):
        def heading(self):
            return ["word " * 30]

        def tables(self):
            return {"Numbers": pd.DataFrame(np.ones((25, 13)))}

    lines = str(Long()).splitlines()
    assert (len(lines), lines[-1]) == (26, "... and 5 more rows and 1 more columns")


def test_a_summary_in_a_notebook_escapes_names():
    html = QUICK["FSDAM"]().fit(markers().add_prefix("<b>")).summary()._repr_html_()
    assert "&lt;b&gt;Y1" in html
    assert "<b>" not in html
