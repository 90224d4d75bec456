"""The numbers behind the plots, the plots themselves, and the summary's display."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import QUICK, markers, panel

import fsdam
from fsdam import figures, plots


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_a_curve_is_its_stage_s_decoder_at_the_earlier_medians(data, model):
    curves, scores = figures.curves(model, data, 3, ["Y9", 0]), model.transform(data)
    path = np.c_[np.tile(np.median(scores[:, :2], 0), (len(curves.grid), 1)), curves.grid]
    np.testing.assert_allclose(curves.curves, model.inverse_transform(path)[:, [8, 0]], atol=1e-9)
    np.testing.assert_array_equal(curves.values, data[["Y9", "Y1"]])


def test_the_heat_map_is_ordered_by_cluster(data):
    shuffled = data[["Y9", "Y6", "Y1", "Y7", "Y2", "Y8", "Y3", "Y4", "Y5"]]
    assert figures.correlation_map(QUICK["FSDAM"](3).fit(shuffled)).clusters == ["C1"] * 5 + ["C2"] * 3 + ["C3"]


def test_large_data_is_cut_to_what_a_plot_can_show():
    values = panel(6000, 70)[0]
    model = QUICK["FSDAM"](3).fit(values)
    curves, biplot = figures.curves(model, values), figures.biplot(model, values)
    assert (curves.values.shape, curves.note) == ((5000, 60), "; the 60 strongest of 70 variables")
    assert np.diff(np.sort(biplot.label_heights[biplot.correlations[:, 0] >= 0])).min() > 0.089


def test_every_plot_renders_names_as_text_and_takes_a_title():
    data = markers().add_suffix(r" $\oops{$")
    model, group = QUICK["FSDAM"](3).fit(data), ["_a $^$", "b", None] * 40
    replicates = fsdam.bootstrap(model, data, 5)
    drawn = [
        *(plot(model, title="Mine") for plot in (plots.mse, plots.history, plots.correlations)),
        plots.scatter(model, data, [0, 1], 2, title="Mine"),
        plots.scores(model, data, [2], normal=True, title="Mine"),
        replicates.plot(title="Mine"),
        fsdam.stability(model, data, 2).plot(title="Mine"),
        fsdam.cross_validate(model, data, n_repeats=1).plot(title="Mine"),
        plots.biplot(model, data, group=group, title="Mine"),
    ]
    panels = plots.curves(model, data, bootstrap=replicates)
    for figure in (panels, *(ax.figure for ax in drawn)):
        figure.canvas.draw()
    assert {ax.get_title() for ax in drawn} == {"Mine"}
    assert len(panels.axes) == 9
    assert len(drawn[-1].get_legend().get_texts()) == 3
    np.testing.assert_array_equal(drawn[0].lines[0].get_ydata()[1:], model.mse_)


def test_a_summary_in_a_notebook_escapes_names():
    html = QUICK["FSDAM"]().fit(markers().add_prefix("<b>")).summary()._repr_html_()
    assert "&lt;b&gt;Y1" in html
    assert "<b>" not in html
