"""What stored cells mean, in every library's frames, and the way back."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import QUICK
from hypothesis import given, settings
from hypothesis import strategies as st

import fsdam
from fsdam.tables.filling import completed
from fsdam.tables.table import Columns, read

nan = np.nan
GRADES = ("none", "mild", "severe")
PANEL = pd.DataFrame(
    {
        "il6": ["3.5", "<0.5", None, "> 1e5"],
        "plate": ["b", "a", "C", None],
        "grade": pd.Categorical(["severe", None, "none", "none"], GRADES, ordered=True),
        "crp": [1, 2, 3, 4],
        "male": [True, False, False, True],
        "age": [30, nan, 50, 60],
    }
)
COVARIATES = ["plate", "male", "age"]
LIBRARIES = {
    "pandas": lambda frame: frame,
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "polars": lambda frame: pl.DataFrame(
        pl.Series(name, cells.astype(object).where(cells.notna(), None).tolist(), polars_type(cells))
        for name, cells in frame.items()
    ),
}
every_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=list(LIBRARIES))


def polars_type(cells):
    if cells.dtype == "category":
        return pl.Enum(list(cells.cat.categories)) if cells.cat.ordered else pl.Categorical


def columns_of(table):
    return Columns(table.names, True, np.full(len(table.names), nan), table.levels)


LIKE = columns_of(read(PANEL, covariates=COVARIATES))


@every_library
def test_markers_and_covariates(convert):
    table = read(convert(PANEL), covariates=COVARIATES[:2], optional=["age", "arm"])
    assert table.names == ("il6", "grade", "crp")
    np.testing.assert_array_equal(table.values, [[3.5, 3, 1], [0.5, nan, 2], [nan, 1, 3], [1e5, 1, 4]])
    np.testing.assert_array_equal(table.sides, [[0, 0, 0], [-1, 0, 0], [0, 0, 0], [1, 0, 0]])
    assert table.levels == {1: GRADES}
    np.testing.assert_equal(
        table.covariates,
        {
            "plate": ([2, 1, 0, nan], ("C", "a", "b")),
            "male": ([1, 0, 0, 1], ("FALSE", "TRUE")),
            "age": ([30, nan, 50, 60], None),
        },
    )


@every_library
def test_new_columns_are_matched_by_name(convert):
    new = read(convert(PANEL[PANEL.columns[::-1]].assign(day=pd.Timestamp(0))), LIKE)
    np.testing.assert_equal(new[:4], read(PANEL, covariates=COVARIATES)[:4])


def test_plain_numbers_are_not_copied():
    array = np.random.default_rng(0).random((5, 3))
    for data in (array, pd.DataFrame(array, copy=False)):
        assert np.shares_memory(read(data).values, array)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([("", 0), ("<", -1), (" < ", -1), ("≤", -1), ("<=", -1), (">", 1), ("≥ ", 1), (">=", 1)]),
            st.floats(allow_nan=False, allow_infinity=False),
        )
    )
)
def test_text_gives_back_its_numbers_and_sides(cells):
    cells = [*cells, (("<", -1), 1.0)]
    table = read([[f"{sign}{value}" if sign else value] for (sign, _), value in cells])
    assert table.values[:, 0].tolist() == [value for _, value in cells]
    assert table.sides[:, 0].tolist() == [side for (_, side), _ in cells]


@pytest.mark.parametrize("odd", ["<", "<nan", "<inf", "<<1", "1_0", "1-2", ">LOD", "5 pg/mL"])
def test_unreadable_text_is_shown(odd):
    with pytest.raises(fsdam.InputError, match=f'"a" holds text, such as "{odd}"'):
        read(pd.DataFrame({"a": ["<1", "2", odd, "ND"]}))


def test_text_that_is_all_numbers_needs_evidence_of_being_a_marker():
    rows = pd.DataFrame({"a": ["1.5", "nan", " ", "2"], "b": [1, 2, 3, 4]})
    with pytest.raises(fsdam.InputError, match='"a" holds text, all of it numbers'):
        read(rows)
    for table in (read(rows.assign(b="<1")), read(rows, columns_of(read(rows.assign(a=0))))):
        np.testing.assert_array_equal(table.values[:, 0], [1.5, nan, nan, 2])
    for ids in (["007", "007", "12", "12"], ["7", "8", "9", "10"], pd.Categorical(["1", "1", "2", "2"])):
        with pytest.raises(fsdam.InputError, match=r'"id" holds .*all of it numbers'):
            read(rows.assign(b="<1", id=ids))


@every_library
def test_censored_text_read_as_a_factor(convert):
    table = read(convert(PANEL[["il6"]].astype("category")))
    np.testing.assert_equal(table[:3], read(PANEL[["il6"]])[:3])


@pytest.mark.parametrize(
    "grade", [["mild", "", "none", "NA"], pd.Categorical(["mild", None, "none", None], ["x", "mild", "none"], True)]
)
def test_new_levels_are_matched_by_label(grade):
    np.testing.assert_array_equal(read(PANEL.assign(grade=grade), LIKE).values[:, 1], [2, nan, 1, nan])


@pytest.mark.parametrize(("grade", "shown"), [("fatal", "fatal"), (2.0, "2")])
def test_an_unknown_level_is_refused(grade, shown):
    with pytest.raises(fsdam.InputError, match=f'"grade" has levels that .*: "{shown}". Its levels are "none", "mild"'):
        read(PANEL.assign(grade=grade), LIKE)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (PANEL.drop(columns="plate"), 'lacks columns named as covariates: "plate"'),
        (PANEL.to_numpy(), "lacks columns named as covariates"),
        (PANEL.assign(plate=pd.Timestamp(0)), '"plate" holds dates'),
        (PANEL.assign(age=np.inf), 'inf in column "age", row 0'),
    ],
)
def test_unusable_covariates_are_refused(rows, message):
    with pytest.raises(fsdam.InputError, match=message):
        read(rows, covariates=COVARIATES)


@pytest.mark.parametrize(("name", "message"), [("il6", "censored values"), ("grade", "ordered categories")])
def test_the_published_recipe_takes_only_numbers(name, message):
    with pytest.raises(fsdam.InputError, match=f'cannot take {message}.*"{name}"'):
        QUICK["PublishedFSDAM"]().fit(PANEL[[name, "crp"]])


def test_an_empty_level_is_missing():
    table = read(pd.DataFrame({"item": pd.Categorical(["b", "", "a"], ordered=True)}))
    np.testing.assert_equal(table[:4], ([[2], [nan], [1]], ("item",), None, {0: ("a", "b")}))


def test_arrow_types_inside_pandas():
    backed = pa.Table.from_pandas(PANEL).to_pandas(types_mapper=pd.ArrowDtype)
    np.testing.assert_equal(read(backed, covariates=COVARIATES)[:5], read(PANEL, covariates=COVARIATES)[:5])
    assert filled(backed).grade.tolist() == filled(PANEL).grade.tolist()


def test_a_frame_that_would_lose_its_names_is_refused():
    with pytest.raises(fsdam.InputError, match="not RecordBatch"):
        read(pa.record_batch({"a": [1.0], "b": [2.0]}))


def test_a_frame_keeps_its_labels_and_shares_no_cells():
    rows = pd.DataFrame([[1, "x", nan], [2, "y", 5]], pd.Index([7, 7], name="id"), pd.Index([0, "s", 9], name="assay"))
    rows.attrs["unit"] = "pg/mL"
    found = filled(rows, columns_of(read(rows[[9, 0]])))
    pd.testing.assert_frame_equal(found, rows.fillna(2.2))
    assert found.attrs == rows.attrs
    found.iloc[0, 0] = 100
    assert rows.iloc[0, 0] == 1


def filled(data, like=LIKE):
    table = read(data, like)
    replaced = np.isnan(table.values) | (False if table.sides is None else table.sides != 0)
    return completed(data, table, np.full(replaced.shape, 2.2), replaced)


@every_library
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (PANEL.grade, PANEL.grade.fillna("mild")),
        (["none", None, "none", "none"], ["none", "mild", "none", "none"]),
        (pd.Categorical(["none", None] * 2), pd.Categorical(["none", "mild"] * 2, GRADES)),
        (nan, "mild"),
    ],
)
def test_only_the_replaced_cells_change(convert, before, after):
    data = convert(PANEL.assign(grade=before).set_axis([3, 3, 1, 0]))
    expected = convert(PANEL.assign(il6=[3.5, 2.2, 2.2, 2.2], grade=after).set_axis([3, 3, 1, 0]))
    untouched, found = str(data), filled(data)
    assert type(found) is type(data)
    if isinstance(found, pa.Table):
        found, expected = (each.replace_schema_metadata().to_pandas() for each in (found, expected))
    assert found.equals(expected)
    assert str(data) == untouched


def test_levels_that_are_numbers_stay_numbers():
    rows = pd.DataFrame({"dose": pd.Categorical([10, None, 0], [0, 10, 100], ordered=True)})
    like = columns_of(read(rows))
    assert filled(rows, like).equals(rows.fillna(10))
    np.testing.assert_array_equal(filled(np.array([[100], [nan]]), like), np.array([[100.0], [10]]), strict=True)


def test_an_array_gets_labels():
    assert filled([["<1", None, 3], [4, "severe", None]]).tolist() == [[2.2, "mild", 3], [4, "severe", 2.2]]
