"""Simulated studies, whose effects on the latents are known, for the tests of `regress`."""

import numpy as np
import pandas as pd

import fsdam


def markers_of(latents, rng, p=4, noise=0.5):
    """Linear readings of the latents' columns in turn."""
    latents = np.reshape(latents, (len(latents), -1))
    signal = latents[:, np.arange(p) % latents.shape[1]]
    return pd.DataFrame(signal + noise * rng.standard_normal(signal.shape)).add_prefix("M")


def assays_of(latents, rng, p=6):
    """Raw readings that saturate, with noise both inside the curve and after it."""
    doses = markers_of(latents, rng, p, 0.3)
    logs = 4 / (1 + np.exp(rng.uniform(1, 2, p) * (rng.uniform(0.3, 1, p) - doses)))
    return np.exp(logs + 0.15 * rng.standard_normal(doses.shape))


def trial(subjects=60, visits=4, seed=0, level=0.7, rate=0.4, interaction=0.5, readings=markers_of):
    """Two arms over time. `level` and `rate` are the SDs of the subjects' intercepts and slopes.

    Each row's `mean` and `latent` are in SDs of the latent.
    """
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(subjects), visits)
    day, treated = np.tile(np.arange(visits) / 2, subjects), who % 2
    levels, rates = rng.standard_normal((2, subjects))[:, who]
    mean = 0.6 * treated + (0.4 + interaction * treated) * day
    latent = mean + level * levels + rate * rates * day + 0.4 * rng.standard_normal(len(who))
    mean, latent = ((each - latent.mean()) / latent.std() for each in (mean, latent))
    design = {"id": [f"P{s:03}" for s in who], "arm": np.array(["placebo", "vaccine"])[treated], "day": day}
    return readings(latent, rng).assign(**design, mean=mean, latent=latent)


def markers_in(table, *covariates):
    return table[[*table.filter(regex=r"^M\d"), *covariates]]


def straight(table, m=1, adjust=(), sample_weight=None, **options):
    """Linear factor analysis of a table's markers as they are."""
    options = {"flexibility": 0, "transformation": "none", "adjust": list(adjust) or None} | options
    return fsdam.MonotoneFactors(m, **options).fit(markers_in(table, *adjust), sample_weight=sample_weight)


def row_of(result, term, component="C1"):
    return result.coefficients.set_index(["component", "term"]).loc[component, term]
