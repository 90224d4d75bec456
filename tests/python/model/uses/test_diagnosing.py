"""Finding bad samples."""

import numpy as np
import pytest
from helpers import assays, every_estimator

import fsdam


@pytest.mark.parametrize("method", [fsdam.FSDAM(3), fsdam.MonotoneFactors(3)])
def test_mixed_up_samples_are_flagged_and_sound_ones_are_not_also_among_new_rows(method):
    rows = assays(900, 24)[0]
    mixed = np.arange(900) % 50 == 0
    rows[mixed] = np.random.default_rng(0).permuted(rows.to_numpy(), axis=0)[mixed]
    found = method.fit(rows[:300]).diagnose(rows)
    assert found.outlying[mixed].all()
    assert found.outlying[~mixed].mean() < 0.02
    assert found.distance.median() == pytest.approx(1, abs=0.2)


def test_each_row_s_cells_are_counted_and_its_worst_marker_is_named():
    rows = assays(200)[0].set_axis([f"s{i}" for i in range(200)]).clip(lower=1e-3)
    model = fsdam.FSDAM(3, lower={"M0": 1e-2}).fit(rows)
    rows.iloc[0, [0, 1, 2, 4]] = 0, np.nan, 1e9, 1e-9
    rows.iloc[1] = np.nan
    rows.iloc[2, 5] *= 10 if rows.iloc[2, 5] < rows.M5.median() else 0.1
    found = model.diagnose(rows)
    assert found.loc["s0", "measured":"wild_markers"].tolist() == [10, 1, 1, 2, "M2, M4"]
    assert found.loc["s1", ["distance", "worst"]].isna().all()
    assert (found.outlying["s1"], found.worst["s2"]) == (False, "M5")


@pytest.mark.parametrize("method", [fsdam.FSDAM(3), fsdam.MonotoneFactors(3)])
def test_typos_and_codes_are_listed_with_what_was_expected_and_a_responder_is_not(method):
    true = assays(300)[0].set_axis([f"s{i}" for i in range(300)])
    rows = true.copy()
    rows.loc["s3", "M1"] *= 1e5
    rows.loc["s5", "M2"] /= 1e5
    rows.loc[["s7", "s8"], "M4"] = -999
    rows.loc["s9", ["M0", "M3", "M6", "M9"]] = 30 * true[["M0", "M3", "M6", "M9"]].max()
    with pytest.warns(fsdam.DataWarning, match='-999 in 2 cells of "M4"'):
        cells = method.fit(rows).diagnose(rows, cells=True)
    assert cells[["row", "marker", "reason"]].to_numpy().tolist() == [
        ["s3", "M1", "too high"],
        ["s5", "M2", "too low"],
        ["s7", "M4", "code"],
        ["s8", "M4", "code"],
    ]
    for cell in cells.itertuples():
        assert cell.value == rows.loc[cell.row, cell.marker]
        assert 1 / 3 < cell.expected / true.loc[cell.row, cell.marker] < 3


@pytest.mark.parametrize("count", [1, 3, 6, 15])
@pytest.mark.parametrize("method", [fsdam.FSDAM(3), fsdam.MonotoneFactors(3)])
def test_blanks_are_flagged_however_many_they_are(method, count):
    rows = assays(300)[0]
    rows[:count] = rows.min().to_numpy() / 100 * np.exp(np.random.default_rng(0).normal(0, 0.3, (count, 12)))
    outlying = method.fit(rows).diagnose(rows).outlying
    assert outlying[:count].all()
    assert outlying[count:].mean() < 0.03


def test_a_clean_table_has_no_suspect_cell(data, model):
    cells = model.diagnose(data.to_numpy(), cells=True)
    assert (len(cells), list(cells)) == (0, ["row", "marker", "value", "expected", "reason"])


@every_estimator
@pytest.mark.parametrize("n", [0, 1])
def test_one_row_or_none(make, n, data):
    model = make().fit(data)
    assert (
        len(model.diagnose(data[:n])) == len(model.standard_errors(data[:n])) == len(model.impute(data[:n], 2)[1]) == n
    )
