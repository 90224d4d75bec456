"""Tables as users have them, and arguments as they mistype them."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import QUICK, every_estimator, holed, largest_step_backwards, markers

import fsdam

quick = QUICK["FSDAM"]
COUNTS = holed((markers(40) * 100).round().iloc[:, :4].assign(high=markers(40).Y9.gt(0.5).astype(float)), 0.1)
NULLABLE = COUNTS.astype({"Y1": "Int64", "Y2": "Int16", "Y3": "Float64", "high": "boolean"})
FORMS = {
    "array": COUNTS.to_numpy(),
    "float32 in Fortran order": np.asfortranarray(COUNTS.to_numpy(np.float32)),
    "lists with None": COUNTS.astype(object).where(COUNTS.notna(), None).to_numpy().tolist(),
    "masked": np.ma.masked_equal(COUNTS.fillna(-999).to_numpy(int), -999),
    "nullable": NULLABLE,
    "decimals": COUNTS.map(lambda value: None if np.isnan(value) else Decimal(value)),
    "polars": pl.DataFrame({name: [None if v is pd.NA else v for v in NULLABLE[name].tolist()] for name in NULLABLE}),
    "odd names": COUNTS.set_axis(["", "a b", "IFN-\N{GREEK SMALL LETTER GAMMA}", "$x^$", "日本"], axis=1),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_every_form_gives_the_plain_result(form):
    model, plain = quick().fit(form), quick().fit(COUNTS)
    np.testing.assert_array_equal(model.transform(form), plain.transform(COUNTS))
    filled = model.impute(form)
    np.testing.assert_array_equal(np.asarray(filled, float), plain.impute(COUNTS))
    if hasattr(form, "columns"):
        assert type(filled) is type(form)
        assert list(model.summary().variables.index) == list(form.columns)


def test_every_column_that_is_not_numeric_is_named(data):
    rows = data.assign(id="007", day=pd.Timestamp("2020-01-01"), arm=pd.Categorical([1, 2] * 60), wait=pd.Timedelta(1))
    with pytest.raises(fsdam.InputError, match=r'(?s)"id" holds text.*"day" holds dates.*"arm" holds a factor.*"wait"'):
        quick().fit(rows)


@pytest.mark.parametrize(
    ("text", "advice"), [("<LOD (5)", "limit as a number"), ("ND", "not measured"), ("1,500", "comma"), ("n.d.", "")]
)
def test_a_marker_read_as_text_shows_its_first_odd_value(text, advice, data):
    rows = data.astype({"Y2": str})
    rows.loc[50, "Y2"] = text
    with pytest.raises(fsdam.InputError, match=f'"Y2" holds text, such as "{re.escape(text)}".*{advice}'):
        quick().fit(rows)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d * np.nan, "Every column of `X` is empty"),
        (lambda d: d.assign(Y4=d.Y4.mask(d.index == 17, -np.inf)), '-inf in column "Y4", row 17'),
        (lambda d: d.rename(columns={"Y2": "Y1"}), 'more than one column named "Y1"'),
        (lambda d: d[:2], "at least 3"),
        (lambda d: d * 0, "Every column of `X` is constant"),
        (lambda d: d[["Y1"]].assign(twin=3 * d.Y1), "at most 1 are possible"),
        (lambda d: d.Y1, "rows and columns"),
    ],
)
def test_unusable_data_is_refused_by_name(spoil, message, data):
    with pytest.raises(fsdam.InputError, match=message):
        quick().fit(spoil(data))


@pytest.mark.parametrize("constant", [7.0, [7.0, np.nan] * 60, [7.0] * 119 + [9.0], [7.0, 7 + 1e-15] * 60])
def test_a_constant_column_is_left_out_and_rebuilt(constant, data):
    weights, rows = np.r_[np.ones(119), 0], data.assign(flat=constant)[["flat", *data]]
    with pytest.warns(fsdam.DataWarning, match='"flat"') as caught:
        model = quick().fit(rows, sample_weight=weights)
    assert caught[0].filename == __file__
    np.testing.assert_allclose(model.mse_, quick().fit(data, sample_weight=weights).mse_)
    np.testing.assert_allclose(model.inverse_transform(model.transform(rows))[:, 0], 7)
    assert fsdam.bootstrap(model, rows, 3, sample_weight=weights).bands.shape[-1] == 10


def test_markers_at_a_detection_limit(data):
    floored = data.clip(lower=data.median().where(data.columns != "Y9"), axis=1)
    model = quick(3).fit(floored)
    assert largest_step_backwards(model) <= 1e-12
    np.testing.assert_allclose(model.summary().variables.at_floor, [0.5] * 8 + [0])


def test_imputed_values_respect_floors_and_signs(data):
    floored = holed(data.clip(lower=data.median(), axis=1))
    assert (quick(3).fit(floored).impute(floored) >= data.median() - 1e-12).all(axis=None)
    skewed = holed(np.exp(8 * data))
    assert quick(3).fit(skewed).impute(skewed).min(axis=None) >= 0


def test_integer_labels_are_labels(data):
    numbered = data.set_axis(range(1, 10), axis=1)
    assert quick(1, direction={1: 0}).fit(numbered).directions_[0, :2].tolist() == [0, 1]


def test_named_scores_are_matched_by_name(data, model):
    scores = pd.DataFrame(model.transform(data), columns=["C1", "C2", "C3"])
    np.testing.assert_array_equal(
        model.inverse_transform(scores[["C2", "C1"]]), model.inverse_transform(scores.values[:, :2])
    )
    with pytest.raises(fsdam.InputError, match="needs the first components"):
        model.inverse_transform(scores[["C2"]])


def test_new_columns_are_matched_by_name(data, model):
    shuffled = data[data.columns[::-1]].assign(id="x", other=np.inf)
    for rows in (shuffled, pl.DataFrame(shuffled.to_dict("list"))):
        np.testing.assert_array_equal(model.transform(rows), model.transform(data))
    with pytest.raises(fsdam.InputError, match=r'lacks columns.*"Y3", "Y5"'):
        model.transform(data.drop(columns=["Y3", "Y5"]))


@every_estimator
@pytest.mark.parametrize("n", [0, 1])
def test_one_row_or_none_keeps_its_shape(make, n, data):
    model = make(1).fit(data)
    assert model.transform(data[:n]).shape == model.normal_scores(data[:n]).shape == (n, 1)
    assert model.inverse_transform(np.zeros((n, 1))).shape == model.impute(data[:n]).shape == (n, 9)


@pytest.mark.parametrize("first", [[-1], [np.nan], [np.inf], [], ["a"], [1e12]])
def test_bad_weights_are_refused(first, data):
    with pytest.raises(fsdam.InputError, match="`sample_weight`"):
        quick().fit(data, sample_weight=[*first, *[1] * 119])


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        *(("n_components", value, "a whole number") for value in (2.5, 0, np.nan, True, "2")),
        ("n_components", 1.0, "1 for one component, or None"),
        ("direction", {"Y1": 1, 0: -1}, '"Y1" both by name and by position'),
        ("direction", "consistant", '"consistent", "contrast", "increasing"'),
        ("direction", {"Y1": 2}, "from -1 to 1"),
        ("direction", {"Z": 1}, '"Z", which the data does not'),
        ("hidden_units", 10**9, "from 1 to 4,096"),
        ("alpha", -1, "0 or more"),
        ("standardize", "no", "`True` or `False`"),
        ("device", "gpu", '"auto", "cpu"'),
        ("random_state", 1.5, "a whole number"),
    ],
)
def test_a_bad_argument_is_refused_with_what_is_allowed(name, value, allowed, data):
    with pytest.raises(fsdam.InputError, match=f"`{name}`.*{allowed}"):
        quick().set_params(**{name: value}).fit(data)


@pytest.mark.parametrize("other", [{"a": [1, 2, 3]}, "markers.csv", pl.LazyFrame({"a": [1, 2, 3]})])
def test_what_is_no_table_is_refused_by_its_type(other):
    with pytest.raises(fsdam.InputError, match=f"a data frame or an array, not {type(other).__name__}"):
        quick().fit(other)


def test_a_fit_that_cannot_fit_in_memory_is_refused_with_the_limit():
    with pytest.raises(fsdam.InputError, match=r"GiB of memory, and the limit is"):
        quick(hidden_units=4096, n_init=1000).fit(markers(12_000))
