"""The numbers behind the plots."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import QUICK, markers, panel, randn
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.cbook import boxplot_stats
from scipy.stats import chi2

import fsdam
from fsdam import figures
from fsdam.figures import ticks


def two_clouds(n=300):
    """Six markers of an arm, and three of a second latent that the arm moves as well."""
    rng = np.random.default_rng(0)
    arm, latent = np.arange(n) % 2 * 4.0, rng.standard_normal(n)
    signal = np.c_[np.tile(arm, (6, 1)).T, np.tile(latent + 0.6 * arm, (3, 1)).T]
    return signal + rng.normal(0, 0.1, signal.shape)


def off_the_curve(curves, v):
    inside = (curves.scores > curves.grid[0]) & (curves.scores < curves.grid[-1])
    return (curves.values[:, v] - np.interp(curves.scores, curves.grid, curves.curves[:, v]))[inside]


@pytest.fixture(scope="module")
def assays():
    """Log-normal markers with limits and a typo, one with zeros, an item and a constant."""
    rng = np.random.default_rng(0)
    latent = rng.standard_normal(300)
    data = pd.DataFrame(100 * np.exp(latent[:, None] + rng.normal(0, 0.2, (300, 6))), columns=list("abcdef"))
    data["item"] = pd.cut(latent + rng.normal(0, 0.3, 300), [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"])
    data["same"] = 1.0
    data.loc[0, "b"] = 1e9
    with pytest.warns(fsdam.DataWarning, match="same"):
        return data, fsdam.FSDAM(2, lower={"a": 50}, upper={"a": 400}).fit(data)


def test_a_curve_is_its_stage_s_decoder_at_the_earlier_medians(data, model):
    curves, scores = figures.curves(model, data, 3, ["Y9", 0]), model.transform(data)
    medians = np.median(scores[:, :2], 0)
    path = np.c_[np.tile(medians, (len(curves.grid), 1)), curves.grid]
    np.testing.assert_allclose(curves.curves, model.inverse_transform(path)[:, [8, 0]], atol=1e-9)
    np.testing.assert_allclose(figures.curves(model, data, 1, ["Y9", 0]).values, data[["Y9", "Y1"]], atol=1e-12)


@pytest.mark.parametrize(
    ("estimator", "component"), [(fsdam.FSDAM(2), 2), (fsdam.MonotoneFactors(2, flexibility=(1, 0)), 1)]
)
def test_points_are_partial_residuals(estimator, component):
    values = two_clouds()
    model = estimator.set_params(transformation="none").fit(values)
    curves, scores = figures.curves(model, values, component, range(9)), model.transform(values)
    residuals = values - model.inverse_transform(scores)
    inside = (curves.scores > curves.grid[0]) & (curves.scores < curves.grid[-1])
    for v in (0, 8):
        np.testing.assert_allclose(off_the_curve(curves, v), residuals[inside, v], atol=0.03)
    assert curves.note == f"Points are adjusted for C{3 - component}."


def test_points_are_cleared_of_covariates():
    data = markers(300).assign(plate=np.tile(list("ab"), 150))
    data.loc[data.plate == "b", "Y1"] += 2
    curves = figures.curves(fsdam.FSDAM(1, adjust="plate", transformation="none").fit(data), data, variables="Y1")
    assert off_the_curve(curves, 0).std() < 0.1
    assert curves.note == "Points are adjusted for plate."


def test_curves_come_strongest_first(data, model):
    curves = figures.curves(model, None, 2, n_variables=3)
    strongest = np.argsort(-np.abs(model.correlations_[:, 1]))[:3]
    assert curves.names == list(data.columns[strongest])
    assert set(curves.names) == {"Y6", "Y7", "Y8"}
    assert curves.note == "The 3 of 9 variables that follow C2 most."


def test_cells_are_marked_and_axes_follow_the_scales(assays):
    data, model = assays
    curves = figures.curves(model, data, variables=["a", "b", "item", "same"])
    marks = np.array(curves.key)[curves.marks.astype(int)]
    expected = np.select([data.a <= 50, data.a >= 400], ["At or below a limit", "At or above a limit"], "Measured")
    np.testing.assert_array_equal(marks[:, 0], expected)
    np.testing.assert_allclose(curves.values[:, 0], data.a.clip(50, 400))
    assert np.flatnonzero(marks[:, 1] == "Off the axis").tolist() == [0]
    assert data.b[1:].max() < curves.values[0, 1] < curves.axes[1].limits[1] < 2 * data.b[1:].max()
    assert [axis.log for axis in curves.axes[:3]] == [True, True, False]
    assert (curves.axes[2].ticks.tolist(), curves.axes[2].labels) == ([1, 2, 3], ["low", "mid", "high"])
    np.testing.assert_array_equal(curves.values[:, 2].round(), data.item.cat.codes + 1)
    assert len(set(curves.values[:, 2])) == len(data)
    assert (curves.values[:, 3] == 1).all()
    pair = figures.scatter(model, data, ["a", "b"])
    np.testing.assert_array_equal(
        np.array(pair.key)[pair.marks[1:].astype(int)] == "Measured", expected[1:] == "Measured"
    )


@given(st.floats(-8, 8), st.floats(0.02, 12), st.sampled_from([0.0, 0.5, 1.0, 3.0]))
def test_log_ticks_are_few_round_and_on_the_axis(start, decades, shifted):
    low = 10.0**start
    limits, shift = np.array([low, low * 10**decades]) - shifted * low, shifted * low
    found = ticks._log_ticks(limits, shift)
    assert 3 <= len(found) <= 7
    assert ((found >= limits[0]) & (found <= limits[1])).all()
    np.testing.assert_allclose(found, [float(f"{tick:.3g}") for tick in found])


def test_a_band_stays_on_a_log_axis(assays):
    model = assays[1]
    bands = np.stack([np.full((2, 41, 8), limit) for limit in (-5.0, 1e4)])
    replicates = SimpleNamespace(bands=bands, fit_mse=figures.errors(model).mse)
    curves = figures.curves(model, variables="c", bootstrap=replicates)
    assert 0 < curves.axes[0].limits[0] == curves.lower.max()
    assert (curves.upper == 1e4).all()


def test_the_heat_map_is_ordered_by_cluster_or_as_asked(data):
    model = QUICK["FSDAM"](3).fit(data[["Y9", "Y6", "Y1", "Y7", "Y2", "Y8", "Y3", "Y4", "Y5"]])
    whole, some = figures.correlation_map(model), figures.correlation_map(model, ["Y1", "Y9"])
    assert (whole.clusters, whole.dividers.tolist(), whole.note) == (["C1"] * 5 + ["C2"] * 3 + ["C3"], [5, 8], "")
    np.testing.assert_array_equal(some.correlations, model.correlations_[[2, 0]])


@pytest.mark.parametrize("count", [2, 8, 20, 38])
def test_the_heat_map_s_caption_is_true(count):
    rng = np.random.default_rng(0)
    latents = rng.standard_normal((200, 2))[:, [0] * 34 + [1] * 6]
    model = fsdam.FSDAM(2).fit(latents + rng.normal(0, np.linspace(0.1, 1, 40), (200, 40)))
    heat, sizes = figures.correlation_map(model, n_variables=count), np.abs(model.correlations_)
    shown = {int(name[1:]) for name in heat.names}
    strongest = int(re.search(r"(\d+) strongest", heat.note)[1])
    assert len(shown) == count
    assert shown >= set(np.argsort(-sizes.max(1))[:strongest])
    each = int(found[1]) if (found := re.search(r"top (\d)", heat.note)) else 0
    assert shown == {*np.argsort(-sizes.max(1))[:strongest], *np.argsort(-sizes, 0)[:each].ravel()}
    assert "C2" in heat.clusters


def test_large_data_is_cut_to_what_a_plot_can_show():
    values = panel(6000, 70)[0]
    model = QUICK["FSDAM"](3).fit(values)
    curves, biplot = figures.curves(model, values), figures.biplot(model, values)
    assert curves.values.shape == (5000, 16)
    assert curves.note.startswith("The 16 of 70 variables that follow C1 most. 5,000 of 6,000 rows, drawn at random.")
    assert np.diff(np.sort(biplot.places[biplot.correlations[:, 0] >= 0, 1])).min() > 0.1 * biplot.reach


def test_one_component_is_a_distribution_for_each_group(data, model):
    group = pd.Categorical(["z", "a", None] * 40, ["z", "unused", "a"])
    figure, scores = figures.scores(model, data, 2, group=group), model.transform(data)[:, 1]
    assert figure.box_labels == ["z (n = 40)", "a (n = 40)", "Missing (n = 40)"]
    np.testing.assert_array_equal(figure.points.round()[:, 0], [1, 2, 3] * 40)
    for g, box in enumerate(figure.boxes):
        (known,) = boxplot_stats(scores[g::3])
        np.testing.assert_allclose(box, [known[name] for name in ("whislo", "q1", "med", "q3", "whishi")])


def test_an_ellipse_is_at_chi_squared_s_distance(data, model):
    figure = figures.biplot(model, data, group=["a"] * 118 + ["b"] * 2)
    own = figure.scores[:118]
    around = figure.groups.ellipses[0] - own.mean(0)
    np.testing.assert_allclose((around @ np.linalg.inv(np.cov(own.T)) * around).sum(1), chi2.ppf(0.95, 2))
    assert np.isnan(figure.groups.ellipses[1]).all()
    assert figure.places[:, 0].max() > figure.groups.ellipses[0, :, 0].max()


def test_numbers_are_a_colour_scale_unless_they_are_a_few_codes(data, model):
    days = np.r_[np.nan, np.arange(119.0)]
    for group in (days, list(days), pd.array(days, "Int64"), pl.Series(days).fill_nan(None)):
        groups = figures.scores(model, data, group=group).groups
        assert groups.labels == []
        np.testing.assert_array_equal(groups.values, days)
    assert figures.scores(model, data, group=[0, 1] * 60).groups.labels == ["0", "1"]
    against = figures.scores(model, data.assign(day=days), 1, group="day")
    assert against.titles[0] == "day"
    np.testing.assert_array_equal(against.points, np.c_[days, model.transform(data)[:, 0]])


@pytest.mark.parametrize(
    ("group", "message"),
    [([1, 2], "each of the 120 rows"), ("arm", "name of a column"), (list(map(str, range(120))), "120 categories")],
)
def test_a_bad_group_is_refused(data, model, group, message):
    with pytest.raises(fsdam.InputError, match=message):
        figures.scores(model, data, group=group)


def test_a_diagnosis_names_the_most_distant_rows(data, model):
    rows = data.rename(index="id{}".format)
    rows.loc["id7", ["Y1", "Y3", "Y5", "Y9"]] = [0, 1, 0, np.nan]
    rows.loc["id8"] = np.nan
    result = model.diagnose(rows)
    figure = figures.diagnosis(result, 3)
    assert figure.names == ["All 119 rows", *result.distance.nlargest(3).index]
    assert (figure.names[1], figure.details[1]) == ("id7", f"{result.worst['id7']}; 8 measured, 1 missing")
    np.testing.assert_array_equal(figure.points[-3:], np.c_[result.distance.nlargest(3), [-1, -2, -3]])
    assert figure.outlying[-3]
    with pytest.raises(fsdam.InputError, match="must come from `diagnose`"):
        figures.diagnosis(data)


@pytest.mark.parametrize(
    "estimator",
    [fsdam.FSDAM(1), fsdam.MonotoneFactors(2), fsdam.NonlinearPCA(1), fsdam.PublishedFSDAM(1, epochs=301)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_history_ends_at_the_last_iteration(estimator):
    model = estimator.fit(fsdam.datasets.simulation(60, random_state=1).data)
    # The default method records the loss before its stage too, and Adam counts its first evaluation.
    assert figures.history(model).iterations[-1] == pytest.approx(model.n_iter_, abs=1)


def test_factors_have_one_history():
    model = fsdam.MonotoneFactors(2).fit(panel(80, 6, m=2)[0])
    drawn = figures.history(model)
    assert drawn.names == ["All together"]
    np.testing.assert_array_equal(drawn.loss, model.history_[1][:, None])


def test_a_far_cell_is_drawn_where_it_is_if_there_is_room():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 1)) + randn(300, 4).numpy() / 3).add_prefix("M")
    data.loc[[0, 1], "M0"] = 6.5, 500
    model = fsdam.FSDAM(1).fit(data)
    curves = figures.curves(model, data, variables="M0")
    assert model.plan_.high_fence["M0"] < 6.5
    assert curves.values[0, 0] == pytest.approx(6.5)
    assert [curves.key[int(mark)] for mark in curves.marks[:2, 0]] == ["Measured", "Off the axis"]
    assert "A cross at the edge" in curves.note


def test_a_factor_s_points_lie_about_its_curve_in_the_markers_own_units():
    rng = np.random.default_rng(0)
    inner = rng.normal(size=(600, 2))[:, np.arange(8) % 2] + rng.normal(0, 0.5, (600, 8))
    data = np.exp(3 * np.tanh(inner + 0.5))
    curves = figures.curves(fsdam.MonotoneFactors(2).fit(data), data, n_variables=4)
    for v in range(4):
        assert (off_the_curve(curves, v) > 0).mean() == pytest.approx(0.5, abs=0.08)


def test_the_covariate_map_finds_a_bad_plate_and_leaves_out_an_id():
    rng, plate = np.random.default_rng(0), np.arange(300) % 6
    data = markers(300).assign(plate=plate, noise=rng.normal(size=300), id=[f"p{i}" for i in range(300)])
    data.loc[plate == 2, "Y9"] += 3
    model = fsdam.FSDAM(3).fit(data.loc[:, :"Y9"])
    found, ranks = figures.covariate_map(model, data), pd.DataFrame(model.transform(data)).rank()
    within = (ranks - ranks.groupby(plate).transform("mean")).var(ddof=6)
    assert found.names == ["plate", "noise"]
    np.testing.assert_allclose(found.shares[0], (1 - within / ranks.var()).clip(0), atol=1e-9)
    assert found.shares[1].max() < 0.03 < 0.35 < found.shares[0].max()
    assert found.note == "Constant, IDs or dates: id."
    with pytest.raises(fsdam.InputError, match="no column of groups or numbers"):
        figures.covariate_map(model, data.loc[:, :"Y9"])
