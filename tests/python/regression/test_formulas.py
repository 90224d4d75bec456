"""Formulas, in the fit and in `predict`, and the input that is refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from studies import markers_in, straight, trial

import fsdam

TABLE = trial(36).assign(site=np.repeat([3, 1, 2], 48), age=np.repeat(np.linspace(20, 70, 36), 4))


@pytest.fixture(scope="module")
def model():
    return straight(TABLE)


@pytest.fixture(scope="module")
def result(model):
    return fsdam.regress(model, TABLE, "arm * bs(day, df=3) + C(site) + scale(age)", subject="id", random="day")


def test_terms_are_tested_whole(result):
    expected = {"arm": 1, "bs(day, df=3)": 3, "C(site)": 2, "scale(age)": 1, "arm:bs(day, df=3)": 3}
    assert dict(zip(result.terms.term, result.terms.df, strict=True)) == expected
    assert {"arm[T.vaccine]", "C(site)[T.2]", "C(site)[T.3]"} < set(result.coefficients.term)


def test_one_new_row_gets_the_fit_s_levels_centres_and_knots(result):
    covariates = TABLE[["arm", "day", "site", "age"]]
    found, everyone = result.predict(covariates.loc[[101]]), result.predict(covariates)
    pd.testing.assert_frame_equal(found, everyone.loc[[101]].reset_index(drop=True))
    assert result.predict(covariates[:0]).empty


def test_the_same_columns_in_another_form_give_the_same_means(model, result):
    other = fsdam.regress(model, TABLE, "0 + arm:C(day) + C(site) + age", subject="id", random="I(1000 * day + 5)")
    for name in ("estimate", "std_error"):
        np.testing.assert_allclose(other.predict()[name], result.predict()[name], atol=0.005)


def test_without_an_intercept_a_factor_s_test_is_still_that_its_levels_are_equal(model):
    found, expected = (fsdam.regress(model, TABLE, f"{one} + C(site) + day").terms for one in (0, 1))
    assert list(found.df) == [2, 1]
    np.testing.assert_allclose(found.statistic, expected.statistic, rtol=0.01)


def test_a_known_subject_gets_their_own_line_and_a_stranger_the_mean(result):
    own, mean = result.predict().estimate, result.predict(TABLE.drop(columns="id")).estimate
    assert np.square(own - TABLE.latent).mean() < 0.4 * np.square(mean - TABLE.latent).mean()
    with pytest.warns(UserWarning, match="has not seen the subjects"):
        np.testing.assert_allclose(result.predict(TABLE.assign(id="new")).estimate, mean)


def test_a_factor_s_own_order_gives_the_reference(model):
    ordered = TABLE.assign(arm=pd.Categorical(TABLE.arm, ["unused", "vaccine", "placebo"]))
    plain, turned = (fsdam.regress(model, each, "arm").coefficients.iloc[1] for each in (TABLE, ordered))
    assert (plain.term, turned.term) == ("arm[T.vaccine]", "arm[T.placebo]")
    assert turned.estimate == pytest.approx(-plain.estimate, abs=1e-4)


def test_polars_other_spellings_and_another_order_of_rows_give_the_same(model):
    expected = fsdam.regress(model, TABLE, "arm + day", subject="id")
    spelt = TABLE.assign(id=TABLE.id.where(TABLE.day != 1, TABLE.id.str.lower() + " "))
    for rows in pl.DataFrame(TABLE.to_dict("list")), spelt, TABLE.sample(frac=1, random_state=0):
        found = fsdam.regress(model, rows, "~ arm + day", subject="id")
        pd.testing.assert_frame_equal(found.coefficients, expected.coefficients, rtol=1e-4)
        pd.testing.assert_frame_equal(found.scores.sort_index(), expected.scores, atol=1e-4)
        assert type(found.impute()) is type(rows)
        assert len(found.predict(rows)) == len(rows)


def test_names_that_are_no_identifiers(model):
    renamed = TABLE.rename(columns={"day": "day: since dose", "age": "C"})
    found = fsdam.regress(model, renamed, "np.sqrt(`day: since dose`) + C")
    expected = fsdam.regress(model, TABLE, "np.sqrt(day) + age")
    np.testing.assert_allclose(found.predict(renamed[:5]).estimate, expected.predict(TABLE[:5]).estimate)


def test_no_terms_leave_the_variances(model):
    result = fsdam.regress(model, TABLE, "~ 1", subject="id")
    assert result.coefficients.estimate.item() == pytest.approx(0, abs=1e-3)
    assert result.variances.variance.sum() == pytest.approx(1, abs=0.02)
    assert result.terms.empty
    assert "only variances" in repr(result.summary())
    with pytest.raises(ValueError, match="no terms to draw"):
        result.plot()


def without(name):
    return TABLE.assign(**{name: TABLE[name].mask(TABLE.index == 7)})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"formula": "day + I(2 * day)"}, r'aliased terms.*"I\(2 \* day\)"'),
        ({"formula": "age + id"}, r'aliased terms.*"id\[T.P035\]"'),
        ({"formula": "0 + day"}, "needs its intercept"),
        ({"formula": "arm + dose"}, '"dose"'),
        ({"formula": "np.log(dose)"}, "dose"),
        ({"formula": "np.log(day)"}, r'"np.log\(day\)" is not a finite number in row 0'),
        ({"formula": "M1 ~ arm"}, "only a right-hand side"),
        ({"formula": "arm + (1 | id)"}, "random effects go in `subject`"),
        ({"formula": "arm +* day"}, "cannot be read"),
        ({"formula": ["arm"]}, "a formula as text"),
        ({"formula": "arm + M1"}, 'own markers, "M1"'),
        ({"X": without("day")}, '"day" is missing.* row 7'),
        ({"X": without("arm")}, '"arm" is missing.* row 7'),
        ({"X": without("id")}, '"id", is missing.* row 7'),
        ({"X": TABLE.drop(columns="M2")}, '"M2"'),
        ({"X": TABLE.query("arm == 'vaccine'")}, '"arm" has only one level'),
        ({"X": TABLE[:8]}, "`subject` has 2 level"),
        ({"X": markers_in(TABLE).to_numpy()}, "must be a data frame"),
        ({"subject": "who"}, '"who"'),
        ({"subject": TABLE.id}, "the name of a column"),
        ({"subject": None, "random": "day"}, "`random` needs `subject`"),
        ({"random": "age"}, '"age" never varies within a level of "id"'),
        ({"random": "day | id"}, "only a right-hand side"),
        ({"sample_weight": 1 + TABLE.day}, 'differs between the rows of "P000"'),
        ({"sample_weight": np.ones(5)}, "sample_weight"),
        ({"level": 95}, "`level`"),
        ({"model": fsdam.MonotoneFactors()}, "fit"),
    ],
)
def test_bad_input_is_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        fsdam.regress(**{"model": model, "X": TABLE, "formula": "arm * day", "subject": "id"} | arguments)


def test_models_that_cannot_serve_are_refused():
    with pytest.raises(ValueError, match="fitted with weights"):
        fsdam.regress(straight(TABLE, sample_weight=TABLE.age), TABLE, "arm")
    with pytest.raises(ValueError, match="published method"):
        fsdam.regress(fsdam.PublishedFSDAM(1, epochs=2).fit(markers_in(TABLE)), TABLE, "arm")


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (TABLE.assign(arm="booster"), '"arm" has levels that the regression has not seen: "booster"'),
        (TABLE.assign(site=9), r'levels of "C\(site\)" that the regression has not seen: 9'),
        (TABLE.assign(day="late"), '"day" was numbers'),
        (TABLE.assign(day=9), r"bs\(day"),
        (TABLE.drop(columns="age"), '"age"'),
        (without("age"), '"age" is missing'),
    ],
)
def test_bad_new_rows_are_named(result, new, message):
    with pytest.raises(ValueError, match=message):
        result.predict(new)
