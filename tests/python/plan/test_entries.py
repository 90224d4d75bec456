"""The plan as users read it, keep it, edit it and hand it back."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assays, gap_takers

import fsdam

pytestmark = pytest.mark.filterwarnings("ignore:Taken as codes")

RAW, LATENTS = assays(200, 6)
PANEL = pd.DataFrame(
    {
        "floored": RAW.M0.mask(RAW.M0 < 8, 8 / 3**0.5),
        "coded": RAW.M1.mask(RAW.index < 10, 9998.0 + RAW.index % 2),
        "shifted": RAW.M2**2 - 50,
        "capped": RAW.M3.clip(upper=60),
        "typo": RAW.M4.mask(RAW.index == 3, 1e5),
        "named": RAW.M5.astype(object).mask(RAW.M5 < 6, "<LOD"),
        "grade": pd.Categorical.from_codes(np.digitize(LATENTS[:, 0], [-1, 0, 1]), list("dcba"), ordered=True),
    }
)


@pytest.fixture(scope="module")
def fitted():
    return fsdam.FSDAM(2, lower={"typo": 5}).fit(PANEL)


def edited(model, marker, **entries):
    plan = model.plan_.astype(object)
    for name, entry in entries.items():
        plan.loc[marker, name] = entry
    return fsdam.FSDAM(2, transformation=plan).fit(PANEL)


def test_the_plan_says_what_was_decided_and_prints_every_rule_in_use(fitted):
    plan = fitted.plan_
    assert plan.scale.str[:5].tolist() == ["log", "log", "log(x", "log", "log", "log", "ordin"]
    assert plan.floor.dropna().to_dict() == {"floored": 8 / 3**0.5}
    assert (plan.ceiling.dropna().to_dict(), plan.lower.dropna().to_dict()) == ({"capped": 60}, {"typo": 5})
    assert plan.loc["coded", ["codes", "n_codes"]].tolist() == ["9998 9999", 10]
    assert plan.n_floor.tolist() == [sum(RAW.M0 < 8), 0, 0, 0, sum(PANEL.typo < 5), sum(RAW.M5 < 6), 0]
    assert (plan.n_ceiling.sum(), plan.n_far["typo"]) == (sum(RAW.M3 > 60), 1)
    assert repr(plan).splitlines()[0].split() == [name for name in plan if name != "upper"]


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


KEPT = {
    "as it is": lambda plan: plan,
    "in another order": lambda plan: plan.iloc[::-1, ::-1],
    "as a mapping": lambda plan: plan.to_dict("index"),
    "some markers": lambda plan: plan.loc[["typo"]],
    "some columns": lambda plan: plan[["lower"]],
    "CSV": lambda plan: read(plan.to_csv(), index_col=0),
    "CSV, with the names as a column": lambda plan: read(plan.to_csv()),
    "CSV twice": lambda plan: read(read(plan.to_csv()).to_csv()),
    "CSV as text": lambda plan: read(plan.to_csv(), dtype=str, keep_default_na=False),
    "CSV with nullable types": lambda plan: read(plan.to_csv()).convert_dtypes(),
    "CSV by polars": lambda plan: pl.read_csv(io.StringIO(plan.to_csv())),
    "CSV as R writes it": lambda plan: read(plan.to_csv(index_label="", na_rep="NA")),
    "CSV from a spreadsheet": lambda plan: read((plan.to_csv(float_format="%.9g") + ",\n,\n").replace("\n", ",\n")),
}


@pytest.mark.parametrize("keep", KEPT.values(), ids=list(KEPT))
def test_a_plan_gives_the_same_fit_however_it_was_kept(keep, fitted):
    again = fsdam.FSDAM(2, transformation=keep(fitted.plan_)).fit(PANEL)
    np.testing.assert_allclose(again.transform(PANEL), fitted.transform(PANEL), atol=1e-7)
    pd.testing.assert_frame_equal(again.plan_, fitted.plan_)


@gap_takers
def test_every_method_takes_its_own_plan_and_saves_it(make, tmp_path):
    first = make(1, transformation="auto").fit(PANEL)
    make(1, transformation=first.plan_).fit(PANEL).save(tmp_path / "model")
    np.testing.assert_allclose(fsdam.load(tmp_path / "model").transform(PANEL), first.transform(PANEL), atol=1e-8)


def test_the_scales_alone_are_accepted(fitted):
    again = fsdam.FSDAM(2, transformation=fitted.transformations_, lower={"typo": 5}).fit(PANEL)
    np.testing.assert_allclose(again.transform(PANEL), fitted.transform(PANEL), atol=1e-8)


@pytest.mark.parametrize("labels", [range(3), [2, 0, 1]])
def test_integer_labels_stay_labels_in_a_file(labels):
    rows = PANEL.iloc[:, :3].set_axis(labels, axis=1)
    plan = fsdam.FSDAM(1).fit(rows).plan_
    again = fsdam.FSDAM(1, transformation=read(plan.to_csv(), index_col=0)).fit(rows)
    pd.testing.assert_frame_equal(again.plan_, plan)


def test_a_plan_holds_for_other_rows(fitted):
    again = fsdam.FSDAM(2, transformation=fitted.plan_).fit(PANEL[100:])
    pd.testing.assert_frame_equal(again.plan_.loc[:, :"codes"], fitted.plan_.loc[:, :"codes"])


def test_a_plan_with_every_entry_empty_takes_the_numbers_as_they_come():
    rows = PANEL.loc[:, :"typo"]
    empty = fsdam.FSDAM(2).fit(rows).plan_.loc[:, :"codes"].map(lambda _: None)
    model = fsdam.FSDAM(2, transformation=empty).fit(rows)
    np.testing.assert_allclose(model.transform(rows), fsdam.FSDAM(2, transformation="none").fit_transform(rows))
    assert not model.plan_.filter(like="n_").any(axis=None)


@pytest.mark.parametrize(
    ("marker", "name", "entry", "count", "expected"),
    [
        ("floored", "floor", np.nan, "n_floor", 0),
        ("floored", "floor", 20, "n_floor", sum(RAW.M0 <= 20)),
        ("capped", "ceiling", "", "n_ceiling", 0),
        ("capped", "upper", 40, "n_ceiling", sum(RAW.M3 > 40)),
        ("typo", "lower", None, "n_floor", 0),
        ("typo", "high_fence", np.nan, "n_far", 0),
        ("typo", "high_fence", "50", "n_far", sum(PANEL.typo > 50)),
        ("coded", "codes", 9999, "n_codes", 5),
    ],
)
def test_an_edit_changes_its_own_rule_and_no_other(marker, name, entry, count, expected, fitted):
    plan = edited(fitted, marker, **{name: entry}).plan_
    assert plan.loc[marker, count] == expected
    pd.testing.assert_frame_equal(plan.drop(marker), fitted.plan_.drop(marker))
    pd.testing.assert_frame_equal(*(each.loc[:, :"codes"].drop(columns=name) for each in (plan, fitted.plan_)))


@pytest.mark.parametrize(
    ("marker", "entries", "message"),
    [
        ("floored", {"scale": "log10"}, 'for "floored", must be one of "auto", "none", "log".*not "log10"'),
        ("floored", {"scale": "log(x + 1.2.3)"}, 'for "floored", must be one of'),
        ("floored", {"scale": "log(x - 2000)"}, 'log of "floored", which has values under 2000'),
        ("shifted", {"scale": "log"}, 'log of "shifted", which has negative values.*`floor`'),
        ("floored", {"floor": "low"}, '`floor` for "floored" must be a number, or empty, not "low"'),
        ("floored", {"floor": "4,6"}, '`floor` for "floored" must be a number'),
        ("floored", {"floor": 1e4}, '`floor` for "floored", 10000, would censor all of its values'),
        ("floored", {"ceiling": 1}, '`floor` for "floored" must be below its `ceiling`'),
        ("capped", {"lower": 70}, '`lower` for "capped" must be below its `ceiling`'),
        ("capped", {"low_fence": 1e4}, '`low_fence` for "capped" must be below its `high_fence`'),
        ("coded", {"codes": "98/99"}, '`codes` for "coded" must be numbers with spaces between'),
        ("coded", {"flor": 1}, 'columns that mean nothing: "flor"'),
        ("absent", {"scale": "log"}, '"absent", which the data does not'),
    ],
)
def test_a_bad_entry_is_refused_by_marker_and_column(marker, entries, message, fitted):
    with pytest.raises(fsdam.InputError, match=message):
        edited(fitted, marker, **entries)


def test_a_table_that_is_no_plan_is_refused(fitted):
    for table in (RAW, fitted.plan_.reset_index(drop=True)):
        with pytest.raises(fsdam.InputError, match="a table but no plan"):
            fsdam.FSDAM(transformation=table).fit(PANEL)
    with pytest.raises(fsdam.InputError, match='more than one row for "typo"'):
        fsdam.FSDAM(transformation=fitted.plan_.loc[["typo", "typo"]]).fit(PANEL)
