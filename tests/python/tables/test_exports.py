"""What laboratories and spreadsheets write."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, assays, every_estimator

import fsdam
from fsdam.tables.table import read

nan = np.nan
RAW = assays(120, 6)[0]
PLATES = np.resize(["Plate A", "Plate B"], 120)


def cells(*texts):
    table = read(pd.DataFrame({"a": texts}))
    return table.values[:, 0], np.zeros(len(texts)) if table.sides is None else table.sides[:, 0]


@pytest.mark.parametrize("case", [str, str.lower, str.title])
@pytest.mark.parametrize(
    ("text", "side"),
    [
        *((text, -1) for text in ("<LOD", "< LLOQ", "BLQ", "BDL", "OOR <", "<OOR", "<L.O.D.", " <= LOQ ")),
        *((text, 1) for text in (">ULOQ", "OOR >", "> Max")),
    ],
)
def test_a_limit_by_name_has_a_side_and_no_number(text, side, case):
    np.testing.assert_array_equal(cells("2.5", case(text)), [[2.5, nan], [0, side]])


def test_bio_plex_s_stars_and_dashes():
    np.testing.assert_array_equal(cells("*3.42", "***", "---", "7"), [[3.42, nan, nan, 7], [0] * 4])


def test_decimal_commas():
    np.testing.assert_array_equal(cells("<0,5", "1,25", "1,250", "7"), [[0.5, 1.25, 1.25, 7], [-1, 0, 0, 0]])


@pytest.mark.parametrize(("texts", "odd"), [(["<5", "980", "1,250"], "1,250"), (["<0,5", "2,5", "1.250"], "1.250")])
def test_a_mark_that_could_be_for_thousands_is_refused(texts, odd):
    with pytest.raises(fsdam.InputError, match=f'such as "{odd}".*could mark decimals or thousands'):
        cells(*texts)


def test_a_file_with_semicolons_and_decimal_commas_gives_the_same_fit():
    rows = RAW.round(2).astype(str).mask(RAW < 4, "<4.0")
    text = rows.to_csv(index=False)
    plain, other = pd.read_csv(io.StringIO(text)), text.replace(",", ";").replace(".", ",")
    for options in ({"decimal": ","}, {}):
        found = fsdam.FSDAM(2).fit_transform(pd.read_csv(io.StringIO(other), sep=";", **options))
        np.testing.assert_allclose(found, fsdam.FSDAM(2).fit_transform(plain), atol=1e-10)


def test_spellings_of_a_label_are_one_group():
    plates = np.r_[["Plate A ", "plate b", " PLATE  A", "Plate\xa0B"], PLATES[4:]]
    model, clean = (fsdam.FSDAM(2, adjust="plate").fit(RAW.assign(plate=each)) for each in (plates, PLATES))
    pd.testing.assert_frame_equal(model.effects_, clean.effects_)
    np.testing.assert_array_equal(*(clean.transform(RAW.assign(plate=each)) for each in (plates, PLATES)))


def test_spellings_of_a_subject_are_one_subject():
    rows = RAW.assign(day=np.arange(120) % 2, who=[f"S{k // 2}" for k in range(120)])
    untidy, model = rows.assign(who=rows.who.mask(rows.day == 1, rows.who.str.lower() + " ")), fsdam.FSDAM(1).fit(RAW)
    found, expected = (fsdam.regress(model, each, "day", subject="who").coefficients for each in (untidy, rows))
    pd.testing.assert_frame_equal(found, expected)


@every_estimator
def test_empty_rows_get_no_scores_and_an_empty_column_is_left_out(make, tmp_path):
    options = {} if make is QUICK["PublishedFSDAM"] else {"adjust": "plate"}
    clean = RAW.assign(plate=PLATES) if options else RAW
    rows = pd.read_csv(io.StringIO((clean.to_csv(index=False) + ",\n" * 3).replace("\n", ",\n")))
    with pytest.warns(fsdam.DataWarning, match='no number in them are left out of the fit: "Unnamed'):
        make(1, **options).fit(rows, sample_weight=[1] * 120 + [nan] * 3).save(tmp_path / "model")
    model = fsdam.load(tmp_path / "model")
    scores = model.transform(rows)
    assert np.isnan(scores[120:]).all()
    np.testing.assert_allclose(scores[:120], make(1, **options).fit_transform(clean), atol=1e-5)
    np.testing.assert_allclose(model.transform(clean), scores[:120], atol=1e-8)
