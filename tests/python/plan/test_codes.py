"""Numbers that stand for a missing value, and caps that look like them."""

import numpy as np
import pandas as pd
import pytest
from helpers import assays

import fsdam

RAW, LATENTS = assays(300)
MARKER = 35 + 8 * LATENTS[:, 0] + np.random.default_rng(1).normal(0, 3, 300)


@pytest.mark.parametrize("typo", [35, 700, -2])
@pytest.mark.parametrize("codes", [[999], [997, 998, 999], [888, 999], [-99], [-9, -8, -7], [999.9]])
def test_codes_are_gaps_also_beside_a_typo(codes, typo):
    gappy = RAW.assign(age=np.r_[[np.nan] * 27, typo, MARKER[28:]])
    coded = gappy.fillna({"age": pd.Series(np.resize(codes, 27))})
    count = np.sum(np.resize(codes, 27) == codes[-1])
    with pytest.warns(fsdam.DataWarning, match=f'{codes[-1]} in {count} cells of "age".*empty `codes` in `plan_`'):
        model = fsdam.FSDAM(3).fit(coded)
    assert model.plan_.loc["age", ["codes", "n_codes", "n_ceiling"]].tolist() == [" ".join(map(str, codes)), 27, 0]
    np.testing.assert_allclose(model.mse_, fsdam.FSDAM(3).fit(gappy).mse_)


@pytest.mark.filterwarnings("ignore:Taken as codes")
def test_codes_are_no_values_of_a_raw_marker_an_indicator_or_an_item_however_common(tmp_path):
    clean = RAW.assign(rare=(LATENTS[:, 0] > 1.8) * 1.0, item=np.digitize(LATENTS[:, 1], [-1, 0, 1]) + 1.0)
    where = pd.DataFrame(np.random.default_rng(0).random(clean.shape) < 0.08, columns=clean.columns)
    coded, options = clean.mask(where, np.resize([9999, -999.9], clean.shape)), {"transformation": {"item": "ordinal"}}
    fsdam.FSDAM(3, **options).fit(coded).save(tmp_path / "model")
    model, gappy = fsdam.load(tmp_path / "model"), fsdam.FSDAM(3, **options).fit(clean.mask(where))
    np.testing.assert_array_equal(model.transform(coded), gappy.transform(clean.mask(where)))
    assert model.plan_.n_codes.tolist() == where.sum().tolist()
    pd.testing.assert_frame_equal(model.impute(coded), gappy.impute(clean.mask(where)))


@pytest.mark.parametrize(("measured", "end", "cap"), [(MARKER, 46, 999), (40 - MARKER / 4, 33, 99)], ids=["cap", "Ct"])
def test_nines_in_the_rows_that_the_other_markers_predict_are_a_ceiling(measured, end, cap):
    plan = fsdam.FSDAM(1).fit(RAW.assign(capped=np.where(measured > end, cap, measured))).plan_
    assert plan.loc["capped", ["ceiling", "n_ceiling", "codes"]].tolist() == [cap, (measured > end).sum(), ""]


@pytest.mark.parametrize("cells", [np.round(3 * MARKER), np.round(MARKER - 35), np.round(5 * RAW.M0)])
def test_a_measured_value_that_looks_like_a_code_stays(cells):
    cells = np.r_[cells[:-2], [99 if cells.min() >= 0 else -9] * 2]
    assert fsdam.FSDAM(1).fit(RAW.assign(whole=cells)).plan_.n_codes.sum() == 0


def test_a_code_that_is_emptied_in_the_plan_is_a_measurement_and_one_that_is_written_in_is_a_gap():
    rows = RAW.assign(age=np.r_[[999] * 5, [40] * 3, MARKER[8:]])
    with pytest.warns(fsdam.DataWarning, match='999 in 5 cells of "age"'):
        plan = fsdam.FSDAM(1).fit(rows).plan_
    plan.loc["age", "codes"] = "40"
    with pytest.warns(fsdam.DataWarning, match='value: 40 in 3 cells of "age"'):
        missing = fsdam.FSDAM(1, transformation=plan).fit(rows).diagnose(rows).missing
    assert np.flatnonzero(missing).tolist() == [5, 6, 7]
    plan.loc["age", "codes"] = ""
    assert fsdam.FSDAM(1, transformation=plan).fit(rows).diagnose(rows).missing.sum() == 0


def test_a_code_that_only_new_rows_have_is_named_and_is_a_gap_to_every_measure():
    where = np.broadcast_to(np.arange(300)[:, None] % 10 == 0, RAW.shape) & (np.arange(12) < 2)
    model, coded, gappy = fsdam.FSDAM(3).fit(RAW), RAW.mask(where, -999), RAW.mask(where)
    for measure in (model.transform, model.score, fsdam.check_monotone):
        with pytest.warns(fsdam.DataWarning, match='-999 in 30 cells of "M0", -999 in 30 cells of "M1"'):
            np.testing.assert_array_equal(measure(coded), measure(gappy))


def test_a_declared_limit_of_all_nines_is_no_code():
    values = RAW.assign(M0=RAW.M0.mask(RAW.M0.rank(ascending=False) <= 3, 999))
    cells = fsdam.FSDAM(3, upper={"M0": 999}).fit(values).diagnose(values)
    assert (cells.censored.sum(), cells.wild.sum()) == (3, 0)
