"""Saved models."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, QUICK, holed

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
