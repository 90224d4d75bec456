"""Detection limits, floors and ceilings."""

import numpy as np
import pandas as pd
import pytest
from helpers import assays, holed

import fsdam

RAW, LATENTS = assays(300)
LOW = RAW.M0 < 8


def written(cells, where=LOW):
    return RAW.assign(M0=RAW.M0.astype(object).mask(where, pd.Series(np.resize(np.array(cells, object), 300))))


def test_a_limit_counts_the_same_declared_as_text_or_as_a_tie():
    limit = RAW.quantile(0.3)
    below, substituted = RAW.le(limit), RAW.mask(RAW.le(limit), limit / 2, axis=1)
    declared = fsdam.FSDAM(3, lower=limit).fit(substituted)
    text = RAW.astype(str).mask(below, "<" + limit.astype(str), axis=1)
    np.testing.assert_allclose(fsdam.FSDAM(3).fit_transform(text), declared.transform(substituted), atol=1e-8)
    tied = fsdam.FSDAM(3).fit(substituted)
    np.testing.assert_allclose(tied.transform(substituted), declared.transform(substituted), atol=0.05)
    np.testing.assert_allclose(tied.summary().variables.at_floor, 0.3)
    pd.testing.assert_frame_equal(tied.impute(substituted), substituted)
    filled = declared.impute(substituted)
    assert (filled.le(limit) == below).all(axis=None)


@pytest.mark.parametrize("substitute", [4, 5.66])
def test_non_detects_that_are_spelt_in_two_ways_are_all_censored(substitute):
    mixed, plain = written([substitute, "<8"]), written(["<8"])
    model = fsdam.FSDAM(3).fit(mixed)
    assert model.plan_.n_floor["M0"] == LOW.sum()
    np.testing.assert_allclose(model.transform(mixed), fsdam.FSDAM(3).fit_transform(plain), atol=1e-8)


def test_cells_at_a_declared_limit_are_measured_only_if_others_are_under_it():
    rounded = RAW.M0.round()
    for cells, censored in ((rounded.mask(LOW, 5.66), LOW), (rounded.clip(8), rounded <= 8)):
        rows = RAW.assign(M0=cells)
        model = fsdam.FSDAM(1, lower={"M0": 8}).fit(rows)
        assert model.diagnose(rows).censored.tolist() == censored.tolist()
        assert (cells != model.impute(rows).M0).tolist() == censored.tolist()
    assert (rounded[~LOW] == 8).any()


@pytest.mark.parametrize(("name", "sign", "where", "limit"), [("lower", "<", LOW, 7), ("upper", ">", RAW.M0 > 90, 95)])
def test_a_limit_that_is_only_named_is_the_declared_one_or_else_the_nearest_measured_value(name, sign, where, limit):
    rows, nearest = written([f"OOR {sign}"], where), RAW.M0[~where].agg("min" if sign == "<" else "max")
    for options, at in (({name: {"M0": limit}}, limit), ({}, nearest)):
        expected = fsdam.FSDAM(3).fit_transform(written([f"{sign}{at}"], where))
        np.testing.assert_allclose(fsdam.FSDAM(3, **options).fit_transform(rows), expected, atol=1e-8)


def test_a_named_limit_in_new_rows_is_at_the_end_of_the_training_rows():
    filled = fsdam.FSDAM(3).fit(RAW).impute(written(["<LOD"])).M0[LOW]
    assert 0 < filled.min() < filled.max() < RAW.M0.nsmallest(2).max()


