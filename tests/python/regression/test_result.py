"""What a user does with a regression: forecasts, its page, its plots, and keeping it."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from studies import assays_of, markers_in, markers_of, row_of, straight, trial

import fsdam

TABLE = trial(80, interaction=0.8, readings=assays_of).assign(age=np.repeat(np.linspace(20, 70, 80), 4))


@pytest.fixture(scope="module")
def result():
    return fsdam.regress(fsdam.FSDAM(1).fit(markers_in(TABLE)), TABLE, "arm * day + age", subject="id", random="day")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_a_forecast_knows_each_person_s_own_level_in_each_marker():
    table, rng = trial(100, 5, rate=0.2), np.random.default_rng(1)
    x = markers_of(table.latent, rng, noise=0.3) + 0.7 * rng.standard_normal((100, 4)).repeat(5, 0)
    last = (table.day == 2) & (table.index < 300)
    given = table.assign(**x.mask(last, axis=0))
    filled = fsdam.regress(straight(given), given, "arm * day", subject="id", random="day").impute()
    pd.testing.assert_frame_equal(filled[~last], given[~last])
    # Without their own levels, the error could not be under 0.7^2 * 3 / 4 + 0.3^2.
    error, carried = (np.square(markers_in(guess) - x)[last].mean(axis=None) for guess in (filled, given.ffill()))
    assert error < min(0.35, 0.8 * carried)


def test_a_censored_cell_is_imputed_beyond_its_limit():
    table = trial(40)
    x = np.exp(markers_in(table))
    given, censored = table.assign(**x.clip(lower=0.5)), (x < 0.5).to_numpy()
    filled = fsdam.regress(straight(given, transformation="log", lower=0.5), given, "day", subject="id").impute()
    values = markers_in(filled).to_numpy()[censored]
    assert ((values > 0) & (values < 0.5)).all()
    assert np.corrcoef(np.log(values), np.log(x.to_numpy()[censored]))[0, 1] > 0.5


def test_it_survives_pickle_and_a_change_to_the_user_s_table():
    table = TABLE.assign(M0=TABLE.M0.mask(TABLE.day == 1))
    result = fsdam.regress(straight(table, transformation="log"), table, "C(arm) + bs(day, df=3)", subject="id")
    expected = result.predict(), result.impute()
    table["day"] = 0
    kept = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(kept.predict(), expected[0])
    pd.testing.assert_frame_equal(kept.impute(), expected[1])
    assert repr(kept) == repr(result)


def test_its_model_is_an_ordinary_one(result, tmp_path):
    result.model.save(tmp_path / "model")
    scores = np.asarray(fsdam.load(tmp_path / "model").transform(markers_in(TABLE)))[:, 0]
    assert np.corrcoef(scores, result.scores.C1)[0, 1] > 0.97
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.08)


def test_the_page_begins_with_the_answer(result):
    found, summary = row_of(result, "arm[T.vaccine]:day"), result.summary()
    lines = summary.heading()
    assert lines[0] == (
        f"C1, arm[T.vaccine]:day: {found.estimate:+.2f} SD "
        f"(95% interval {found.lower:.2f} to {found.upper:.2f}), p<0.001."
    )
    assert any(line.startswith("C1, arm[T.vaccine] at day = 0: +") for line in lines)
    assert any(line.startswith("C1, day at arm = placebo: +") for line in lines)
    assert "No clear effect of age, at the 5% level." in lines
    assert "The interactions' tests come out the same with straight curves." in lines
    assert '320 rows of 6 markers, from 80 subjects ("id").' in repr(summary)
    assert len(repr(summary).splitlines()) < 45


def test_a_reference_is_named_only_if_some_rows_are_at_it():
    model = straight(TABLE, transformation="log")
    page = repr(fsdam.regress(model, TABLE, "C(arm, contr.treatment('vaccine')) * center(day)"))
    assert "center(day) at arm = vaccine" in page
    assert "at the reference of center(day)" in " ".join(page.split())


def test_the_summary_s_second_scale_is_the_regression_with_straight_curves(result):
    model = fsdam.MonotoneFactors(1, flexibility=(0, 1)).fit(markers_in(TABLE))
    expected = row_of(fsdam.regress(model, TABLE, "arm * day + age", subject="id", random="day"), "arm[T.vaccine]:day")
    assert result.summary().scales.tests.straight_estimate.item() == pytest.approx(expected.estimate, abs=1e-3)


def test_users_text_stays_text():
    table = TABLE.assign(arm=TABLE.arm.map({"placebo": "$a_$", "vaccine": "<b>$\\x$"}))
    result = fsdam.regress(straight(table, transformation="log"), table, "arm + day")
    assert "<b>" not in result._repr_html_()
    result.plot().figure.canvas.draw()
    result.plot("arm", "day").canvas.draw()


def test_the_coefficients_are_drawn_with_their_intervals(result):
    ax, table = result.plot(), result.coefficients[1:]
    assert [tick.get_text() for tick in ax.get_yticklabels()] == list(table.term)
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], table[["lower", "upper"]])


def test_a_trajectory_is_the_prediction_at_the_other_covariates_mean(result):
    (ax,) = result.plot("day", "arm").axes
    assert [line.get_label() for line in ax.lines] == ["placebo", "vaccine"]
    for line in ax.lines:
        new = pd.DataFrame({"day": line.get_xdata(), "arm": line.get_label(), "age": 45})
        np.testing.assert_allclose(line.get_ydata(), result.predict(new).estimate, atol=0.01)
    np.testing.assert_allclose(np.concatenate(ax.collections[0].get_segments())[:, 1], result.scores.C1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"along": "dose"}, "`along`"), ({"by": "arm"}, "`along`"), ({"along": "day", "by": "age"}, "80 values")],
)
def test_a_plot_that_cannot_be_drawn_says_why(result, arguments, message):
    with pytest.raises(ValueError, match=message):
        result.plot(**arguments)
