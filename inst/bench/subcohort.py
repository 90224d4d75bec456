"""How often a regression on scores covers its true coefficient, when their assay was run on a sub-cohort only.

Rubin's rules pool 20 draws. The true coefficient is that of the same model's score in 20,000 fully measured rows.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.stats import linregress, t

import fsdam

N, ASSAYED, DRAWS = 400, 140, 20


def study(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Twelve raw, saturating assays of three correlated latents, and an outcome of the second."""
    latents = (rng.standard_normal((n, 3)) + 0.5 * rng.standard_normal((n, 1))) / 1.25**0.5
    logs = 2 * np.tanh(np.linspace(0.4, 1, 12) * latents[:, np.arange(12) % 3]) + rng.normal(0, 0.3, (n, 12))
    return pd.DataFrame(np.exp(logs)).add_prefix("M").assign(outcome=0.6 * latents[:, 1] + rng.standard_normal(n))


def covers(seed: int, given: list[str] | None) -> bool:
    rng = np.random.default_rng(seed)
    rows, population = study(N, rng), study(20_000, rng)
    rows.iloc[ASSAYED:, 1:12:3] = np.nan
    model = fsdam.FSDAM(3).fit(rows.iloc[:, :12])
    own = np.abs(model.correlations_[1]).argmax()
    completed = model.impute(rows, DRAWS, seed, given)
    fits = [linregress(model.transform(each)[:, own], each.outcome) for each in completed]
    slopes, within = np.array([fit.slope for fit in fits]), np.mean([fit.stderr**2 for fit in fits])
    between = (1 + 1 / DRAWS) * slopes.var(ddof=1)
    reach = t.ppf(0.975, (DRAWS - 1) * (1 + within / between) ** 2) * np.sqrt(within + between)
    return bool(abs(slopes.mean() - linregress(model.transform(population)[:, own], population.outcome).slope) < reach)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200)
    n_sets = parser.parse_args().sets
    warnings.simplefilter("ignore", fsdam.Notice)
    for label, given, count in (("given by default", None, n_sets), ("left out", [], n_sets // 10)):
        print(f"Outcome {label}: {np.mean([covers(seed, given) for seed in range(count)]):.1%} of {count} sets")
