"""Files that are damaged, foreign or cannot be written."""

import errno
import json
import os

import numpy as np
import pytest
from helpers import FIXTURES

import fsdam
from fsdam.model import state
from fsdam.model.saving import schema

DAMAGED = "not an fsdam model file, or it is truncated or damaged"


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


def test_a_failed_save_leaves_the_old_file(model, path, monkeypatch):
    def fail(file, **_):
        file.write(b"half")
        raise OSError("disk full")

    before = path.read_bytes()
    monkeypatch.setattr(np, "savez_compressed", fail)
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
    with pytest.raises(fsdam.InputError, match=DAMAGED):
        fsdam.load(path)


def test_a_newer_version_is_refused(path):
    with pytest.raises(fsdam.InputError, match=rf"version {schema.VERSION + 1}.*newer release"):
        fsdam.load(rewritten(path, header=json.dumps({"format": "fsdam", "version": schema.VERSION + 1})))


def test_loading_runs_no_code(path, tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(fsdam.InputError):
        fsdam.load(rewritten(path, constants=np.array([Payload()], dtype=object)))
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_names_its_target(model, path, monkeypatch):
    def refuse(name, *_, **__):
        raise PermissionError(errno.EACCES, "Permission denied", name)

    monkeypatch.setattr(os, "open", refuse)
    with pytest.raises(PermissionError) as caught:
        model.save(path)
    assert caught.value.filename == str(path)


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_saving_over_a_file_keeps_its_mode(mode, model, path):
    path.chmod(mode)
    model.save(path)
    assert path.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("compressed", [False, True])  # version 1 was not
def test_a_flipped_bit_is_refused_or_harmless(path, compressed):
    path = path if compressed else rewritten(path)
    whole, expected = path.read_bytes(), state.export(state.load(path))
    rng, directory = np.random.default_rng(0), whole.index(b"PK\x01\x02")
    shapes = [at + len("'shape': (") for at in range(directory) if whole.startswith(b"'shape': (", at)]
    assert compressed or len(shapes) == len(expected)
    for at in (*shapes, *rng.integers(directory, size=100), *rng.integers(directory, len(whole), 150)):
        damaged = bytearray(whole)
        damaged[at] ^= 1 if at in shapes else 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            found = state.export(state.load(path))
        except fsdam.InputError as error:
            found = str(error)
        if isinstance(found, str):
            assert DAMAGED in found
        else:
            np.testing.assert_equal(found, expected)


@pytest.mark.parametrize("old", [False, True])
def test_every_entry_is_checked_against_the_header(old, path):
    with np.load(FIXTURES / "v1-gaps.fsdam" if old else path) as file:
        saved = dict(file)
    for name in saved.keys() - {"header", "plan.codes"}:  # which may be any number
        array = saved[name]
        longer = np.ones((len(array) + 1, *array.shape[1:]))
        for spoilt in ({**saved, name: longer}, {key: value for key, value in saved.items() if key != name}):
            with pytest.raises((ValueError, KeyError), match=r"has the shape|absent|constants|do not fit"):
                state.restore(spoilt)
