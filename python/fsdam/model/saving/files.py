"""Named arrays in a NumPy archive, written whole or not at all, and read only if intact."""

import io
import os
import secrets
import stat
import zipfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fsdam.support.messages import InputError


def write(entries: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """Write beside `path` and then rename, so that a failure leaves any older file whole."""
    target = Path(path).resolve()
    if not target.parent.is_dir() or target.is_dir():
        raise InputError(f'Cannot write "{path}": give the name of a file in a folder that exists.')
    try:
        _replace(target, entries)
    except OSError as error:  # which names the temporary file
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _replace(target: Path, entries: Mapping[str, Any]) -> None:
    draft = target.with_name(f".{secrets.token_hex(8)}.partial")
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    try:
        # A private file's successor is private from its first byte.
        with open(draft, "xb", opener=partial(os.open, mode=0o666 if mode is None else mode)) as file:
            np.savez_compressed(file, **entries)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            draft.chmod(mode)  # the umask may have taken some of it away
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(file: BinaryIO) -> dict[str, np.ndarray]:
    """Every entry, with its checksum verified, which `numpy.load` skips if a damaged shape makes it stop early."""
    with zipfile.ZipFile(file) as archive:
        archive.getinfo("header.npy")  # before reading another program's archive, of any size
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
        }
