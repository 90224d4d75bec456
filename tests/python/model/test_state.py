"""Saved models."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, QUICK, holed

import fsdam


def rewritten(path, **changes):
    with np.load(path) as file:
        arrays = {**file, **changes}
    with path.open("wb") as file:
        np.savez(file, **arrays)
    return path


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
    for values in (data, (data - data.mean()) / data.std()):
        assert not np.isin(values.to_numpy().round(12), stored.round(12)).any()


def test_a_failed_save_leaves_the_old_file(model, path, monkeypatch):
    def fail(file, **_):
        file.write(b"half")
        raise OSError("disk full")

    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="disk full"):
        model.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_text("a,b\n1,2\n"),
        lambda path: rewritten(path, header="[]"),
        lambda path: rewritten(path, **{"stage2.decoder.w_out": np.zeros((3, 3))}),
        lambda path: rewritten(path, **{"scaling.scale": np.full((1, 9), np.nan)}),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(spoil, path):
    spoil(path)
    with pytest.raises(fsdam.InputError, match="not an fsdam model file, or it is truncated or damaged"):
        fsdam.load(path)


def test_a_newer_version_is_refused(path):
    with pytest.raises(fsdam.InputError, match=r"version 2.*newer release"):
        fsdam.load(rewritten(path, header=json.dumps({"format": "fsdam", "version": 2})))


def test_loading_runs_no_code(path, tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(fsdam.InputError):
        fsdam.load(rewritten(path, constants=np.array([Payload()], dtype=object)))
    assert not (tmp_path / "ran").exists()
