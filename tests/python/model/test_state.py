"""Saved models."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, QUICK, assays, gap_takers, holed, least_agreement
from sklearn.base import clone

import fsdam


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.fsdam")
    return tmp_path / "model.fsdam"


def test_a_loaded_model_is_whole(data, tmp_path):
    rows, weights = holed(data), np.linspace(1, 2, len(data))
    model = QUICK["FSDAM"](0.8, direction={0: -1}).fit(rows, sample_weight=weights)
    model.save(tmp_path / "no suffix")
    for other in (fsdam.load(tmp_path / "no suffix"), pickle.loads(pickle.dumps(model))):
        assert str(other.summary()) == str(model.summary())
        np.testing.assert_array_equal(other.normal_scores(rows), model.normal_scores(rows))
        np.testing.assert_array_equal(other.impute(rows), model.impute(rows))
        np.testing.assert_array_equal(other.fit(rows, sample_weight=weights).mse_, model.mse_)


@pytest.mark.parametrize("name", ["exact", "published", "nonlinear_pca"])
def test_format_version_1_still_opens(name):
    """Never regenerate these files: they stand for what users have saved."""
    model, rows = fsdam.load(FIXTURES / f"v1-{name}.fsdam"), pd.read_csv(FIXTURES / "parity_small.csv")[:5]
    expected = pd.read_csv(FIXTURES / f"v1-{name}.csv")
    scores = model.transform(rows)
    np.testing.assert_allclose(
        np.c_[scores, model.normal_scores(rows), model.inverse_transform(scores)], expected, atol=1e-9
    )
    assert len(model.summary().components) == 2


def test_the_file_holds_no_training_row(data, model, path):
    with np.load(path) as file:
        stored = np.concatenate([array.ravel() for name, array in file.items() if name != "header"])
        assert (np.diff(file["quantiles.scores"]) >= 0).all()  # each sorted on its own, so unpaired
    for values in (data, (data - data.mean()) / data.std(), 2 * data - data.min()):
        assert not np.isin(values.to_numpy().round(12), stored.round(12)).any()


def test_a_version_1_model_with_gaps_weights_and_a_constant():
    model, rows = fsdam.load(FIXTURES / "v1-gaps.fsdam"), pd.read_csv(FIXTURES / "v1-gaps-rows.csv")
    expected = json.loads((FIXTURES / "v1-gaps.json").read_text())
    scores, summary = model.transform(rows), model.summary()
    found = {
        "scores": scores,
        "normal": model.normal_scores(rows),
        "reconstruction": model.inverse_transform(scores),
    }
    for name, values in found.items():
        np.testing.assert_allclose(values, np.array(expected[name], float), atol=1e-9, err_msg=name)
    # Imputations come from the E-step of the release that opens the model, and stay close.
    moved = (model.impute(rows) - np.array(expected["imputed"])).to_numpy()[rows.isna()]
    assert np.sqrt(np.square(moved).mean()) < 0.1
    for name in ("components", "variables", "correlations"):
        for column, values in expected[name].items():
            np.testing.assert_allclose(getattr(summary, name)[column], np.array(values, float), atol=1e-9)
    assert "(1 constant); 105 missing cells in 51 rows" in str(summary)


V2_ROWS, V2 = pd.read_csv(FIXTURES / "v2-rows.csv"), json.loads((FIXTURES / "v2.json").read_text())
FAR_ROW = 9  # its M5 is mistyped, and release 0.2.0 took it for a gap


@pytest.mark.parametrize("name", ["exact", "factors"])
@pytest.mark.filterwarnings("ignore:Taken as codes")
class TestFormatVersion2:
    """With limits, floors, codes, an item, plates, a trend and a preserved arm."""

    def test_rows_with_no_far_cell_are_scored_as_they_were(self, name):
        model, expected = fsdam.load(FIXTURES / f"v2-{name}.fsdam"), V2[name]
        rows = V2_ROWS[:16].drop(index=FAR_ROW)
        uses = {"scores": model.transform, "normal": model.normal_scores, "errors": model.standard_errors}
        for part, use in uses.items():
            np.testing.assert_allclose(use(rows), np.delete(expected[part], FAR_ROW, 0), atol=1e-9, err_msg=part)
        rebuilt = model.inverse_transform(np.array(expected["scores"]))
        np.testing.assert_allclose(rebuilt[:, :7], expected["reconstruction"], atol=1e-7)
        np.testing.assert_allclose(model.explained_variance_ratio_, expected["explained"], atol=1e-9)

    def test_a_far_cell_counts_with_bounded_influence(self, name):
        model = fsdam.load(FIXTURES / f"v2-{name}.fsdam")
        rows = V2_ROWS.loc[[FAR_ROW] * 4].assign(M5=[100, 600, 1e4, 1e8])
        steps = np.diff(model.transform(rows)[:, 1])
        assert (steps > 0).all()
        assert steps[2] < steps[0]
        assert model.diagnose(V2_ROWS, cells=True).row.tolist() == [4, FAR_ROW, 30, 77]

    def test_its_plan_can_be_read_and_handed_back(self, name):
        model = fsdam.load(FIXTURES / f"v2-{name}.fsdam")
        plan = model.plan_
        assert plan.scale.str[:12].tolist() == [scale[:12] for scale in V2[name]["transformations"]]
        assert (8, V2_ROWS.M1.min(), V2_ROWS.M2.max()) == (plan.lower.M0, plan.floor.M1, plan.ceiling.M2)
        assert V2_ROWS.M1.eq(V2_ROWS.M1.min()).sum() == plan.n_floor.M1
        again = clone(model).set_params(transformation=plan.drop(columns="codes")).fit(V2_ROWS)
        pd.testing.assert_frame_equal(again.plan_.loc[:, :"high_fence"], plan.loc[:, :"high_fence"])
        assert least_agreement(again.transform(V2_ROWS), model.transform(V2_ROWS)) > 0.98

    def test_it_imputes_calibrates_and_is_saved_again(self, name, tmp_path):
        model = fsdam.load(FIXTURES / f"v2-{name}.fsdam")
        assert model.impute(V2_ROWS, 1, given=["arm"])[0].notna().all(axis=None)
        moved = V2_ROWS.assign(plate="E", M5=V2_ROWS.M5 * 1.1)
        assert 0 < model.calibrate(moved).effects_.M5["plate", "E"] < 0.2
        model.save(tmp_path / "again")
        np.testing.assert_array_equal(fsdam.load(tmp_path / "again").transform(V2_ROWS), model.transform(V2_ROWS))


def test_an_earlier_joint_model_has_straight_links_also_when_it_is_refitted():
    assert fsdam.load(FIXTURES / "v2-factors.fsdam").flexibility == (1, 0)


@gap_takers
@pytest.mark.filterwarnings("ignore:Taken as codes")
def test_a_model_with_every_kind_of_rule_is_saved_whole(make, tmp_path):
    rows = V2_ROWS.assign(grade=pd.Categorical(V2_ROWS.grade, ordered=True))
    options = {"transformation": "auto", "lower": {"M0": 8}, "adjust": ["plate", "age"], "preserve": "arm"}
    model = make(**options).fit(rows)
    model.save(tmp_path / "model")
    loaded = fsdam.load(tmp_path / "model")
    assert (str(loaded.summary()), loaded.plan_.codes.M4) == (str(model.summary()), "-999")
    for use in (
        lambda each: each.plan_,
        lambda each: each.effects_,
        lambda each: pd.DataFrame(np.c_[each.normal_scores(rows), each.standard_errors(rows)]),
        lambda each: pd.DataFrame(each.inverse_transform(each.transform(rows))),
        lambda each: each.impute(rows, 1, random_state=0, given=["arm"])[0],
        lambda each: each.diagnose(rows),
        lambda each: pd.DataFrame(clone(each).fit(rows).mse_),
    ):
        pd.testing.assert_frame_equal(use(loaded), use(model), check_exact=True)


def test_a_model_that_was_given_a_plan_is_saved_with_it(tmp_path):
    rows = assays(100)[0]
    plan = fsdam.FSDAM(1).fit(rows).plan_.assign(high_fence=100.0)
    fsdam.FSDAM(1, transformation=plan).fit(rows).save(tmp_path / "model")
    assert (clone(fsdam.load(tmp_path / "model")).fit(rows).plan_.high_fence == 100).all()


def test_participants_means_are_saved_only_when_asked_for(tmp_path):
    rows = assays(120)[0].assign(id=[f"p{i // 4}" for i in range(120)])
    model = fsdam.FSDAM(2, adjust="id").fit(rows)
    with pytest.raises(fsdam.InputError, match=r'"id".*include_groups=True'):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    model.save(tmp_path / "model", include_groups=True)
    assert len(fsdam.load(tmp_path / "model").effects_) == 30
