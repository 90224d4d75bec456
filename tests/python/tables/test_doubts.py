"""Tables that can be fitted, but perhaps not as their owners meant. In these tests any other warning is an error."""

import numpy as np
import pandas as pd
import pytest
from helpers import assays, real_panel

import fsdam

RAW, LATENTS = assays(300, 6)
RNG, ROWS = np.random.default_rng(0), np.arange(300)
NUMBERINGS = {
    "n": ROWS + 1,
    "tube": RNG.permutation(300) + 1001,
    "label": RNG.choice(10**7, 300) + 5 * 10**8,
    "drawn": np.sort(RNG.choice(2000, 300, replace=False)),
    "person": ROWS // 3,
    "SubjectID": RNG.permutation(300) // 3,
}


@pytest.mark.parametrize("name", NUMBERINGS)
def test_numbers_of_rows_and_samples_among_the_markers_are_named(name):
    with pytest.warns(fsdam.DataWarning, match=f'row, sample or barcode numbers: "{name}". If'):
        fsdam.FSDAM(1).fit(RAW.assign(**{name: NUMBERINGS[name]}))


@pytest.mark.parametrize(
    "rows",
    [
        RAW.assign(age=RNG.integers(20, 80, 300), lipid=RNG.normal(180, 30, 300).round()),
        RAW.assign(platelets=RNG.normal(250_000, 60_000, 300).round()),
        (100 * RAW).round().sort_values("M0"),
        (1e5 * RAW).round(),
        RAW.rank(),
        RAW.assign(M0=1e200 * (100 + LATENTS[:, 0])),
    ],
    ids=["ages", "platelets", "sorted", "intensities", "ranks", "huge"],
)
def test_whole_measurements_are_not(rows, recwarn):
    fsdam.FSDAM(1).fit(rows)
    assert not [each for each in recwarn if "barcode" in str(each.message)]


@pytest.mark.parametrize(("name", "first"), [("enterics", "cp17"), ("sediment", "Cr"), ("personality", "A1")])
def test_real_panels_of_whole_numbers_give_no_warning(name, first, recwarn):
    fsdam.FSDAM(1).fit(real_panel(name, first))
    assert not [str(each.message) for each in recwarn]


@pytest.mark.parametrize("levels", [["10", "20", "160", "1280"], ["<1:10", "1:20", "1:40", "1:160"]])
def test_titres_in_alphabetical_order_are_named(levels):
    titres = np.array(levels)[np.digitize(LATENTS[:, 0], [-1, 0, 1])]
    with pytest.warns(fsdam.DataWarning, match='levels of "titre" are numbers out of order'):
        fsdam.FSDAM(1).fit(RAW.assign(titre=pd.Categorical(titres, ordered=True)))
    for order in (levels, levels[::-1]):
        fsdam.FSDAM(1).fit(RAW.assign(titre=pd.Categorical(titres, order, ordered=True)))


@pytest.mark.parametrize(("name", "groups"), [("plate", ROWS % 15), ("who", ROWS // 3), ("ptid", ROWS // 2)])
def test_numbered_plates_and_participants_that_are_taken_as_a_trend_are_named(name, groups):
    rows = RAW * np.random.default_rng(2).lognormal(0, 1, (300, 6))[groups]
    with pytest.warns(fsdam.DataWarning, match=f'"{name}" is taken as a trend.*`regress`'):
        fsdam.FSDAM(1, adjust=name).fit(rows.assign(**{name: groups}))


def test_whole_years_of_age_are_a_trend():
    age = np.random.default_rng(2).integers(20, 80, 300)
    model = fsdam.FSDAM(1, adjust="age").fit(RAW.mul(np.exp(0.03 * age), axis=0).assign(age=age))
    assert model.effects_.mean(axis=None) == pytest.approx(0.03, abs=0.005)


@pytest.mark.parametrize(
    ("plates", "message"),
    [(2, 'has one "plate" for each.*cannot be told apart'), (6, 'within each "plate".*`regress`')],
)
def test_a_preserved_column_that_is_constant_within_plates_is_named(plates, message):
    model = fsdam.FSDAM(1, adjust="plate", preserve="arm")
    with pytest.warns(fsdam.DataWarning, match=f'"arm" .*{message}'):
        model.fit(RAW.assign(plate=ROWS % plates, arm=ROWS % 2 == 0))
    model.fit(RAW.assign(plate=ROWS % plates, arm=ROWS < 150))


def test_markers_that_are_never_observed_together_are_named():
    rows = RAW.copy()
    rows.iloc[:150, :2] = rows.iloc[150:, 2:5] = np.nan
    with pytest.warns(fsdam.DataWarning, match='both one of "M0", "M1" and one of "M2", "M3", "M4"'):
        fsdam.FSDAM(1).fit(rows)
