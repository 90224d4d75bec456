"""The plots in matplotlib."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import QUICK, markers

import fsdam
from fsdam import plots


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_every_plot_renders_names_as_text_takes_a_title_and_saves_alike(tmp_path):
    data = markers().add_suffix(r" $\oops{$").rename(index="$^${}".format)
    model, group = QUICK["FSDAM"](3).fit(data), ["_a $^$", "b", None] * 40
    replicates = fsdam.bootstrap(model, data, 5)
    drawn = [
        *(plot(model, title="Mine") for plot in (plots.mse, plots.history, plots.correlations)),
        plots.scatter(model, data, [0, 1], 2, title="Mine"),
        plots.scores(model, data, [2], group=group, normal=True, title="Mine"),
        plots.scores(model, data, group=data.columns[0], title="Mine"),
        plots.diagnosis(model.diagnose(data), n_rows=3, title="Mine"),
        plots.covariates(model, data.assign(**{"$^$": group}), title="Mine"),
        replicates.plot(title="Mine"),
        fsdam.stability(model, data, 2).plot(title="Mine"),
        fsdam.cross_validate(model, data, n_repeats=1).plot(title="Mine"),
        plots.biplot(model, data, group=group, title="Mine"),
    ]
    panels = plots.curves(model, data, n_variables=4, bootstrap=replicates)
    for number, plot in enumerate([panels, *drawn]):
        plot.savefig(file := tmp_path / f"{number}.png", dpi=20)
        assert file.read_bytes().startswith(b"\x89PNG")
    assert {ax.get_title() for ax in drawn} == {"Mine"}
    assert len(panels.axes) == 4
    assert len(drawn[-1].get_legend().get_texts()) == 3
    assert drawn[-1].get_aspect() == 1
    assert (drawn[5].get_legend(), drawn[5].collections[0].colorbar.vmax) == (None, data.iloc[:, 0].max())
    np.testing.assert_array_equal(drawn[0].lines[0].get_ydata()[1:], model.mse_)


def test_a_plot_draws_on_given_axes_and_its_caption_can_be_replaced(data, model):
    _, (left, right) = plt.subplots(1, 2)
    assert plots.correlations(model, n_variables=4, ax=left) is left
    plots.correlations(model, n_variables=4, ax=right, caption="")
    assert ["variables" in ax.texts[-1].get_text() for ax in (left, right)] == [True, False]


def test_cross_validation_is_drawn_from_no_component_and_a_cap_is_no_choice(data):
    result = fsdam.cross_validate(fsdam.FSDAM(1), data, n_repeats=1, random_state=0, n_jobs=1)
    ax = result.plot()
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), [[0, result.null_error], [1, result.errors.error.item()]])
    assert "Still falling" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_marker_s_axis_is_spaced_as_its_scale():
    data = np.exp(6 * markers(200))
    data["Y2"] -= 3
    model = fsdam.FSDAM(3, transformation={"Y1": "log", "Y2": "log(x + 3)"}).fit(data)
    for ax, shift in zip(plots.curves(model, data, variables=["Y1", "Y2"]).axes, (0, 3), strict=True):
        low, middle, high = ax.transData.transform(np.c_[[0, 0, 0], np.array([2, 6, 18]) - shift])[:, 1]
        assert high - middle == pytest.approx(middle - low)
