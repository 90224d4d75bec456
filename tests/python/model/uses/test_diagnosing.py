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
    assert found.loc["s0", "measured":"wild_markers"].tolist() == [8, 1, 1, 2, "M2, M4"]
    assert found.loc["s1", ["distance", "worst"]].isna().all()
    assert (found.outlying["s1"], found.worst["s2"]) == (False, "M5")


@every_estimator
@pytest.mark.parametrize("n", [0, 1])
def test_one_row_or_none(make, n, data):
    model = make().fit(data)
    assert (
        len(model.diagnose(data[:n])) == len(model.standard_errors(data[:n])) == len(model.impute(data[:n], 2)[1]) == n
    )
