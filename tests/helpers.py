"""Data and measures that the Python tests share."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import rankdata

import fsdam

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "testthat" / "fixtures"
SHARED = Path(os.environ.get("FSDAM_OUTSIDE_DATA", ROOT.parent / "shared" / "data"))
CRAN_CASES = json.loads((FIXTURES / "cran_histories.json").read_text())

# One quick estimator of each kind.
QUICK = {
    "FSDAM": lambda m=2, **options: fsdam.FSDAM(m, random_state=0, **options),
    "NonlinearPCA": lambda m=2, **options: fsdam.NonlinearPCA(m, hidden_units=4, tol=1e3, random_state=0, **options),
    "MonotoneFactors": lambda m=2, **options: fsdam.MonotoneFactors(m, tol=1e-2, random_state=0, **options),
    "PublishedFSDAM": lambda m=2, **options: fsdam.PublishedFSDAM(
        m, hidden_units=8, epochs=20, random_state=0, **options
    ),
}
every_estimator = pytest.mark.parametrize("make", QUICK.values(), ids=list(QUICK))
gap_takers = pytest.mark.parametrize("make", list(QUICK.values())[:3], ids=list(QUICK)[:3])


def data_file(name):
    """A file of ours, or one that belongs to others and may be absent."""
    for folder in (FIXTURES, SHARED):
        if (folder / name).exists():
            return folder / name
    pytest.skip(f"{name} is not beside the checkout")


def hvtn505():
    return pd.read_csv(data_file("hvtn505tier1.csv")).drop(columns="ptid")


def first_visits():
    """Of the Mayo Clinic's trial in primary biliary cholangitis."""
    return pd.read_csv(data_file("visits/pbcseq.csv")).query("day == 0").reset_index(drop=True)


def real_panel(name, first_marker):
    return pd.read_csv(data_file(f"panels/{name}.csv")).loc[:, first_marker:]


def markers(n=120, seed=0):
    return fsdam.datasets.simulation(n, random_state=seed).data


def panel(n, p, seed=0, m=3):
    """Saturating assays of m equally strong latents, and the latents."""
    rng = np.random.default_rng(seed)
    latents = rng.standard_normal((n, m))
    signal = np.tanh(rng.uniform(0.5, 2, p) * latents[:, np.arange(p) % m] + rng.uniform(-1, 1, p))
    return signal + rng.normal(0, 0.08, (n, p)), latents


def holed(data, share=0.2, seed=0):
    gone = np.random.default_rng(seed).random(data.shape) < share
    return data.mask(gone) if isinstance(data, pd.DataFrame) else np.where(gone, np.nan, data)


def spearman(a, b):
    return np.corrcoef(rankdata(a, axis=0).T, rankdata(b, axis=0).T)[: np.shape(a)[1], np.shape(a)[1] :]


def error(model, data, m=None, scale=None):
    """The mean squared error over observed cells, in units of `scale` or the data's own deviations."""
    values = np.asarray(data)
    fitted = model.inverse_transform(model.transform(data)[:, :m])
    return np.nanmean(np.square((fitted - values) / (np.nanstd(values, 0, ddof=1) if scale is None else scale)))


def largest_step_backwards(model, seed=0):
    """Along each component, far beyond the data, at random values of the earlier ones."""
    rng, path, steps = np.random.default_rng(seed), np.linspace(-12, 12, 200), []
    for j, directions in enumerate(model.directions_):
        curves = model.inverse_transform(np.c_[np.tile(3 * rng.standard_normal(j), (200, 1)), path])
        steps.append(np.max(-np.diff(curves, axis=0) * directions / np.abs(curves).max(0).clip(1e-300)))
    return max(steps)


def randn(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape))


def assays(n, p=12, seed=0, m=3):
    """Saturating assays as an instrument reports them, with noise in proportion to the signal; and their latents."""
    rng = np.random.default_rng(seed)
    latents = rng.standard_normal((n, m))
    logs = 2 * np.tanh(rng.uniform(0.4, 1.2, p) * latents[:, np.arange(p) % m] + rng.uniform(-0.5, 0.5, p))
    return pd.DataFrame(np.exp(3 + logs + rng.normal(0, 0.3, (n, p)))).add_prefix("M"), latents


def least_agreement(a, b):
    """Of the columns of a, the least |Spearman| with its best match in b."""
    return np.abs(spearman(a, b)).max(1).min()