@pytest.mark.parametrize("by_cell", [False, True])
@pytest.mark.parametrize(("name", "sign"), [("lower", -1), ("upper", 1)])
def test_limits_that_differ_between_rows_are_refused_with_a_line_that_writes_them_in(name, sign, by_cell):
    limits = pd.Series(np.resize([20 + 10 * sign, 20 + 15 * sign], 300))
    beyond = (sign * RAW.sub(limits, axis=0) > 0).sum()
    limits = pd.DataFrame(dict.fromkeys(RAW, limits)) if by_cell else limits
    with pytest.raises(fsdam.InputError, match=f"`{name}` takes one limit") as refusal:
        fsdam.FSDAM(1, **{name: limits}).fit(RAW)
    names = {"X": RAW.copy(), "markers": list(RAW), "limits": limits}
    exec(str(refusal.value).splitlines()[-1].strip(), names)
    plan = fsdam.FSDAM(1).fit(names["X"]).plan_
    assert (plan.n_floor + plan.n_ceiling).tolist() == beyond.tolist()


@pytest.mark.parametrize("negative", [0, 5, "<10"])
def test_the_positives_of_a_titre_that_is_mostly_negative_count(negative):
    positive = LATENTS[:, 0] > np.quantile(LATENTS[:, 0], 0.94)
    rows = RAW.assign(titre=pd.Series(10 * 2 ** (np.arange(300) % 7), dtype=object).where(positive, negative))
    model = fsdam.FSDAM(3).fit(rows)
    assert model.plan_.loc["titre", ["n_floor", "n_far", "n_codes"]].tolist() == [282, 0, 0]
    k = model.correlations_[-1].argmax()
    assert (model.transform(rows) - model.transform(rows.assign(titre=negative)))[positive, k].min() > 0.1


def test_sparse_counts_count():
    counts = np.random.default_rng(0).poisson(np.exp(-3 + 1.2 * LATENTS[:, :1] + np.zeros(8)))
    scores = fsdam.FSDAM(1).fit_transform(counts)[:, 0]
    assert scores[counts.any(1)].min() > scores[~counts.any(1)].max()
    assert np.corrcoef(scores, counts.sum(1))[0, 1] > 0.9


def test_titres_get_logs_and_those_under_the_first_dilution_are_drawn_below_it():
    titres = 10 * 2 ** np.floor(np.log2(RAW / 4)).clip(0, 8)
    model = fsdam.FSDAM(3, lower=10).fit(titres)
    assert set(model.transformations_) == {"log"}
    drawn = model.impute(titres, 1, random_state=0)[0].to_numpy()[titres == 10]
    assert len(np.unique(drawn)) > 0.99 * len(drawn)
    assert 0 < drawn.min() < drawn.max() < 10


def test_a_gap_is_imputed_as_the_floor_or_as_a_value_that_could_be_measured():
    rows = holed(RAW.mask(RAW.lt(15), 1.0))
    filled = fsdam.FSDAM(3).fit(rows).impute(rows).to_numpy()[rows.isna()]
    assert 0.2 < (filled == 1).mean() == (filled < 15).mean()


def test_a_floor_is_found_however_few_cells_are_above_it():
    rows = RAW.assign(M0=RAW.M0.where(RAW.M0.rank() > 297, 0.01))
    model = fsdam.FSDAM(1).fit(rows)
    assert model.summary().variables.loc["M0", ["at_floor", "at_ceiling"]].tolist() == pytest.approx([0.99, 0])
    assert model.diagnose(rows).censored.sum() == 297


def test_ceilings_are_censored_too():
    capped = RAW.clip(upper=RAW.quantile(0.8), axis=1)
    np.testing.assert_allclose(fsdam.FSDAM(3).fit(capped).summary().variables.at_ceiling, 0.2)
    filled = fsdam.FSDAM(3, upper=capped.max()).fit(capped).impute(capped)
    assert ((filled > capped) == (capped < RAW)).all(axis=None)


def test_a_marker_all_but_wholly_below_its_limit_is_constant():
    with pytest.warns(fsdam.DataWarning, match='hardly ever within their limits.*"M0"'):
        model = fsdam.FSDAM(3, lower={"M0": RAW.M0.nlargest(3).min()}).fit(RAW)
    np.testing.assert_allclose(model.mse_, fsdam.FSDAM(3).fit(RAW.drop(columns="M0")).mse_)
